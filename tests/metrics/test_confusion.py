import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from melonwood import Costs
from melonwood.metrics import Confusion, positive_class


def counted(tp, fn, fp, tn):
    counts = [tp, fn, fp, tn]
    return Confusion(np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts))


def test_two_classes():
    confusion = counted(tp=6, fn=4, fp=2, tn=8)
    assert (confusion.accuracy, confusion.error_rate) == (0.7, 0.3)
    assert (confusion.precision, confusion.recall) == (0.75, 0.6)
    assert confusion.false_positive_rate == 0.2
    assert (confusion.f1, confusion.f_beta(2)) == approx((2 / 3, 0.625))
    assert confusion.cost(Costs(fn=5, fp=1)) == approx(22 / 20)
    assert "positive class: 1" in str(confusion)
    with pytest.raises(dataclasses.FrozenInstanceError):
        confusion.positive = 0


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.integers(1, 5)), min_size=1))
@pytest.mark.filterwarnings("ignore:A single label")
def test_many_classes_agree_with_scikit_learn(rows):
    y, predicted, weight = zip(*rows, strict=True)
    confusion = Confusion(y, predicted, sample_weight=weight)
    assert confusion.matrix.to_numpy() == approx(
        metrics.confusion_matrix(y, predicted, sample_weight=weight)
    )
    for average in ["macro", "micro"]:
        expected = metrics.precision_recall_fscore_support(
            y, predicted, average=average, sample_weight=weight, zero_division=0
        )
        found = [getattr(confusion, f"{average}_{name}") for name in ["precision", "recall", "f1"]]
        assert found == approx(expected[:3])
    json.dumps(confusion.to_dict(), allow_nan=False)


def test_the_two_macro_f1s_differ_over_several_matrices():
    averages = Confusion.average([counted(1, 3, 0, 5), counted(4, 0, 4, 1)])
    assert (averages.macro_precision, averages.macro_recall) == (0.75, 0.625)
    assert averages.macro_f1 == approx((2 / 5 + 2 / 3) / 2)
    assert averages.macro_f1_of_means == approx(2 * 0.75 * 0.625 / 1.375)
    assert averages.micro_f1 == approx(10 / 17)


def test_one_of_many_classes_against_the_rest():
    assert Confusion(list("aabc"), list("abaa"), "a").precision == approx(1 / 3)
    with pytest.raises(ValueError, match="macro_f1"):
        _ = Confusion(list("aabc"), list("abaa")).f1


def test_an_undefined_measure_says_why():
    confusion = counted(tp=0, fn=2, fp=0, tn=3)
    with pytest.warns(UndefinedMetricWarning, match="no row is predicted as 1"):
        assert np.isnan(confusion.precision)
    assert confusion.f1 == 0
    assert "no row is predicted as 1" in str(confusion)


def test_a_sample_without_the_positive_class():
    assert Confusion(["good"] * 2, ["good"] * 2, "bad").cost(Costs(5, 1)) == 0
    assert Confusion(["good"] * 2, ["good", "bad"], "bad").cost(Costs(5, 1)) == 0.5


@pytest.mark.parametrize(
    ("y", "predicted"),
    [([1, 0], [True, False]), ([1, 0], ["1", "0"]), (["bad", "good"], [" BAD", "Good"])],
)
def test_predictions_match_classes_however_they_are_spelt(y, predicted):
    assert Confusion(y, predicted).accuracy == 1


@pytest.mark.parametrize(
    ("predicted", "message"),
    [([0.2, 0.7], "Ranking"), (["no", "yes"], "same labels"), ([0, None], "NaN"), ([0], "match")],
)
def test_wrong_predictions_are_named(predicted, message):
    with pytest.raises(ValueError, match=message):
        Confusion([0, 1], predicted)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0, 1, 1], 1),
        ([-1, 1, 1], 1),
        ([0, 0], 1),
        ([False, True, True], True),
        (["no", "Yes", "Yes"], "Yes"),
        (["否", "是", "是"], "是"),
        (["bad", "good", "good"], "bad"),
        (["ham", "ham", "spam"], "spam"),
        (["a", "b"], "b"),
        (["a", "b", "c"], None),
    ],
)
def test_the_positive_class_is_the_yes_or_else_the_rarer(y, expected):
    assert positive_class(y) == Confusion(y, y).positive == expected


def test_runs_whose_rarer_class_differs_are_not_averaged():
    runs = [["a", "b", "b"], ["a", "a", "b"]]
    with pytest.raises(ValueError, match="differ in their positive class"):
        Confusion.average(Confusion(y, y) for y in runs)
    assert Confusion.average(Confusion(y, y, "a") for y in runs).micro_f1 == 1
