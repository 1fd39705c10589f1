"""Weighing judges, combining their scores, and sharing a quota between strategies.

`scores` has a row for each annotation and a column for each judge, with NaN where one abstained.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


def correlations(scores: Numbers) -> Numbers:
    """Spearman's ρ for each pair of judges, over the rows that both scored; 0 where undefined."""
    from scipy.stats import spearmanr

    matrix = np.eye(scores.shape[1])
    for i, j in combinations(range(scores.shape[1]), 2):
        both = scores[:, [i, j]]
        both = both[~np.isnan(both).any(axis=1)]
        if len(both) > 1 and np.ptp(both, axis=0).all():
            matrix[i, j] = matrix[j, i] = round(spearmanr(both[:, 0], both[:, 1]).statistic, 12)
    return matrix


def agreement(matrix: Numbers) -> Numbers:
    """Each judge's mean correlation with the others, or 0 if that is negative."""
    means: Numbers = ((matrix.sum(axis=1) - 1) / (len(matrix) - 1)).round(12)
    return np.maximum(means, 0)


def weights(matrix: Numbers) -> Numbers:
    """In proportion to agreement, or equal if no judge has any."""
    shares = agreement(matrix) if agreement(matrix).any() else np.ones(len(matrix))
    return np.asarray(shares / shares.sum())


def combine(scores: Numbers, judge_weights: Numbers, penalty: float) -> Numbers:
    """S = Σ wᵢsᵢ - λσ, over the judges that answered. NaN without two answers and some weight."""
    answered = ~np.isnan(scores)
    present = answered @ judge_weights
    usable = (answered.sum(axis=1) >= 2) & (present > 0)
    combined = np.full(len(scores), np.nan)
    means = np.nan_to_num(scores[usable]) @ judge_weights / present[usable]
    combined[usable] = means - penalty * np.nanstd(scores[usable], axis=1)
    return combined.round(9)  # so that the judges' order cannot break a tie


def quotas(demand: Mapping[str, int], available: Mapping[str, int], size: int) -> dict[str, int]:
    """Share `size` rows in proportion to `demand`, by largest remainder. What a strategy cannot
    fill is shared among the others in the same way."""
    given = dict.fromkeys(demand, 0)
    candidates = sorted(demand)
    while candidates and (left := size - sum(given.values())):
        total = sum(demand[name] for name in candidates)
        shares = {name: divmod(left * demand[name], total) for name in candidates}
        spare = left - sum(whole for whole, _ in shares.values())
        for rank, name in enumerate(sorted(candidates, key=lambda name: -shares[name][1])):
            wanted = given[name] + shares[name][0] + (rank < spare)
            given[name] = min(wanted, available.get(name, 0))
        candidates = [name for name in candidates if given[name] < available.get(name, 0)]
    return given


def choose(ranked: Sequence[str], demand: Mapping[str, int], size: int) -> list[int]:
    """`ranked` has the main strategy of each candidate, best first. Returns the indices chosen."""
    left = quotas(demand, Counter(ranked), size)
    chosen = []
    for index, strategy in enumerate(ranked):
        if left[strategy]:
            left[strategy] -= 1
            chosen.append(index)
    return chosen
