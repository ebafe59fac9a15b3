import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from melonwood.splits import Bootstrap, FiveByTwo, deal_folds


def test_the_bootstrap_tests_on_the_rows_never_drawn():
    splits = list(Bootstrap(20, random_state=0).split(np.zeros((2000, 1))))
    for train, test in splits:
        assert len(train) == 2000
        assert set(test) == set(range(2000)) - set(train)
    assert np.mean([len(test) for _, test in splits]) / 2000 == pytest.approx(0.368, abs=0.005)


def test_the_bootstrap_always_has_a_row_to_test():
    assert all(len(test) == 1 for _, test in Bootstrap(random_state=0).split([[0], [1]]))


def test_five_by_two_exchanges_stratified_halves():
    y = np.repeat(["a", "b"], [80, 20])
    splits = list(FiveByTwo(random_state=0).split(np.zeros((100, 1)), y))
    assert len({test.tobytes() for _, test in splits}) == 10
    for (train, test), (other_train, other_test) in zip(splits[::2], splits[1::2], strict=True):
        assert (train.tolist(), test.tolist()) == (other_test.tolist(), other_train.tolist())
        assert (len(test), (y[test] == "b").sum()) == (50, 10)


@pytest.mark.parametrize("splitter", [Bootstrap(10, 0), FiveByTwo(0)])
def test_splitters_keep_groups_whole_and_serve_scikit_learn(splitter):
    X, y = load_iris(return_X_y=True)
    groups = np.arange(150) // 5
    for train, test in splitter.split(X, X[:, 0], groups):
        assert not set(groups[train]) & set(groups[test])
    assert cross_val_score(GaussianNB(), X, y, cv=splitter).shape == (10,)
    with pytest.raises(ValueError, match="at least 2 groups"):
        next(splitter.split(X, y, np.zeros(150)))


@given(st.lists(st.integers(1, 5), min_size=5, max_size=40), st.integers(2, 5), st.integers(0, 99))
def test_dealt_folds_test_each_row_once(sizes, folds, seed):
    random, groups = np.random.RandomState(seed), np.repeat(np.arange(len(sizes)), sizes)
    splits = list(deal_folds(groups, random.randint(3, size=len(groups)), folds, random))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    assert all(len(test) and not set(groups[train]) & set(groups[test]) for train, test in splits)
