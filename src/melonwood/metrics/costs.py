"""What each mistake costs, and the decisions that follow."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError, InputTypeError
from melonwood._result import Result
from melonwood.data.names import locate
from melonwood.data.targets import find_class
from melonwood.metrics.labels import affirmative, choose_positive, read_truth


@dataclass(frozen=True, repr=False)
class Costs(Result):
    """The cost of each kind of mistake, in any unit.

    Parameters
    ----------
    fn : float, default=1
        The cost of missing a positive row.
    fp : float, default=1
        The cost of flagging a negative row.
    positive : label, optional
        The class to flag. By default `metrics.positive_class` chooses it from the target.

    Attributes
    ----------
    matrix : tuple of tuples of shape (n_classes, n_classes), or None
        Set by `from_matrix`: a row for each true class, and a column for each predicted one.
    classes : tuple or None
        The classes of `matrix`.

    References
    ----------
    .. [1] Elkan (2001). The foundations of cost-sensitive learning. IJCAI.

    Examples
    --------
    >>> import melonwood as mw
    >>> costs = mw.Costs(fn=5, fp=1, positive="bad")
    >>> round(costs.threshold, 3)
    0.167
    """

    fn: float = 1.0
    fp: float = 1.0
    positive: Any = None
    # Set by `from_matrix`, in place of the three above.
    matrix: tuple[tuple[float, ...], ...] | None = dataclasses.field(default=None, kw_only=True)
    classes: tuple[Any, ...] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("fn", "fp"):
            cost = getattr(self, name)
            if not isinstance(cost, numbers.Real):
                raise InputTypeError(f"The cost {name} must be a number, not {cost!r}.")
            if not 0 <= float(cost) < math.inf:
                raise InputError(f"The cost {name} must be finite and not negative, not {cost}.")
            object.__setattr__(self, name, float(cost))
        if self.fn == self.fp == 0:
            raise InputError("The costs fn and fp are both 0, so no decision is better than any.")
        if isinstance(self.positive, np.generic):
            object.__setattr__(self, "positive", self.positive.item())
        if self.matrix is not None:
            object.__setattr__(self, "matrix", _checked_matrix(self.matrix, self.classes))

    @classmethod
    def from_matrix(cls, matrix: Any, classes: Any = None) -> "Costs":
        """Costs for any number of classes.

        Parameters
        ----------
        matrix : DataFrame, dict of dicts or array-like
            A row for each true class and a column for each predicted one. In a dict of dicts, a
            right prediction may be left out, and then costs nothing.
        classes : list, optional
            The classes of an unlabelled matrix. By default the target's, in sorted order.

        Returns
        -------
        Costs

        Examples
        --------
        >>> import melonwood as mw
        >>> costs = mw.Costs.from_matrix({"a": {"b": 1}, "b": {"a": 4}})
        >>> costs.matrix
        ((0.0, 1.0), (4.0, 0.0))
        """
        if isinstance(matrix, Mapping):
            rows = {truth: {truth: 0, **row} for truth, row in matrix.items()}
            matrix = pd.DataFrame.from_dict(rows, orient="index")
        if isinstance(matrix, pd.DataFrame) and classes is None:
            named = not isinstance(matrix.columns, pd.RangeIndex)
            classes = matrix.columns.tolist() if named else None
            if named and not isinstance(matrix.index, pd.RangeIndex) and len(set(matrix.shape)) < 2:
                matrix = matrix.iloc[locate(classes, matrix.index.tolist(), "row for the class")]
        labels = None if classes is None else tuple(np.asarray(classes, object).tolist())
        return cls(matrix=matrix, classes=labels)

    @property
    def threshold(self) -> float:
        """Flagging a row costs least when its probability of being positive is above this."""
        if self.matrix is not None:
            raise InputError("A cost matrix has no single threshold. Use decide(), or fn and fp.")
        return self.fp / (self.fp + self.fn)

    def for_target(self, y: Any) -> "Costs":
        """These costs, checked against `y` and naming its classes as it spells them.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            The true classes.

        Returns
        -------
        Costs
            With `positive`, or the `classes` of a matrix, filled in.

        Examples
        --------
        >>> import melonwood as mw
        >>> mw.Costs(fn=5).for_target(["good", "good", "bad"])
        Costs(fn=5, fp=1, positive='bad')
        """
        classes, codes = read_truth(y)
        if self.matrix is None:
            positive = choose_positive(classes, self.positive, np.bincount(codes))
            settled = dataclasses.replace(self, positive=positive)
        else:
            settled = dataclasses.replace(self, classes=self.classes or tuple(classes))
        settled.matrix_for(classes)
        return settled

    def matrix_for(self, classes: Any) -> NDArray[np.float64]:
        """The cost of each prediction (columns) for each truth (rows), in the order given.

        Parameters
        ----------
        classes : array-like of shape (n_classes,)
            The order of the rows and of the columns.

        Returns
        -------
        ndarray of shape (n_classes, n_classes)

        Examples
        --------
        >>> import melonwood as mw
        >>> costs = mw.Costs(fn=5, fp=1, positive="bad")
        >>> costs.matrix_for(["bad", "good"]).tolist()
        [[0.0, 5.0], [1.0, 0.0]]
        """
        labels = np.asarray(classes, object).tolist()
        if self.matrix is None:
            flagged = self._is_positive(labels)
            return self.fn * np.outer(flagged, ~flagged) + self.fp * np.outer(~flagged, flagged)
        if self.classes is None and len(self.matrix) != len(labels):
            raise InputError(
                f"The cost matrix is for {len(self.matrix)} classes, but there are {len(labels)}."
            )
        order = locate(labels, self.classes or sorted(labels), "cost for the class")
        return np.array(self.matrix)[np.ix_(order, order)]

    def decide(self, probabilities: Any, classes: Any) -> NDArray[Any]:
        """The class of least expected cost for each row.

        Parameters
        ----------
        probabilities : array-like of shape (n_rows, n_classes)
            As `predict_proba` gives them.
        classes : array-like of shape (n_classes,)
            The class of each column, such as a model's `classes_`.

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> import melonwood as mw
        >>> costs = mw.Costs(fn=5, fp=1, positive="bad")
        >>> costs.decide([[0.2, 0.8], [0.1, 0.9]], ["bad", "good"]).tolist()
        ['bad', 'good']
        """
        classes, proba = np.asarray(classes), np.asarray(probabilities, np.float64)
        if proba.ndim != 2 or proba.shape[1] != len(classes) or not np.isfinite(proba).all():
            raise InputError(
                f"probabilities must have a column for each of the {len(classes)} classes and no "
                f"missing values, but its shape is {proba.shape}."
            )
        if self.matrix is not None or len(classes) == 1:
            return classes[(proba @ self.matrix_for(classes)).argmin(axis=1)]
        # By the threshold itself, so that rounding cannot make the stated rule untrue.
        column = self._is_positive(classes.tolist()).argmax()
        return classes[np.where(proba[:, column] > self.threshold, column, 1 - column)]

    def to_dict(self) -> dict[str, Any]:
        """The costs as plain values that `json.dumps` accepts."""
        fields = super().to_dict()
        if self.matrix is not None:
            return {name: fields[name] for name in ("matrix", "classes")}
        stated = {name: fields[name] for name in ("fn", "fp", "positive")}
        return stated | {"threshold": self.threshold}

    def __str__(self) -> str:
        if self.matrix is not None:
            table = pd.DataFrame(self.matrix, self.classes, self.classes)
            return table.rename_axis(index="truth", columns="predicted").to_string()
        target = "a positive row" if self.positive is None else f'a "{self.positive}" row'
        return (
            f"Missing {target} costs {self.fn:g} and a false alarm {self.fp:g}, so flag a row "
            f"when its probability is above {self.threshold:.3g}."
        )

    def __repr__(self) -> str:
        if self.matrix is not None:
            return f"Costs.from_matrix({self.matrix}, classes={self.classes})"
        return f"Costs(fn={self.fn:g}, fp={self.fp:g}, positive={self.positive!r})"

    def _is_positive(self, classes: list[Any]) -> NDArray[np.bool_]:
        if len(classes) > 2:
            raise InputError(
                f"The costs fn and fp are for two classes, but there are {len(classes)}. "
                "Give a cost for each pair of classes with Costs.from_matrix."
            )
        if self.positive is None and self.fn != self.fp and affirmative(classes) is None:
            raise InputError(f"Say which of {classes} costs {self.fn:g} to miss, with positive=.")
        position = find_class(classes, choose_positive(classes, self.positive))
        return np.arange(len(classes)) == position


def _checked_matrix(matrix: Any, classes: tuple[Any, ...] | None) -> tuple[tuple[float, ...], ...]:
    try:
        table = np.array(matrix, np.float64)
    except (TypeError, ValueError):
        raise InputError("A cost matrix must hold numbers, as many in each row.") from None
    if table.ndim != 2 or not 2 <= len(table) == table.shape[1]:
        raise InputError(
            f"A cost matrix needs a row and a column for each class, not the shape {table.shape}."
        )
    if classes is not None and not len(set(classes)) == len(classes) == len(table):
        raise InputError(f"The cost matrix needs {len(table)} different classes, not {classes}.")
    if (wrong := np.argwhere(~np.isfinite(table) | (table < 0))).size:
        truth, predicted = ((classes or range(len(table)))[side] for side in wrong[0])
        raise InputError(
            f"Predicting {predicted!r} for {truth!r} costs {table[tuple(wrong[0])]}. "
            "Each cost must be given, finite and not negative."
        )
    if not table.any():
        raise InputError("Every cost is 0, so no decision is better than any other.")
    return tuple(map(tuple, table.tolist()))
