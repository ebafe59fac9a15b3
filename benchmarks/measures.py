"""Time melonwood's measures beside scikit-learn's.

python benchmarks/measures.py [--rows 10000000]
"""

import argparse
import timeit

import numpy as np
import pandas as pd
from sklearn import metrics

from melonwood.metrics import Confusion, Ranking


def cases(rows):
    """Each case's name, our call and scikit-learn's."""
    random = np.random.default_rng(0)
    y = random.random(rows) < 0.3
    score, weight = random.normal(y), random.random(rows)
    tied, single, flagged = score.round(2), score.astype(np.float32), score > 0.5
    text = pd.Series(pd.Categorical.from_codes(y.astype(int), ["kept", "lost"])).astype(str)
    yield "AUC", lambda: Ranking(y, score).auc, lambda: metrics.roc_auc_score(y, score)
    yield "AUC, tied scores", lambda: Ranking(y, tied).auc, lambda: metrics.roc_auc_score(y, tied)
    yield (
        "AUC, float32",
        lambda: Ranking(y, single).auc,
        lambda: metrics.roc_auc_score(y, single),
    )
    yield (
        "AUC, weights",
        lambda: Ranking(y, score, sample_weight=weight).auc,
        lambda: metrics.roc_auc_score(y, score, sample_weight=weight),
    )
    yield (
        "AUC, text classes",
        lambda: Ranking(text, score).auc,
        lambda: metrics.roc_auc_score(text, score),
    )
    yield (
        "Average precision",
        lambda: Ranking(y, score).average_precision,
        lambda: metrics.average_precision_score(y, score),
    )
    yield "F1", lambda: Confusion(y, flagged).f1, lambda: metrics.f1_score(y, flagged)


def measure(call):
    """The value, and the best time of as many calls as fit in about a second."""
    values = []
    first = timeit.timeit(lambda: values.append(call()), number=1)
    return values[0], min([first, *timeit.repeat(call, number=1, repeat=min(200, int(1 / first)))])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[400, 10_000_000])
    print("| Measure | Rows | melonwood (ms) | scikit-learn (ms) | Speed-up |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for rows in parser.parse_args().rows:
        for name, *calls in cases(rows):
            (value, ours), (expected, theirs) = map(measure, calls)
            np.testing.assert_allclose(value, expected, rtol=1e-9)
            times = f"{1000 * ours:,.2f} | {1000 * theirs:,.2f} | {theirs / ours:.1f}×"
            print(f"| {name} | {rows:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
