"""A model's `fit` and `predict`, for Dask tables."""

import copy
import warnings
from typing import Any, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood._model.several_targets import require_one_target
from melonwood.boosting.base import Boosting
from melonwood.cluster.boosting import boost
from melonwood.cluster.growing import grow
from melonwood.cluster.partition import Partition
from melonwood.data.targets import target_name
from melonwood.ensemble.forest.base import Forest

Learner = TypeVar("Learner", bound=Forest | Boosting)

# What models keep for each training row, and need not carry to the workers.
_OF_ROWS = ("bags_", "fingerprint_", "held_out_", "learnt_rows_", "out_of_bag_")


def fit(
    model: Learner, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
) -> Learner:
    """Learn from samples of all partitions, as `model.fit` does with a Dask table.

    Each tree of a forest has one of several samples. A booster has a single one, and warns if that
    is not the whole table.

    Parameters
    ----------
    model : random forest or gradient-boosting estimator
        It is fitted in place.
    X : dask.dataframe.DataFrame or dask.array.Array of shape (n_rows, n_columns)
        The table.
    y : dask.dataframe.Series or dask.array.Array of shape (n_rows,)
        The target, with the same partitions.
    sample_weight, groups : like `y`, default=None
        Each row's weight, and its group. Bags and inner folds keep groups whole.
    times : like `y`, default=None
        Each row's date or number in time, for a booster's inner folds to follow.

    Returns
    -------
    estimator
        `model`. Its held-out score comes from a sample, and it keeps no results for each row.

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
    name = target_name(y) if isinstance(y, dd.Series) else None
    if times is not None and isinstance(model, Forest):
        raise InputError("times are for a booster's inner folds. A forest has no use for them.")
    parts = partitions(X, y, sample_weight, groups, times)
    if isinstance(model, Forest):
        grow(model, parts, name)
    elif (record := boost(model, parts, name)).sample_rows < record.rows:
        warnings.warn(
            f"Boosting learnt from a sample of {record.sample_rows:,} of the {record.rows:,} rows.",
            stacklevel=3,
        )
    return model


def partitions(X: Any, y: Any, sample_weight: Any, groups: Any, times: Any = None) -> list[Delayed]:
    """The arguments of `fit`, as a delayed `Partition` for each of the table's."""
    X = _as_frame(X)
    given = {"y": y, "sample_weight": sample_weight, "groups": groups, "times": times}
    columns = [
        None if cells is None and name != "y" else _as_column(cells, name, X)
        for name, cells in given.items()
    ]
    # One graph for all, so that a partition is read once and its columns stay together.
    as_it_is: Any = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    return dd.map_partitions(Partition.of, X, *columns, **as_it_is).to_delayed()


def predict(model: Any, X: Any, method: str = "predict", *arguments: Any, **options: Any) -> Any:
    """Predict lazily, as a model's own methods do with a Dask table.

    Parameters
    ----------
    model : estimator
        Any of melonwood's models, fitted.
    X : dask.dataframe.DataFrame or dask.array.Array of shape (n_rows, n_columns)
        The table. Only the model's columns are read.
    method : str, default="predict"
        The method to call on each partition, such as "predict_proba" or "anomaly_score".
    *arguments, **options
        Its further arguments.

    Returns
    -------
    dask.dataframe.Series or dask.dataframe.DataFrame
        With the index of `X`. A DataFrame has a column for each class, or for each end of an
        interval.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import melonwood as mw
    >>> from melonwood import cluster
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> forest = mw.RandomForestClassifier(5, random_state=0).fit(X, y)
    >>> cluster.predict(forest, dd.from_pandas(X, 2), "predict_proba").compute().shape
    (4454, 2)
    """
    check_is_fitted(model)
    X = _as_frame(X)
    # A missing column is reported now, and columns that the model does not use are never read.
    if hasattr(model, "schema_"):
        X = X[list(model.schema_.select(X._meta, type(model).__name__))]
    empty = _no_answers(model, method, X._meta.index)
    job = delayed((_for_workers(model), method, arguments, options, empty), traverse=False)
    return X.map_partitions(_predict, job, meta=empty)


def _no_answers(model: Any, method: str, index: pd.Index) -> pd.Series | pd.DataFrame:
    """The result for no rows, which a wrapped model of another library would refuse to give."""
    classes = model.classes_ if is_classifier(model) else ()
    if names := getattr(model, "target_names_", None):
        if method != "predict":
            require_one_target(model)
        kinds = [pd.Series(known).dtype for known in classes] or [float] * len(names)
        return pd.DataFrame(index=index, columns=names).astype(dict(zip(names, kinds, strict=True)))
    if method.endswith("proba") or (method == "decision_function" and len(classes) > 2):
        return pd.DataFrame(index=index, columns=classes, dtype=float)
    if method == "predict_interval":
        return pd.DataFrame(index=index, columns=["lower", "upper"], dtype=float)
    if method != "predict":
        return pd.Series(None, index, float, method)
    kind = pd.Series(classes).dtype if len(classes) else float
    return pd.Series([], index, np.int64 if is_outlier_detector(model) else kind, "prediction")


def _for_workers(model: Any) -> Any:
    """A light copy that a later fit cannot change, on one thread: Dask fills the cores already."""
    model = copy.copy(model)
    for name, value in vars(model).items():
        if name == "estimator_":
            vars(model)[name] = _for_workers(value)
        elif name == "n_jobs" or name in _OF_ROWS:
            vars(model)[name] = 1 if name == "n_jobs" else None
    return model


def _predict(X: pd.DataFrame, job: tuple[Any, ...]) -> pd.Series | pd.DataFrame:
    model, method, arguments, options, empty = job
    if not len(X):
        return empty.set_axis(X.index)
    answers = getattr(model, method)(X, *arguments, **options)
    if empty.ndim == 2:
        return pd.DataFrame(answers, X.index, empty.columns).astype(empty.dtypes.to_dict())
    return pd.Series(answers, X.index, empty.dtype, empty.name)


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
