import numpy as np
import pytest

import melonwood as mw
from melonwood.ensemble.forest import chance


def noise(seed, rows=300):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, 10)), random.normal(size=rows)


@pytest.mark.parametrize("seed", range(5))
def test_no_column_of_noise_gets_a_large_share(seed):
    X, y = noise(seed)
    for model, target in (mw.RandomForestRegressor, y), (mw.RandomForestClassifier, y > 0):
        forest = model(50, random_state=0).fit(X, target)
        assert forest.beats_chance_ is False
        assert forest.feature_importances_.max() < 0.25
        assert forest.feature_importances_.sum() == pytest.approx(1)


def test_a_real_column_keeps_its_share():
    X, y = noise(0)
    forest = mw.RandomForestRegressor(50, random_state=0).fit(X, y + X[:, 3])
    assert forest.beats_chance_ is True
    assert forest.feature_importances_[3] > 0.8


def test_a_few_wild_targets_do_not_hide_the_rest():
    X, y = noise(0)
    wild = np.where(np.arange(300) < 2, 1e200, y)
    assert chance.confidence(y + X[:, 0], wild, np.ones(300), None) == 1


def test_copies_of_a_row_are_one_piece_of_evidence():
    X, y = noise(0, 30)
    units = np.repeat(np.arange(30), 100)
    given = (X[:, 0] + y / 3)[units], y[units], np.ones(3000)
    assert chance.confidence(*given, None) == 1
    assert chance.confidence(*given, units) < 0.5


def test_two_classes_are_judged_as_their_correlation_says():
    X, y = noise(0)
    p, classes = 0.5 + (X[:, 0] + y / 8) / 10, (y > 0).astype(int)
    z = np.corrcoef(p, classes)[0, 1] * np.sqrt(300)
    assert 0 < z < 4
    found = chance.confidence(np.c_[1 - p, p], classes, np.ones(300), None)
    assert found == pytest.approx((z / 4) ** 6)
