"""What a model keeps of its training rows, so that `drift` can tell whether later ones differ."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood._errors import InputError
from melonwood.data.histograms import Histograms
from melonwood.data.schema import Matrix, Schema
from melonwood.data.tables import take_rows

# Every fit pays for a summary, so it reads few cells, or a small part of the rows.
_FEW_CELLS, _ONE_ROW_IN = 1 << 15, 16
_LEAST_ROWS, _USUAL_ROWS, _MOST_ROWS = 320, 1024, 8192
_CELLS_OF_USUAL_ROWS = 1 << 17  # A wider table gives fewer.
_MOST_PREDICTIONS = 1 << 22  # So do thousands of classes.


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and the standard deviation of some rows' predictions, for each class or target."""

    rows: int
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    held_out: bool = False  # Whether they came from models that had not seen those rows

    def __post_init__(self) -> None:
        if self.rows < 1 or not self.mean.shape == self.deviation.shape == (self.mean.size,):
            raise InputError("the summary of the predictions is of the wrong shape")

    @classmethod
    def of(cls, predictions: Any, held_out: bool = False) -> Self | None:
        """Rows of NaN are left out. None if all are."""

        values = np.ascontiguousarray(predictions.reshape(len(predictions), -1).T, np.float64)
        values = values[:, np.isfinite(values).all(axis=0)]
        if not (rows := values.shape[1]):
            return None
        unit = np.abs(values).max(axis=1) + 1e-300  # The square of a target may overflow.
        values /= unit[:, None]
        mean = values.sum(axis=1) / rows
        values -= mean[:, None]
        variance = np.square(values, out=values).sum(axis=1) / rows
        return cls(rows, mean * unit, np.sqrt(variance) * unit, held_out)


@dataclass(frozen=True, eq=False)
class Summary:
    """Some quantiles of each number, the count of each category, and the usual prediction."""

    rows: int  # In the whole table. The histograms may be of a sample.
    histograms: Histograms
    predictions: Moments | None = None

    @classmethod
    def of(
        cls, schema: Schema, matrix: Matrix, weights: NDArray[Any] | None = None, threads: int = 1
    ) -> Self:
        """Each row counts once, as new rows will, unless its weight is 0."""
        rows, width = matrix.shape[0], len(schema.columns)
        cells = max(1, matrix.size // rows)
        least = min(max(_CELLS_OF_USUAL_ROWS // cells, _LEAST_ROWS), _USUAL_ROWS)
        wanted = min(max(_FEW_CELLS // cells, rows // _ONE_ROW_IN, least), _MOST_ROWS)
        chosen = _chosen(rows, wanted, weights)
        rows = rows if weights is None else int(np.count_nonzero(weights))
        if issparse(matrix):  # It has no categories or dates.
            return cls(rows, Histograms.of(matrix[chosen], np.empty(0, np.intp)).rounded())
        levels = schema.level_counts[:width].nonzero()[0]
        return cls(rows, Histograms.of(matrix[:, :width][chosen], levels, threads).rounded())


def note_predictions(
    model: Any, matrix: Any, held_out: Any = None, weights: NDArray[Any] | None = None
) -> None:
    """End a fit: add to the summary what `model` predicts for its training rows.

    `held_out` has a prediction, or NaN, for each row, from models that had not seen it. Failing
    that, the model predicts some rows of `matrix`.
    """
    found = None
    if held_out is not None:
        wanted = min(max(_MOST_PREDICTIONS // held_out[0].size, _USUAL_ROWS), _MOST_ROWS)
        found = Moments.of(held_out[_chosen(len(held_out), wanted, weights)], held_out=True)
    elif (tree := vars(model).get("nodes_")) is not None and tree.rows is not None:
        # A single tree has counted its leaves' rows, so it need not walk any.
        ends = np.cumsum(tree.rows * (tree.column < 0))
        some = np.arange(min(ends[-1], _USUAL_ROWS)) + 0.5
        leaves = ends.searchsorted(some * ends[-1] / len(some))
        found = Moments.of(tree.value[leaves])
    if found is None:
        rows = take_rows(matrix, rows_to_predict(matrix.shape[0], weights))
        found = Moments.of(model.link.apply(model.raw_score(rows)))
    model.summary_ = model.summary_ and replace(model.summary_, predictions=found)


def note_targets(model: Any, target: NDArray[Any], n_classes: int) -> None:
    """The same, at less cost, for a model whose predictions average what its `target` does."""
    some = target[_spread_rows(len(target), _MOST_ROWS)]
    if n_classes:
        shares = np.bincount(some, minlength=n_classes) / len(some)
        found: Moments | None = Moments(len(some), shares, np.sqrt(shares * (1 - shares)))
    else:
        found = Moments.of(some)
    model.summary_ = model.summary_ and replace(model.summary_, predictions=found)


def rows_to_predict(rows: int, weights: NDArray[Any] | None = None) -> NDArray[np.intp] | slice:
    """Enough of the training rows to tell the usual prediction."""
    return _chosen(rows, _USUAL_ROWS, weights)


def _chosen(rows: int, wanted: int, weights: NDArray[Any] | None) -> NDArray[np.intp] | slice:
    if weights is None or weights.all():
        return _spread_rows(rows, wanted)
    kept = np.flatnonzero(weights)
    return kept[_spread_rows(len(kept), wanted)]


def _spread_rows(rows: int, wanted: int) -> NDArray[np.intp] | slice:
    """A row from each of so many equal stretches. Even steps could meet the same weekday always."""
    if rows <= wanted:
        return slice(None)
    ends = np.arange(wanted + 1) * rows // wanted
    return ends[:-1] + (_chances()[:wanted] * (ends[1:] - ends[:-1])).astype(np.intp)


@lru_cache(1)
def _chances() -> NDArray[np.float64]:
    return np.random.default_rng(0).random(_MOST_ROWS)
