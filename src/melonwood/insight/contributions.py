"""Why a model predicts what it does for each row: its score, shared out among the columns."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.links import Link, Numbers
from melonwood._model.parameters import Count, check
from melonwood._progress import track
from melonwood._result import Result
from melonwood._threads import slices
from melonwood._wording import counted, decimals_for, figure, listed, quoted
from melonwood.data.sparse import dense
from melonwood.data.tables import as_table
from melonwood.insight.inspected import InspectedModel, encode_truth, stated_positive
from melonwood.insight.shapley import Game, LinearGame, TreeGame
from melonwood.linear.base import Linear
from melonwood.metrics.labels import choose_positive

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 20, 4096
_STEP = 1e-7  # Scores that are closer than this have a slope between them that is mostly rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True, repr=False, eq=False)
class Contributions(Result):
    """What each column adds to each row's score, from `contributions`.

    Attributes
    ----------
    values : DataFrame of shape (n_rows, n_columns)
        With the rows' index, and the model's columns.
    base : float
        The score of a row of which nothing is known. With a row's values, it adds up to its score.
    unit : {"probability", "log-odds", "log", "target"}
        What the score is: a class's probability or log-odds, or the prediction's logarithm, or the
        prediction itself.
    of : class label or None
        The class whose score it is.
    rescaled : bool
        Whether the Shapley values were carried through a calibration. See `contributions`.
    data : DataFrame of shape (n_rows, n_columns)
        The cells that are explained.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 10, 12]
    >>> c = mw.contributions(mw.DecisionTreeRegressor().fit(X, y), [[1, 0]])
    >>> c.base, c.values.round(6).to_numpy().tolist(), c.unit
    (6.0, [[5.0, -1.0]], 'target')
    """

    values: pd.DataFrame
    base: float
    unit: str
    of: Any
    rescaled: bool
    data: pd.DataFrame

    @property
    def measure(self) -> str:
        """The score in words, such as "the probability of 'bad'"."""
        return measure(self.unit, self.of)

    def top(self, n: int = 3, direction: Literal["both", "up", "down"] = "both") -> pd.DataFrame:
        """Each row's chief reasons: the columns that move its score most.

        Parameters
        ----------
        n : int, default=3
            The most reasons for a row. A column that adds nothing is no reason.
        direction : {"both", "up", "down"}, default="both"
            "up" takes only what raises the score, such as the reasons to decline a loan.

        Returns
        -------
        DataFrame
            A line for each reason: `row` (its position, from 0), `rank` (from 1), `column`,
            `value` (the cell) and `contribution`.

        Examples
        --------
        >>> import melonwood as mw
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 10, 12]
        >>> mw.contributions(mw.DecisionTreeRegressor().fit(X, y), [[1, 0]]).top(1).round(6)
           row  rank column value  contribution
        0    0     1     x0     1           5.0
        """
        check("n", n, Count)
        check("direction", direction, Literal["both", "up", "down"])
        return chief_reasons(self.values.to_numpy(), self.data, n, direction)

    def __str__(self) -> str:
        sizes = self.values.abs().mean().nlargest(5)
        decimals = decimals_for(sizes.max(), 3)
        text = (
            f"Contributions to {self.measure} for {counted(len(self.values), 'row')}, "
            f"from a base of {figure(self.base, decimals)}."
        )
        text += " They are rescaled through the model's calibration." * self.rescaled
        largest = [f"{name} ({figure(size, decimals)})" for name, size in sizes.items() if size > 0]
        return f"{text} The largest on average: {listed(largest)}." if largest else text


def contributions(model: Any, X: Any, *, of: Any = None) -> Contributions:
    """Share each row's score out among the columns, as exact Shapley values.

    In a tree, a row whose column is not known takes each branch as the training rows did. In a
    linear model, such a column adds its training mean. So no background rows are needed.

    A calibration is not a sum, so no fast method is exact through it. A calibrated model's values
    are those of its score before calibration, rescaled to add up to its final probability. With
    two classes that is one positive factor for each row, which keeps signs, order and proportions.

    Parameters
    ----------
    model : classifier or regressor
        A fitted tree, forest, bagging of trees, booster or linear model, alone or inside
        `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        The rows to explain.
    of : class label, default=None
        The class whose score is explained. Of two it is by default the positive one: that of the
        costs or of `train`, or the yes of a yes-or-no pair, or else the rarer. With more it must
        be given.

    Returns
    -------
    Contributions

    References
    ----------
    S. M. Lundberg and others (2020). From local explanations to global understanding with
    explainable AI for trees. *Nature Machine Intelligence* 2.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> c = mw.contributions(model, X[:5])
    >>> c.measure
    "the probability of 'bad'"
    >>> scores = c.base + c.values.sum(axis=1)
    >>> bool(abs(scores - model.predict_proba(X[:5])[:, 0]).max() < 1e-9)
    True
    """
    explainer = Explainer(model)
    classes, position = explainer.classes, explainer.positive
    if of is not None and classes is None:
        raise InputError(f"of={of!r} names a class, but this model predicts a number.")
    if of is not None:
        (position,) = encode_truth([of], classes, 1)
    label = None
    if classes is not None:
        if position is None:
            names = listed(map(quoted, classes.tolist()), "or")
            raise InputError(f"Say which class to explain: pass of={names}.")
        label = classes.tolist()[position]
    matrix, data = model.encode(X), explainer.cells(X)
    values, positions = np.empty(data.shape), np.full(len(data), position)
    with track("Explaining", len(data)) as advance:
        for rows in slices(len(data), explainer.rows_at_once):
            values[rows] = explainer.values(matrix[rows], positions[rows])
            advance(rows.stop - rows.start)
    table = pd.DataFrame(values, data.index, data.columns, copy=False)
    base = float(explainer.bases[position])
    return Contributions(table, base, explainer.unit, label, explainer.rescaled, data)


class Explainer:
    """A model's game, and the way from its raw scores to the score of one class, or a number."""

    def __init__(self, model: Any) -> None:
        inspected = InspectedModel(model)
        self._model, self._learner, self.classes = model, inspected.learner, inspected.classes
        self._link: Link = model.link
        self._stated = stated_positive(model)
        self._game: Game
        if isinstance(self._learner, Linear):
            self._game = LinearGame(self._learner)
        elif hasattr(self._learner, "as_trees"):
            self._game = TreeGame(self._learner.as_trees(), model.schema_, inspected.threads)
        else:
            name = type(self._learner).__name__
            raise InputError(f"Contributions need trees or a linear model, not a {name}.")
        self.rescaled = len(self._link.steps) > 1
        self.unit = "probability" if self.rescaled else self._link.unit
        self.bases = self._scores(self._game.mean[None])[0]
        widest = max(len(model.schema_.sources), len(self.bases))
        self.rows_at_once = int(
            np.clip(
                _CELLS_AT_ONCE // widest, 64 if widest < _CELLS_AT_ONCE // 16 else 1, _ROWS_AT_ONCE
            )
        )

    @property
    def positive(self) -> int | None:
        """The position of the score to explain by default. None among many classes."""
        if self.classes is None or len(self.classes) == 1:
            return 0
        if len(self.classes) > 2:
            return None
        # It must not depend on the rows at hand, or two batches would explain different classes.
        priors = getattr(self._model, "class_prior_", self.bases)
        classes = self.classes.tolist()
        return classes.index(choose_positive(classes, self._stated, priors))

    def cells(self, X: Any) -> pd.DataFrame:
        """The model's columns of `X`, as they were given."""
        schema = self._model.schema_
        remedy = "Every column gets a value in every row, so explain fewer rows at a time."
        table = dense(schema.select(as_table(X, sparse=True)), remedy)
        return pd.DataFrame(table).set_axis(schema.names, axis=1)

    def values(self, matrix: Any, positions: NDArray[np.intp]) -> Numbers:
        """Encoded rows' contributions, each to the score at its own one of `positions`."""
        mean, rows, matrix = self._game.mean, np.arange(len(matrix)), dense(matrix)
        if self.unit != "probability":
            return self._game.shapley_values(matrix, self._linear_slopes()[positions])
        raw = self._model.raw_score(matrix)
        moves, middle = raw - mean, (raw + mean) / 2
        if self.rescaled:
            slopes, level = np.empty(raw.shape), self._scores(middle)[rows, positions]
            for output in range(len(mean)):
                nudged = middle + _STEP * (np.arange(len(mean)) == output)
                slopes[:, output] = (self._scores(nudged)[rows, positions] - level) / _STEP
        else:
            slopes = self._linear_slopes()[positions]
        # The least change to the slopes that makes the values add up. For two classes, it gives the
        # slope of the chord from the base to the row. Without a calibration it mends only rounding.
        rise = self._scores(raw)[rows, positions] - self.bases[positions]
        lengths = np.square(moves).sum(axis=1)
        lack = (rise - (slopes * moves).sum(axis=1)) / np.where(lengths > _STEP**2, lengths, np.inf)
        return self._game.shapley_values(matrix, slopes + lack[:, None] * moves)

    def _linear_slopes(self) -> Numbers:
        """Scores by outputs, where the scores are linear in the raw ones."""
        outputs = len(self._game.mean)
        return (self._scores(np.eye(outputs)) - self._scores(np.zeros((1, outputs)))).T

    def _scores(self, raw: Numbers) -> Numbers:
        """Rows by classes, or by 1: the scores in this model's unit."""
        if self.unit == "probability":
            return self._link.apply(raw)
        is_binary = self.classes is not None and raw.shape[1] < len(self.classes)
        return np.hstack([-raw, raw]) if is_binary else raw


def measure(unit: str, of: Any) -> str:
    """A score in words."""
    numbers = {"target": "the prediction", "log": "the log of the prediction"}
    return numbers.get(unit) or f"the {unit} of {quoted(of)}"


def chief_reasons(values: Numbers, data: pd.DataFrame, n: int, direction: str) -> pd.DataFrame:
    """The table of `Contributions.top`."""
    sizes = np.abs(values) if direction == "both" else values if direction == "up" else -values
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :n]
    least = _ROUNDING * np.abs(values).max(axis=1, keepdims=True)
    rows, ranks = np.nonzero(np.take_along_axis(sizes, order, axis=1) > least)
    columns, cells = order[rows, ranks], np.empty(len(rows), object)
    for column in np.unique(columns):
        own = columns == column
        cells[own] = data.iloc[rows[own], column].to_numpy(object)
    return pd.DataFrame(
        {
            "row": rows,
            "rank": ranks + 1,
            "column": data.columns[columns],
            "value": pd.Series(cells, dtype=object),
            "contribution": values[rows, columns],
        }
    )
