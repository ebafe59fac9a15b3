import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from melonwood import Costs
from melonwood.metrics import Confusion

MATRIX = [[0, 1, 4], [2, 0, 1], [9, 3, 0]]


def test_five_to_one_flags_above_a_sixth():
    costs, p = Costs(fn=5, fp=1, positive="bad"), np.array([0.16, 1 / 6, 0.17])
    assert costs.threshold == 1 / 6
    assert costs.decide(np.c_[p, 1 - p], ["bad", "good"]).tolist() == ["good", "good", "bad"]
    assert costs.decide(np.c_[1 - p, p], ["good", "bad"]).tolist() == ["good", "good", "bad"]
    assert "0.167" in str(costs)


@given(st.floats(0.01, 100), st.floats(0.01, 100))
def test_a_dearer_miss_never_flags_fewer_rows(fn, extra):
    p = np.linspace(0, 1, 101)
    cheap, dear = (Costs(cost, 1).decide(np.c_[1 - p, p], [0, 1]) for cost in (fn, fn + extra))
    assert (dear >= cheap).all()


@pytest.mark.parametrize(
    "costs",
    [
        Costs.from_matrix(MATRIX),
        Costs.from_matrix(np.array(MATRIX)[::-1, ::-1], np.array(["c", "b", "a"])),
        Costs.from_matrix(pd.DataFrame(MATRIX, list("abc"), list("abc")).iloc[::-1, [1, 0, 2]]),
        Costs.from_matrix({"a": {"b": 1, "c": 4}, "b": {"a": 2, "c": 1}, "c": {"a": 9, "b": 3}}),
    ],
)
def test_a_matrix_in_any_form_has_truth_in_rows(costs):
    assert costs.matrix_for(list("abc")).tolist() == MATRIX
    # Expected costs 2.2, 1.2 and 2.6: the least likely class can be the cheapest.
    assert costs.decide([[0.6, 0.2, 0.2]], list("abc")).tolist() == ["b"]
    assert Confusion(list("cc"), list("ac")).cost(costs.for_target(list("abc"))) == 4.5


def test_the_target_settles_the_positive_class():
    y = ["bad", "good", "good"]
    assert Costs(5, 1).for_target(y) == Costs(5, 1, " BAD").for_target(y) == Costs(5, 1, "bad")
    with pytest.raises(ValueError, match="positive="):
        Costs(5, 1).decide([[0.5, 0.5]], ["bad", "good"])
    with pytest.raises(ValueError, match="from_matrix"):
        Costs(5, 1, "a").for_target(list("abc"))
    with pytest.raises(ValueError, match="no cost for the class 'c'"):
        Costs.from_matrix([[0, 1], [1, 0]], ["a", "b"]).for_target(list("abc"))


@pytest.mark.parametrize("pair", [(-1, 1), (1, np.nan), (np.inf, 1), (0, 0)])
def test_wrong_costs_are_refused(pair):
    with pytest.raises(ValueError, match="cost"):
        Costs(*pair)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1]], "shape"),
        ([[0, 1], [1]], "as many"),
        ([[0, -1], [1, 0]], "Predicting 1 for 0"),
        ({"a": {"b": 1}, "b": {}}, "Predicting 'a' for 'b'"),
        ([[0, 0], [0, 0]], "Every cost"),
    ],
)
def test_wrong_matrices_are_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        Costs.from_matrix(matrix)
