"""Precision, recall and lift in the top, against every order of the tied rows."""

import itertools

import numpy as np
import pytest
from sklearn.exceptions import UndefinedMetricWarning

from melonwood.metrics import Ranking
from melonwood.metrics.budget import Budget


@pytest.mark.parametrize("seed", range(4))
def test_ties_get_the_mean_over_all_their_orders(seed):
    rng = np.random.default_rng(seed)
    y, score = np.r_[0, 1, rng.integers(2, size=4)], rng.integers(3, size=6)
    orders = [sorted(one, key=lambda row: -score[row]) for one in itertools.permutations(range(6))]
    ranking, hits = Ranking(y, score), y[orders].cumsum(axis=1).mean(axis=0)
    for k in range(1, 7):
        assert ranking.precision_at(k) == pytest.approx(hits[k - 1] / k)
        assert ranking.recall_at(k) == pytest.approx(hits[k - 1] / y.sum())
        assert ranking.lift_at(k / 6) == pytest.approx(hits[k - 1] / k / y.mean())


def test_a_weight_counts_as_so_many_rows():
    rng = np.random.default_rng(0)
    y, score, weights = rng.integers(2, size=50), rng.random(50), rng.integers(4, size=50)
    weighted, repeated = Ranking(y, score, 1, weights), Ranking(*np.repeat([y, score], weights, 1))
    for k in (1, 7, 30, 0.33, 1.0):
        assert weighted.precision_at(k) == pytest.approx(repeated.precision_at(k))
    np.testing.assert_allclose(weighted.gains, repeated.gains)


@pytest.mark.parametrize(
    ("given", "rows"),
    [(1, 1), (1.0, 50), ("1", 1), (np.int64(7), 7), (20.0, 20), ("0.1", 5), (" 5%", 2.5)],
)
def test_a_count_or_a_share(given, rows):
    assert Budget.read(given).among(50) == rows


@pytest.mark.parametrize("k", [0, -3, 2.5, np.nan, np.inf, True, None, "many", "200%", "1,000", 5])
def test_a_wrong_budget_is_refused(k):
    with pytest.raises(ValueError, match=r"k takes a number|only 4 rows"):
        Ranking([0, 0, 1, 1], [1, 2, 3, 4]).precision_at(k)


def test_without_a_positive_row_only_precision_is_defined():
    ranking = Ranking([0, 0], [1, 2])
    assert ranking.precision_at(1) == 0
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(ranking.lift_at(1))
