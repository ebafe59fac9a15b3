"""A forest's `fit` and `predict`, for Dask tables."""

import copy
from typing import Any, TypeVar

import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed, delayed
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood.cluster.growing import drop_row_results, grow
from melonwood.cluster.partition import Partition
from melonwood.ensemble.forest_base import Forest

AnyForest = TypeVar("AnyForest", bound=Forest)


def fit(
    forest: AnyForest, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> AnyForest:
    """Grow each tree on a sample of all partitions, as `forest.fit` does with a Dask table.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        It is fitted in place.
    X : dask.dataframe.DataFrame or dask.array.Array of shape (n_rows, n_columns)
        The table.
    y : dask.dataframe.Series or dask.array.Array of shape (n_rows,)
        The target, with the same partitions.
    sample_weight, groups : like `y`, default=None
        Each row's weight, and its group. Bags draw whole groups.

    Returns
    -------
    RandomForestClassifier or RandomForestRegressor
        `forest`. Its `oob_score_` comes from a sample, and it keeps no results for each row.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import melonwood as mw
    >>> from melonwood import cluster
    >>> table = dd.from_pandas(mw.datasets.load_credit(), npartitions=2)
    >>> forest = mw.RandomForestClassifier(5, random_state=0)
    >>> cluster.fit(forest, table[["Age", "Job"]], table["Status"]).target_name_
    'Status'
    """
    name = y.name if isinstance(y, dd.Series) else None
    grow(forest, partitions(X, y, sample_weight, groups), name)
    return forest


def partitions(X: Any, y: Any, sample_weight: Any, groups: Any) -> list[Delayed]:
    """The arguments of `fit`, as a delayed `Partition` for each of the table's."""
    X = _as_frame(X)
    given = {"y": y, "sample_weight": sample_weight, "groups": groups}
    columns = [
        None if cells is None and name != "y" else _as_column(cells, name, X)
        for name, cells in given.items()
    ]
    # One graph for all, so that a partition is read once and its columns stay together.
    as_it_is: Any = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    return dd.map_partitions(Partition.of, X, *columns, **as_it_is).to_delayed()


def predict(forest: Forest, X: Any, probabilities: bool = False) -> Any:
    """Predict lazily, as `forest.predict` does with a Dask table.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        A fitted forest.
    X : dask.dataframe.DataFrame or dask.array.Array of shape (n_rows, n_columns)
        The table. Only the forest's columns are read.
    probabilities : bool, default=False
        Whether to give `predict_proba` instead.

    Returns
    -------
    dask.dataframe.Series or dask.dataframe.DataFrame
        The predictions, or a column of probabilities for each class, with the index of `X`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import melonwood as mw
    >>> from melonwood import cluster
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> forest = mw.RandomForestClassifier(5, random_state=0).fit(X, y)
    >>> cluster.predict(forest, dd.from_pandas(X, 2), probabilities=True).compute().shape
    (4454, 2)
    """
    check_is_fitted(forest)
    X = _as_frame(X)
    # A missing column is reported now, and columns that the model does not use are never read.
    wanted = list(forest.schema_.select(X._meta, type(forest).__name__))
    # Dask already runs a partition on each core, and a later fit must not change this result.
    model = copy.copy(forest).set_params(n_jobs=1)
    drop_row_results(model)  # They need not travel.
    shared = delayed(model, traverse=False)
    meta = _predict(X._meta[wanted], model, probabilities)
    return X[wanted].map_partitions(_predict, shared, probabilities, meta=meta)


def _predict(X: pd.DataFrame, forest: Forest, probabilities: bool) -> pd.Series | pd.DataFrame:
    if probabilities:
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
