"""The annotator's strategies against those that the source gives."""

from collections import Counter
from typing import Any

from empcurate.curate.strategies import Strategy


def label_check(
    pairs: Counter[tuple[str, str]], strategies: dict[str, Strategy]
) -> dict[str, Any] | None:
    """`pairs` counts a turn's one source label with its main strategy. A row of the confusion
    matrix is the source's label, and a column the annotator's, mapped to the source's set."""
    mapped = {name: strategy.esconv or name for name, strategy in strategies.items()}
    labels = sorted(set(mapped.values()))
    source = mapped | {label: label for label in labels}  # `converse` labels by these strategies
    known = [(source[x], mapped[ours], n) for (x, ours), n in pairs.items() if x in source]
    if not known:
        return None
    from sklearn.metrics import cohen_kappa_score, confusion_matrix

    theirs, ours, counts = zip(*known, strict=True)
    confusion = confusion_matrix(theirs, ours, labels=labels, sample_weight=counts)
    is_defined = len({*theirs, *ours}) > 1
    kappa = round(cohen_kappa_score(theirs, ours, sample_weight=counts), 4) if is_defined else None
    return {
        "rows": sum(counts),
        "accuracy": round(float(confusion.trace() / sum(counts)), 4),
        "kappa": kappa,
        "labels": labels,
        "confusion": confusion.tolist(),
    }
