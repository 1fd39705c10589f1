"""Grouping texts by topic, from their embeddings."""

import numpy as np

from empcurate.inference.encoder import Floats

_MOST_CENTRES = 3000  # candidates; comparing more with each other would take quadratic time


def topics(vectors: Floats, similarity: float, count: int) -> list[list[int]]:
    """Up to `count` groups of row numbers, the biggest first, each from its centre outwards.

    The text with the most neighbours takes them all, and that repeats with the texts that are left.
    Only the first rows can be centres, so pass them in a random order, such as that of their ids.
    """
    first = vectors[:_MOST_CENTRES]
    near = first @ first.T >= similarity
    neighbours = near.sum(axis=1)
    free = np.ones(len(vectors), bool)
    groups: list[list[int]] = []
    while len(groups) < count and free[:_MOST_CENTRES].any():
        centre = int((neighbours * free[:_MOST_CENTRES]).argmax())
        cosines = vectors @ vectors[centre]
        cosines[centre] = 2
        members = np.flatnonzero(free & (cosines >= similarity))
        groups.append(members[np.argsort(-cosines[members], kind="stable")].tolist())
        free[members] = False
        neighbours -= near[members[members < _MOST_CENTRES]].sum(axis=0)
    return sorted(groups, key=len, reverse=True)
