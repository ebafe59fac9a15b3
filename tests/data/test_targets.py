import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from melonwood.data import targets

FORMS = [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("labels", [["b", "a", "b"], [7, 3, 7], [True, False, True]])
def test_classes_are_sorted_and_keep_their_type(form, labels):
    classes, codes = targets.encode_classes(form(labels), 3)
    assert classes.tolist() == sorted(set(labels))
    assert [type(label) for label in classes.tolist()] == [type(labels[0])] * 2
    assert codes.tolist() == [1, 0, 1]


@pytest.mark.parametrize("form", FORMS)
def test_a_missing_value_is_named_by_its_row(form):
    with pytest.raises(ValueError, match="row 1"):
        targets.encode_classes(form(["a", None, "b"]), 3)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0.5, 1], "continuous"), (["a", 1], "mixes"), ([1], "must match"), ([[1, 2]] * 2, "columns")],
)
def test_wrong_classes(y, message):
    with pytest.raises(ValueError, match=message):
        targets.encode_classes(y, 2)


def test_too_many_classes():
    with pytest.raises(ValueError, match="limit"):
        targets.encode_classes(np.arange(5000), 5000)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy"])
def test_a_wrong_weight_is_named_by_its_row(weight):
    with pytest.raises(ValueError, match="row 1"):
        targets.encode_weights([1, weight], 2)


def test_class_weights():
    given = np.array(["a", "b"]), np.array([0, 0, 0, 1]), np.ones(4)
    assert targets.class_weights("balanced", *given) == pytest.approx([2 / 3, 2])
    assert targets.class_weights({"B": 5}, *given).tolist() == [1, 5]


def test_groups_are_numbered_as_they_appear():
    assert targets.encode_groups(["z", "a", "z"], 3).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("weights", "rows"),
    [
        ([1000, 0, 1000], [1, 0, 1]),
        ([1 / 3, 1 / 3], [1, 1]),
        ([1e-300, 3e-300], [1, 3]),
        ([1e300, 3e300], [1, 3]),
        ([2, 3, 500], [2, 3, 500]),
        ([2000, 3000], [2, 3]),
        ([0.01, 1.99], [0.01, 1.99]),
        ([1001, 0, 2999], [0.5005, 0, 1.4995]),
    ],
)
def test_weights_are_counts_in_lowest_terms_or_have_a_mean_of_one(weights, rows):
    assert targets.in_rows(np.array(weights, float)) == pytest.approx(rows)


def test_a_polars_target_keeps_its_name():
    assert targets.as_cells(pl.Series("bad", [0, 1]), 2).name == "bad"


@pytest.mark.parametrize("form", [np.asarray, pd.Series])
@pytest.mark.parametrize("dtype", ["u1", "i8", "u8", "?"])
@pytest.mark.parametrize("labels", [[3, 3], [1, 0, 1], [255, 0, 7, 7], [4, 2, 9, 2]])
def test_whole_numbers_are_encoded_as_numpy_would(labels, dtype, form):
    y = np.array(labels).astype(dtype)
    classes, codes = targets.encode_classes(form(y), len(y))
    np.testing.assert_equal((classes, codes), np.unique(y, return_inverse=True))
    assert (classes.dtype, codes.dtype) == (y.dtype, np.int32)
