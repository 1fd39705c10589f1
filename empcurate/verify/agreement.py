"""What labels can be trusted to show: agreement between verifiers, and the audit's bound."""

from collections import Counter
from collections.abc import Iterable

from scipy.stats import beta

from empcurate.verify.labels import Item

CONFIDENCE = 0.95


def lower_bound(good: int, size: int) -> float:
    """The exact (Clopper-Pearson) one-sided lower bound on the share that is good."""
    return float(beta.ppf(1 - CONFIDENCE, good, size - good + 1)) if good else 0.0


def fleiss_kappa(items: Iterable[Item]) -> float | None:
    """Over the items with two or more labels, however many each has. None where undefined."""
    tallies = [Counter(vote.label for vote in item.votes if vote.is_distinct) for item in items]
    tallies = [tally for tally in tallies if tally.total() > 1]
    overall = sum(tallies, Counter[str]())
    if len(overall) < 2:
        return None
    pairs = (sum(n * (n - 1) for n in t.values()) / (t.total() * (t.total() - 1)) for t in tallies)
    observed = sum(pairs) / len(tallies)
    chance = sum((n / overall.total()) ** 2 for n in overall.values())
    return round((observed - chance) / (1 - chance), 4)
