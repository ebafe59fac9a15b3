"""The forms that several targets come in, and what is said where they cannot be taken."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import melonwood as mw
from melonwood._errors import InputError
from melonwood.data.several_targets import as_targets, labels_of, read_classes, read_numbers

ROWS = [["red", 1], ["blue", 2], ["red", 2]]
FRAME = pd.DataFrame(ROWS, columns=["colour", "size"])


@pytest.mark.parametrize("y", [ROWS, np.array(ROWS, object), FRAME, pa.table(FRAME)], ids=type)
def test_each_target_keeps_its_kind_of_label(y):
    classes, codes = read_classes(y, 3)
    assert [known.tolist() for known in classes] == [["blue", "red"], [1, 2]]
    assert labels_of(classes, codes).tolist() == ROWS


@pytest.mark.parametrize("y", [None, [], [1, 2], ["ab", "cd"], [[1], [2]], FRAME[["size"]]])
def test_one_column_is_one_target(y):
    assert as_targets(y) is None


@pytest.mark.parametrize("read", [read_classes, read_numbers])
def test_a_missing_value_is_reported_with_its_target_and_row(read):
    with pytest.raises(InputError, match=r"Target 'b': .* missing value .* row 1"):
        read(pd.DataFrame({"a": [1, 2], "b": [1, None]}), 2)


@pytest.mark.parametrize(
    "fit",
    [
        mw.GradientBoostingRegressor().fit,
        mw.LinearClassifier().fit,
        mw.C45Classifier().fit,
        mw.CostSensitive(mw.DecisionTreeClassifier(), mw.Costs(5, 1)).fit,
        mw.Rebalanced(mw.DecisionTreeClassifier(), mw.RandomOverSampler()).fit,
        lambda X, y: mw.compare(None, X, y),
    ],
)
def test_what_takes_one_target_names_the_remedy(fit):
    X = np.arange(40.0).reshape(20, 2)
    with pytest.raises(InputError, match=r"2 columns, but this takes one.*MultiOutput"):
        fit(X, (X % 3 > 0).astype(int))


def test_an_unknown_target_is_refused():
    tree = mw.DecisionTreeClassifier().fit([[0], [1], [2]], FRAME)
    with pytest.raises(InputError, match="Did you mean 'colour'"):
        tree.select_target("color")
    with pytest.raises(InputError, match="has 2 targets"):
        tree.select_target(2)
