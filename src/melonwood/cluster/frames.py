"""A forest's `fit` and `predict`, for Dask tables."""

import copy
from typing import Any, TypeVar

import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed, delayed
from sklearn.base import is_classifier

from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood.cluster.growing import forget_probe, grow
from melonwood.cluster.rows import Rows
from melonwood.ensemble.forest_base import Forest

AnyForest = TypeVar("AnyForest", bound=Forest)


def fit(
    forest: AnyForest, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> AnyForest:
    """What `forest.fit` does with a Dask table: grow each tree on a sample of all partitions."""
    grow(forest, partitions(X, y, sample_weight, groups))
    forget_probe(forest)
    return forest


def partitions(X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Delayed]:
    """The arguments of `fit`, as delayed `Rows`."""
    X = _as_frame(X)
    given = {"y": y, "sample_weight": sample_weight, "groups": groups}
    columns = [
        None if cells is None and name != "y" else _as_column(cells, name, X)
        for name, cells in given.items()
    ]
    # One graph for all, so that a partition is read once and its columns stay together.
    parts = dd.map_partitions(
        Rows.of, X, *columns, meta=(None, object), enforce_metadata=False, align_dataframes=False
    )
    return parts.to_delayed()


def predict(forest: Forest, X: Any, shares: bool = False) -> Any:
    """What `forest.predict` does with a Dask table: a lazy Series with the table's index.

    With `shares`, it is `predict_proba`: a lazy DataFrame with a column for each class.
    """
    forest._require_fitted()
    X = _as_frame(X)
    # A missing column is reported now, and columns that the model does not use are never read.
    wanted = list(forest.schema_.select(X._meta, type(forest).__name__))
    # Dask already runs a partition on each core, and a later fit must not change this result.
    model = copy.copy(forest).set_params(n_jobs=1)
    forget_probe(model)
    shared = delayed(model, traverse=False)
    meta = _predict(X._meta[wanted], model, shares)
    return X[wanted].map_partitions(_predict, shared, shares, meta=meta)


def _predict(X: pd.DataFrame, forest: Forest, shares: bool) -> pd.Series | pd.DataFrame:
    if shares:
        return pd.DataFrame(forest.predict_proba(X), X.index, forest.classes_)
    kind = pd.Series(forest.classes_).dtype if is_classifier(forest) else float
    return pd.Series(forest.predict(X), X.index, kind, "prediction")


def _as_frame(X: Any) -> Any:
    if getattr(X, "ndim", None) != 2:
        raise InputError("X must be a table of rows and columns. For one column, pass X[[name]].")
    return X if isinstance(X, dd.DataFrame) else dd.from_dask_array(X)


def _as_column(cells: Any, name: str, X: Any) -> Any:
    if not is_lazy(cells):
        raise InputTypeError(
            f"X is a Dask table, so {name} must be a Dask Series with the same partitions, such as "
            f"a column of that table, not {type(cells).__name__}."
        )
    cells = cells if isinstance(cells, dd.Series | dd.DataFrame) else dd.from_dask_array(cells)
    if cells.npartitions != X.npartitions:
        raise InputError(
            f"X has {X.npartitions:,} partitions but {name} has {cells.npartitions:,}. Take both "
            "from one Dask DataFrame."
        )
    return cells
