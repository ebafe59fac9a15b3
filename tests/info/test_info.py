import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score
from tree_support import random_table, reference

import melonwood as mw
from melonwood import info

BOOK = reference("watermelon/split_scores.json")["computed"]


@pytest.mark.parametrize("version", ["1.1", "2.0", "2.0alpha", "3.0"])
def test_the_watermelon_scores(version):
    X, y = mw.datasets.load_watermelon(version, return_X_y=True)
    scores = info.split_scores(X.reset_index(), y, categorical_features=["编号"])
    assert info.entropy(y) == pytest.approx(BOOK[version]["entropy"])
    assert info.gini(y) == pytest.approx(BOOK[version]["gini"])
    for column, expected in BOOK[version]["attributes"].items():
        if by_gini := expected.get("best_by_gini"):
            lowest = {"gini_index": by_gini["gini_index"], "gini_threshold": by_gini["threshold"]}
            expected = expected["best_by_gain"] | lowest
        for key in {"gain", "gain_ratio", "gini_index"} | (expected.keys() & set(scores)):
            assert scores.loc[column, key] == pytest.approx(expected[key], abs=1e-9), (column, key)


def test_gain_and_gini_may_cut_in_different_places():
    scores = info.split_scores(*mw.datasets.load_watermelon("3.0", return_X_y=True))
    assert scores.loc["含糖率", ["threshold", "gini_threshold"]].tolist() == pytest.approx(
        [0.126, 0.2045]
    )


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_the_best_cut_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    x, y, weights = rng.integers(0, 8, 40), rng.integers(0, 4, 40), rng.random(40)
    gains = [info.mutual_information(x <= cut, y, sample_weight=weights) for cut in range(8)]
    scores = info.split_scores(x[:, None], y, sample_weight=weights)
    assert scores["gain"].item() == pytest.approx(max(gains))


def test_weights_are_repeated_rows():
    X, y = random_table(1)
    weights = np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = info.split_scores(X, y, sample_weight=weights)
    assert weighted["gain"].notna().all()
    pd.testing.assert_frame_equal(weighted, info.split_scores(X.iloc[rows], y[rows]))


def test_constant_and_empty_columns_gain_nothing():
    scores = info.split_scores(pd.DataFrame({"a": 1, "b": np.nan, "c": ["x", "x"]}), [0, 1])
    assert not scores[["gain", "gain_ratio"]].to_numpy().any()


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abc")), min_size=1, max_size=30))
def test_the_measures_agree_with_each_other_and_with_scikit_learn(pairs):
    x, y = zip(*pairs, strict=True)
    shared = info.mutual_information(x, y)
    assert shared == pytest.approx(mutual_info_score(x, y) / math.log(2), abs=1e-12)
    assert info.conditional_entropy(y, given=x) + shared == pytest.approx(info.entropy(y))
    assert info.joint_entropy(x, y) + shared == pytest.approx(info.entropy(x) + info.entropy(y))
    assert info.entropy(pairs) == info.joint_entropy(x, y)


def test_divergence_and_cross_entropy():
    p, q = [0.5, 0.25, 0.25, 0], [1, 2, 3, 4]
    assert info.kl_divergence(p, q, base=math.e) == pytest.approx(scipy.stats.entropy(p, q))
    assert info.cross_entropy(p, q) == pytest.approx(info.entropy(p) + info.kl_divergence(p, q))
    assert info.kl_divergence(q, p) == info.cross_entropy(q, p) == math.inf
    assert info.kl_divergence({"a": 1, "b": 3}, pd.Series({"b": 3, "a": 1})) == 0


def test_probabilities_that_could_be_labels_are_not_guessed_in_silence():
    assert info.entropy({"a": 1.0, "b": 0.0}) == info.gini({"a": 3}) == 0
    assert info.entropy([1, 0]) == 1
    with pytest.warns(UserWarning, match="labels or probabilities"):
        assert info.entropy([1.0, 0.0]) == 1
    counts = pd.Series(list("abbb")).value_counts()
    with pytest.warns(UserWarning, match="value_counts"):
        assert info.entropy(counts) == 1
    assert info.gini(counts.to_dict()) == 0.375


def test_rounded_shares_are_still_shares():
    assert info.entropy([0.33] * 3) == pytest.approx(math.log2(3))
    assert info.gini([0.167] * 6) == pytest.approx(5 / 6)
    assert info.entropy([0.3] * 3) == 0


@pytest.mark.parametrize("pair", [(0, 1e-20), (2, 3), (0.5, 1.5), (3, 1e300), (3, np.inf)])
def test_any_two_values_can_be_cut_apart(pair):
    scores = info.split_scores(np.c_[[-1, *pair, pair[1]]], [0, 0, 1, 1])
    assert scores["gain"].item() == pytest.approx(1)
    assert pair[0] <= scores["threshold"].item() < pair[1]


def test_a_missing_value_is_a_value():
    assert info.entropy(["a", None, np.nan, "a"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.entropy([]), "empty"),
        (lambda: info.entropy([1], base=1), "base"),
        (lambda: info.joint_entropy([1], [1, 2]), "rows"),
        (lambda: info.kl_divergence([1, -1], [1, 1]), "negative"),
        (lambda: info.cross_entropy([1], [1, 1]), "shape"),
    ],
)
def test_wrong_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
