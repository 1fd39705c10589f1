"""What labels can be trusted to show: agreement between verifiers, and the audit's bound."""

import re
from collections import Counter
from collections.abc import Iterable

from scipy.stats import beta

from empcurate.verify.labels import TIE_BREAK, Item, Label

CONFIDENCE = 0.95


def lower_bound(good: int, size: int) -> float:
    """The exact (Clopper-Pearson) one-sided lower bound on the share that is good."""
    return float(beta.ppf(1 - CONFIDENCE, good, size - good + 1)) if good else 0.0


def fleiss_kappa(items: Iterable[Item]) -> float | None:
    """Over the items with two or more labels, however many each has. None where undefined."""
    tallies = [Counter(vote.label for vote in item.votes if _is_named(vote)) for item in items]
    tallies = [tally for tally in tallies if tally.total() > 1]
    overall = sum(tallies, Counter[str]())
    if len(overall) < 2:
        return None
    pairs = (sum(n * (n - 1) for n in t.values()) / (t.total() * (t.total() - 1)) for t in tallies)
    observed = sum(pairs) / len(tallies)
    chance = sum((n / overall.total()) ** 2 for n in overall.values())
    return round((observed - chance) / (1 - chance), 4)


def _is_named(vote: Label) -> bool:
    """In a file without annotators, a repeated row is not known to be a second verifier's."""
    unnamed = vote.annotator == TIE_BREAK or re.search(r"^#|#(?!1$)\d+$", vote.annotator)
    return not (vote.source == "file" and unnamed)
