"""A class's weight moves a forest's probabilities, even when the class has few rows."""

import numpy as np
import pytest

import melonwood as mw


def fit(X, y, class_weight):
    return mw.RandomForestClassifier(40, class_weight=class_weight, random_state=0).fit(X, y)


@pytest.mark.parametrize("rare_rows", [8, 20])
def test_a_heavier_class_is_likelier(rare_rows):
    X, new = np.random.default_rng(0).normal(size=(2, 200, 2))
    y = (np.arange(200) < rare_rows).astype(int)
    means = [fit(X, y, {0: 1, 1: w}).predict_proba(new)[:, 1].mean() for w in (1, 8, 20, 100)]
    assert (np.diff(means) > 0.1).all()


def test_a_heavy_class_of_one_row_does_not_flatten_the_forest():
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 3)) + 6 * np.eye(3)[y]
    y[0] = 3
    assert fit(X, y, "balanced").smoothing_ == 0
