"""STRIDE-ED's arithmetic on 1M rows, beside pandas' Spearman matrix alone."""

import time

import numpy as np
import pandas as pd
from measure import machine, table

from empcurate.stride import arithmetic

ROWS = 1_000_000


def timed(label, work):
    started = time.perf_counter()
    work()
    return label, time.perf_counter() - started


if __name__ == "__main__":
    machine()
    generator = np.random.default_rng(0)
    scores = (generator.integers(2, 10, (ROWS, 1)) + generator.integers(-1, 2, (ROWS, 3))).astype(
        float
    )
    scores[generator.random(scores.shape) < 0.02] = np.nan
    mains = generator.integers(0, 14, ROWS).astype(str)
    demand = {str(n): n + 1 for n in range(14)}

    def whole():
        combined = arithmetic.combine(
            scores, arithmetic.weights(arithmetic.correlations(scores)), 0.1
        )
        arithmetic.choose(mains[np.argsort(-combined)].tolist(), demand, ROWS // 2)

    jobs = {
        "pandas, correlations only": lambda: pd.DataFrame(scores).corr("spearman"),
        "correlations, weights, scores, and 500,000 selected": whole,
    }
    table(["1M rows, 3 judges", "seconds"], (timed(*job) for job in jobs.items()))
