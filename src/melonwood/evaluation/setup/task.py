"""The rows to be split and all that is known about them, checked once."""

import dataclasses
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, issparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import _safe_indexing, indexable

from melonwood import limits
from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood._wording import counted, listed
from melonwood.data.copies import copied_documents
from melonwood.data.learning import with_settled_labels
from melonwood.data.tables import as_table, is_sparse, take_rows
from melonwood.data.targets import (
    as_cells,
    encode_classes,
    encode_groups,
    encode_numbers,
    encode_weights,
    in_rows,
    require_few_rows,
)
from melonwood.evaluation.leaks import Leaks, find_leaks
from melonwood.evaluation.setup.models import refers_to_columns, task_type
from melonwood.evaluation.setup.roles import as_frame
from melonwood.evaluation.setup.timeline import Timeline, read_time
from melonwood.metrics import Costs
from melonwood.metrics.budget import Budget
from melonwood.metrics.labels import choose_positive
from melonwood.splits import Rows, count_rows


class Top(NamedTuple):
    """A budget on one table. Any part of the table gets the same share of its own rows."""

    budget: Budget
    rows: float  # Of the table, where a weight of 2 counts as two

    @property
    def share(self) -> float:
        return self.budget.among(self.rows) / self.rows


@dataclass(frozen=True, eq=False)
class Task:
    """`X` and `y` as models take them, and the rest as numbers."""

    X: Any
    y: pd.Series
    truth: NDArray[Any]  # Each row's position in `classes`, or its number.
    classes: NDArray[Any] | None  # None for regression.
    positive: Any
    costs: Costs | None
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int32] | None
    timeline: Timeline | None
    leaks: Leaks
    # The columns that may tell the time, unless the caller has settled the matter of time.
    dates: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    timeless: bool = False  # Whether the caller has said that the rows have no order in time.
    top: Top | None = None

    @property
    def rows(self) -> int:
        return len(self.truth)

    @property
    def kind(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def binary(self) -> bool:
        return self.classes is not None and len(self.classes) == 2

    @cached_property
    def labels(self) -> list[Any]:
        return [] if self.classes is None else self.classes.tolist()

    @cached_property
    def positive_code(self) -> int | None:
        return None if self.positive is None else self.labels.index(self.positive)

    @cached_property
    def strata(self) -> NDArray[Any]:
        return np.zeros(self.rows, np.intp) if self.classes is None else self.truth

    @cached_property
    def times(self) -> NDArray[np.intp] | None:
        """Each row's rank in time for a model's own folds, or None if that is left to the model."""
        if self.timeline:
            return self.timeline.ranks
        return np.zeros(self.rows, np.intp) if self.timeless else None

    @cached_property
    def groups_and_copies(self) -> NDArray[Any] | None:
        """The sets of rows that no split may part, numbered from 0."""
        groups, copies = self.groups, self.leaks.copies
        if groups is None or copies is None:
            return copies if groups is None else groups
        first = np.unique(copies, return_index=True)[1]
        size = int(groups.max()) + 1
        links = coo_array((np.ones(self.rows), (groups, groups[first][copies])), (size, size))
        count, joined = connected_components(links, directed=False)
        # A row that most groups share is a common case and no copy: it must not chain them all.
        return joined[groups] if count >= max(2, size / 2) else groups

    @property
    def notes(self) -> list[str]:
        notes, counts = [], np.bincount(self.strata)
        if lone := [repr(label) for label, n in zip(self.labels, counts, strict=False) if n == 1]:
            subject = f"Classes {listed(lone)} each have" if lone[1:] else f"Class {lone[0]} has"
            notes.append(f"{subject} only one row, which no model can both learn and be tested on.")
        if self.leaks.left_out:
            notes.append(
                "If a column that is left out is a real feature, pass it to --keep (keep=)."
            )
        if self.groups is None:
            notes += [
                f"Column {name!r} looks like an identifier that rows share. If new rows will have "
                "new values in it, give it as the groups, or the scores will flatter."
                for name in self.leaks.shared
            ]
        return notes

    def take(self, rows: Rows) -> Any:
        plain = isinstance(self.X, pd.DataFrame | np.ndarray)
        return take_rows(self.X, rows) if plain else _safe_indexing(self.X, rows)

    def weights_of(self, rows: Rows) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.weights[rows]

    def seen_by(self, model: Any) -> "Task":
        """This task without the identifiers."""
        if not self.leaks.left_out:
            return self
        names = self.X.columns[self.leaks.kept] if isinstance(self.X, pd.DataFrame) else ()
        if not refers_to_columns(model, names):
            table = self.X if hasattr(self.X, "shape") else as_table(self.X)
            return dataclasses.replace(self, X=_safe_indexing(table, self.leaks.kept, axis=1))
        # Dropping a column would shift the positions that the model's settings give.
        if issparse(self.X):
            X = self.X.copy()
            X.data[np.isin(X.indices, self.leaks.identifiers)] = 0
            return dataclasses.replace(self, X=X)
        # Free text stays, since such a model may hand it to a vectorizer.
        table = pd.DataFrame(as_table(self.X), copy=True)
        for position in self.leaks.identifiers:
            is_number = table.dtypes.iloc[position].kind in "iuf"
            table.isetitem(position, np.full(self.rows, 0 if is_number else ""))
        X = table.to_numpy() if isinstance(self.X, np.ndarray) else table
        return dataclasses.replace(self, X=X)


def build_task(
    models: Iterable[Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    costs: Costs | None = None,
    positive: Any = None,
    top: Any = None,
    keep: Collection[str] = (),
) -> Task:
    """Check the arguments of `compare`, and look for leaks."""
    kind = task_type(models)
    if is_lazy(X):
        raise InputTypeError(
            "X is a lazy table. Pass X.compute(), or X.sample(frac=0.01).compute()."
        )
    _require_within_limits(X)
    keep = [keep] if isinstance(keep, str) else keep
    (X,) = indexable(with_settled_labels(X, keep))
    rows = count_rows(X)
    if rows < 2:
        raise InputError(
            f"Testing a model needs at least 2 rows, but X has {counted(rows, 'row')}."
        )
    cells = as_cells(y, rows)
    truth: NDArray[Any]
    if kind == "classification":
        classes, truth = encode_classes(cells, rows)
        positive, costs = settle_positive(classes.tolist(), truth, positive, costs)
    elif costs is not None or positive is not None:
        raise InputError("Costs and a positive class are for classification, not regression.")
    else:
        classes, truth = None, encode_numbers(cells, rows)
    if (truth == truth[0]).all():
        raise InputError(
            f"y is {cells.tolist()[0]!r} in every row, so there is nothing to predict."
        )
    table = as_frame(X) if is_table(X) else pd.DataFrame()
    timeline, dates = read_time(time, table, rows)
    clock = [name for name in table.columns if timeline and name == timeline.name]
    if _has_columns(X):
        leaks = find_leaks(X, truth, kind, [*keep, *clock], timeline.ranks if timeline else None)
    else:
        leaks = Leaks([], copies=None if issparse(X) else copied_documents(X))
    # Neighbours in a series are alike, which is no leak once the test is on later rows.
    leaks = dataclasses.replace(leaks, giveaways=[g for g in leaks.giveaways if g.columns != clock])
    if groups is not None or timeline:  # Either settles which rows a model may learn from.
        leaks = dataclasses.replace(leaks, subject=None, subjects=None)
    if isinstance(X, pd.DataFrame):  # The whole table decides what is free text, not each fold.
        texts = [
            str(name) for name, dtype in X.dtypes.iloc[leaks.kept].items() if dtype.kind == "O"
        ]
        X = with_settled_labels(X, [*keep, *(set(texts) - set(leaks.free_text))])
    task = Task(
        X,
        cells,
        truth,
        classes,
        positive,
        costs,
        None if sample_weight is None else in_rows(encode_weights(sample_weight, rows)),
        leaks.subjects if groups is None else encode_groups(groups, rows),
        timeline,
        leaks,
        dates,
        timeless=time is False,
    )
    return with_budget(task, top)


def with_budget(task: Task, top: Any) -> Task:
    """`task` with the budget that the caller gave, if any."""
    if top is None:
        return task
    if task.classes is None:
        raise InputError("--top (top=) is for flagging a class, but the target is a quantity.")
    if task.positive is None:
        names = listed(map(repr, task.labels), "or")
        raise InputError(f"Say which class --top is to flag, with --positive (positive=): {names}.")
    rows = task.rows if task.weights is None else in_rows(task.weights).sum()
    found = Top(Budget.read(top), float(rows))
    if found.share >= 1:
        raise InputError(
            f"The top {found.budget} would be all {rows:,.0f} rows, which no model can do better "
            "than another. If the budget is for a larger batch, give it as a share, such as 5%."
        )
    return dataclasses.replace(task, top=found)


def _require_within_limits(X: Any) -> None:
    """From the shape alone, before anything is copied. Sparse input may be of any width."""
    shape: Any = getattr(X, "shape", None) or (len(X) if hasattr(X, "__len__") else 0,)
    require_few_rows(shape[0])
    if len(shape) == 2 and not (issparse(X) or is_sparse(X)):
        limits.require_within(shape[1], limits.MAX_COLUMNS, "columns", "Choose fewer.")


def settle_positive(
    labels: list[Any], truth: NDArray[Any], positive: Any, costs: Costs | None
) -> tuple[Any, Costs | None]:
    """The positive class and the costs, agreeing with each other and spelt as in `y`."""
    if costs is not None and not isinstance(costs, Costs):
        raise InputTypeError(
            f"costs must be a melonwood.Costs, such as Costs(fn=5, fp=1): {costs!r}."
        )
    stated = [name for name in (positive, costs and costs.positive) if name is not None]
    counts = np.bincount(truth, minlength=len(labels))
    chosen = [choose_positive(labels, name, counts) for name in stated or [None]]
    if chosen[0] != chosen[-1]:
        raise InputError(f"positive is {chosen[0]!r}, but the costs are for {chosen[-1]!r}.")
    if costs is not None:
        costs = dataclasses.replace(costs, positive=chosen[0]) if costs.matrix is None else costs
        costs = costs.for_target(labels)
    return chosen[0], costs


def _has_columns(X: Any) -> bool:
    """Whether `X` has columns to search for leaks, as documents and images have not."""
    return is_table(X) or (issparse(X) and X.shape[1] <= limits.MAX_SPARSE_COLUMNS)


def is_table(X: Any) -> bool:
    """Whether `X` can be a data frame, as documents, images and SciPy matrices cannot."""
    return not issparse(X) and len(X.shape if hasattr(X, "shape") else (0, *np.shape(X[0]))) == 2
