"""AUC, average precision and F1, beside scikit-learn's, whose values ours must match."""

import numpy as np
import pandas as pd
from sklearn import metrics

from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import best_time, size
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


def measure(rows, name, our_call, their_call):
    value, expected = our_call(), []
    ours = best_time(our_call, 0.5)
    theirs = best_time(lambda: expected.append(their_call()), 0.5)
    np.testing.assert_allclose(value, expected[0], rtol=1e-9)
    times = {"melonwood, ms": 1e3 * ours, "scikit-learn, ms": 1e3 * theirs}
    return {"Measure": name, "Rows": rows, **times, "Speed-up": Ratio(theirs / ours)}


def run(options):
    sizes = 400, size(5_000_000, 4_000)
    show(measure(rows, *case) for rows in sizes for case in cases(rows) if options.wants(case[0]))
