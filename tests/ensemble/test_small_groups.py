"""Forests find a few rows that differ from all the others, wherever they lie in a column."""

import numpy as np
import pytest
from sklearn import ensemble

import melonwood as mw

SETTINGS = {"defaults": {}, "scikit-learn's": {"max_features": "sqrt", "smoothing": 0}}
NEW = 100


def table(side, rows=10_000, columns=10, group=20):
    """Noise, a noisy signal in column 0, and a group far out in column 1. New rows come last."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + NEW, columns))
    member = np.arange(len(X)) >= rows - group
    X[member, 1] += 8 * side
    return X, X[:, 0] + rng.normal(size=len(X)), member


def recall(X, y, trees=30, **settings):
    forest = mw.RandomForestClassifier(trees, oob_score=False, random_state=0, **settings)
    return forest.fit(X[:-NEW], y[:-NEW]).score(X[-NEW:], y[-NEW:])


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("label", [1, 2])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_class_in_a_tail_is_found(side, label, settings):
    X, signal, member = table(side)
    assert recall(X, np.where(member, label, signal > 0), trees=100, **SETTINGS[settings]) >= 0.97


@pytest.mark.parametrize("cells", ["missing", "tied", "capped"])
@pytest.mark.parametrize("side", [-1, 1])
def test_missing_values_and_ties_do_not_hide_it(side, cells):
    X, signal, member = table(side)
    if cells == "missing":
        X[(np.arange(len(X)) % 3 == 0) & ~member, 1] = np.nan
    else:
        X[:, 1] = X[:, 1].round(1) if cells == "tied" else X[:, 1].clip(-4.5, 4.5)
    assert recall(X, np.where(member, 2, signal > 0)) >= 0.97


def test_entropy_finds_it():
    X, signal, member = table(1)
    assert recall(X, np.where(member, 2, signal > 0), criterion="entropy") >= 0.97


def test_a_large_table_does_not_hide_it():
    X, signal, member = table(1, rows=100_000, columns=4)
    assert recall(X, np.where(member, 2, signal > 0), trees=10, max_depth=12) >= 0.97


def test_a_class_in_the_middle_of_a_range_is_found():
    X, _, member = table(0, rows=3000, columns=4, group=60)
    X[~member, 1] += 8 * np.sign(X[~member, 1])
    assert recall(X, np.where(member, 2, X[:, 0] > 0)) >= 0.97


@pytest.mark.parametrize("side", [-1, 1])
def test_high_numbers_in_a_tail_are_found(side):
    X, signal, member = table(side, rows=5000)
    forest = mw.RandomForestRegressor(20, oob_score=False, random_state=0)
    forest.fit(X[:-NEW], np.where(member, 5, signal)[:-NEW])
    assert forest.predict(X[-NEW:]).mean() > 4.25


def test_noise_is_not_peeled_off_a_few_rows_at_a_time():
    rng = np.random.default_rng(0)
    X, y = rng.random((5000, 3)), rng.normal(size=5000)
    stumps = mw.RandomForestRegressor(50, max_depth=1, random_state=0).fit(X, y).apply(X)
    smaller_side = np.minimum((stumps == 1).mean(axis=0), (stumps == 2).mean(axis=0))
    assert np.median(smaller_side) > 0.1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 10, 30, 100])
def test_noise_in_many_classes_is_not_peeled_off_either(classes, criterion):
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 4)), rng.integers(classes, size=3000)
    ours, theirs = (
        library.RandomForestClassifier(10, criterion=criterion, max_features=2, random_state=0)
        .fit(X, y)
        .decision_path(X)[0]
        .nnz
        for library in (mw, ensemble)
    )
    assert ours < 1.2 * theirs
