import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from melonwood.data.schema import Schema

GRADES = ["low", "mid", "high"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": pd.Categorical(["high", "low"], GRADES, ordered=True)}),
        pl.DataFrame({"a": pl.Series(["high", "low"], dtype=pl.Enum(GRADES))}),
        pa.table({"a": pa.DictionaryArray.from_arrays([2, 0], GRADES, ordered=True)}),
    ],
)
def test_a_declared_order_is_cut_like_a_number(table):
    schema = Schema.learn(table)
    assert (schema.columns[0].levels, schema.level_counts[0]) == (tuple(GRADES), 0)
    assert_array_equal(schema.encode([["mid"], ["high"], ["new"]]), [[1], [2], [np.nan]])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [5, 1000])
def test_the_range_is_that_of_the_finite_values(order, rows):
    X = np.random.default_rng(0).normal(size=(rows, 4)).copy(order)
    X[0, 0], X[1, 1], X[2, 1], X[:, 3] = 9, np.inf, np.nan, np.nan
    finite = [cells[np.isfinite(cells)] for cells in X.T[:3]]
    expected = [*((cells.min(), cells.max()) for cells in finite), None]
    assert [column.range for column in Schema.learn(X).columns] == expected
