"""The annotator's strategies against those that people gave in the source."""

from collections import Counter
from typing import Any

import numpy as np

from empcurate.stride.strategies import Strategy


def label_check(
    pairs: Counter[tuple[str, str]], strategies: dict[str, Strategy]
) -> dict[str, Any] | None:
    """`pairs` counts a turn's one source label with its main strategy. A row of the confusion
    matrix is the source's label, and a column the annotator's, mapped to the source's set."""
    mapped = {name: strategy.esconv or name for name, strategy in strategies.items()}
    labels = sorted(set(mapped.values()))
    confusion = np.zeros((len(labels), len(labels)), int)
    for (theirs, ours), count in pairs.items():
        if theirs in labels:
            confusion[labels.index(theirs), labels.index(mapped[ours])] += count
    if not (rows := int(confusion.sum())):
        return None
    agreed = confusion.trace() / rows
    chance = confusion.sum(axis=0) @ confusion.sum(axis=1) / rows**2
    return {
        "rows": rows,
        "accuracy": round(float(agreed), 4),
        "kappa": round(float((agreed - chance) / (1 - chance)), 4) if chance < 1 else None,
        "labels": labels,
        "confusion": confusion.tolist(),
    }
