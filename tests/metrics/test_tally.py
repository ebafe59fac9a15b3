"""The ways of a large table, on a small one."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from melonwood.metrics import Ranking, tally

SCORES = {
    "distinct": lambda s: s,
    "tied": lambda s: s.round(1),
    "single": lambda s: s.astype(np.float32),
    "apart in the last bits": lambda s: 1 + (s * 100).round() * 2.0**-52,
    "constant": np.zeros_like,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("prevalence", [0.2, 0.8])
@pytest.mark.parametrize("kind", SCORES)
def test_pieces_and_threads_change_no_measure(kind, prevalence, weighted, monkeypatch):
    random = np.random.default_rng(0)
    y = random.random(2000) < prevalence
    score = SCORES[kind](random.normal(y))
    weights = random.integers(0, 4, 2000) / 3 if weighted else None
    variance = Ranking(y, score, sample_weight=weights).auc_variance
    monkeypatch.setattr(tally, "_FEW_SCORES", 150)
    monkeypatch.setattr(tally, "_SEARCHES_AT_ONCE", 70)
    monkeypatch.setattr(tally, "thread_count", lambda _: 3)

    ranking = Ranking(y, score, sample_weight=weights)
    doubles = score.astype(float)  # scikit-learn 1.10 would add up in single precision.
    expected = [
        f(y, doubles, sample_weight=weights) for f in (roc_auc_score, average_precision_score)
    ]
    found = [ranking.auc, ranking.average_precision, ranking.auc_variance]
    assert found == pytest.approx([*expected, variance], rel=1e-12)
