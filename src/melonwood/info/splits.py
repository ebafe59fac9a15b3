"""How well each column, alone, splits the classes."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from melonwood._model.links import Numbers
from melonwood._threads import thread_count, thread_map
from melonwood.data.columns import Column
from melonwood.data.schema import Schema
from melonwood.data.sparse import SparseMatrix
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_classes, encode_weights
from melonwood.info.measures import nats_per_unit

_SCORES = [
    "gain",
    "gain_ratio",
    "gini_index",
    "threshold",
    "gini_threshold",
    "intrinsic_value",
    "gain_ratio_c45",
    "known_fraction",
]
_ROUNDING = 1e-12


def split_scores(
    X: Any, y: Any, *, sample_weight: Any = None, base: float = 2, categorical_features: Any = None
) -> pd.DataFrame:
    """Score every column as a split: a branch for each category, or the best cut of a number.

    Parameters
    ----------
    X : table of shape (n_rows, n_features)
        The columns to score.
    y : array-like of shape (n_rows,)
        The classes.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.
    base : float, default=2
        Of the logarithm: 2 gives bits.
    categorical_features : list of str or int, default=None
        Columns of codes, by name or position.

    Returns
    -------
    DataFrame
        A row for each column, in the table's order, with:

        - `gain`: the information gain on the known values, times `known_fraction`
        - `intrinsic_value`: the entropy of the branches' sizes; `gain_ratio` is the gain over it
        - `gain_ratio_c45`: the same with the missing values as one more branch, as in C4.5
        - `gini_index`: the branches' mean Gini impurity, lower being better
        - `threshold`, `gini_threshold`: a number's best cut by gain and by Gini index; dates are
          in seconds since 1970
        - `part`, if a date has parts: the one that is scored, where it gains more than the date

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[1, "a"], [2, "b"], [3, "a"], [4, "b"]], ["no", "no", "yes", "yes"]
    >>> mw.info.split_scores(X, y)["gain"].round(3).tolist()
    [1.0, 0.0]
    """
    unit = nats_per_unit(base)
    table = as_table(X, sparse=True)
    schema, matrix = Schema.learn_and_encode(table, categorical_features)
    schema = schema.with_calendar(matrix)
    matrix = schema.encode_again(matrix)
    _, classes = encode_classes(y, len(matrix))
    weights = encode_weights(sample_weight, len(matrix))
    weights /= weights.sum()

    def score(position: int) -> dict[str, float]:
        return _score(schema.features[position], matrix[:, position], classes, weights)

    threads = thread_count(None) if len(matrix) > 10_000 else 1
    if isinstance(matrix, SparseMatrix):
        rows = list(_sparse_scores(schema.features[0], matrix, classes, weights))
    else:
        rows = thread_map(score, range(matrix.shape[1]), threads)
    scores = pd.DataFrame(rows, None, _SCORES, float)
    scores[["gain", "intrinsic_value"]] /= unit
    return best_by_column(schema, scores, scores["gain"].to_numpy())


def best_by_column(schema: Schema, scores: pd.DataFrame, merits: Numbers) -> pd.DataFrame:
    """From a row of `scores` for each feature, that of each column's feature of most merit.

    Where it is a part of a date, `part` names it, and its cuts are left out: they are no dates.
    """
    if len(schema.features) > len(schema.columns):
        order = np.argsort(-merits, kind="stable")
        best = order[np.unique(schema.sources[order], return_index=True)[1]]
        scores = scores.assign(part=[getattr(f, "cycle", "") for f in schema.features]).take(best)
        cuts = scores.columns.intersection(["threshold", "gini_threshold", "midpoint"])
        scores.loc[scores["part"] != "", cuts] = np.nan
    return scores.set_axis(pd.Index(schema.names, name="column"))


def _score(
    column: Column, cells: NDArray[Any], classes: NDArray[np.int32], weights: Numbers
) -> dict[str, float]:
    known = ~np.isnan(cells) & (weights > 0)
    fraction = 1 - weights[~known].sum()
    if not known.any():
        return dict.fromkeys(["gain", "gain_ratio", "gain_ratio_c45", "known_fraction"], 0.0)
    values, codes = _distinct(cells[known].astype(np.float64))
    counts = _Counts(codes, classes[known], weights[known] / fraction)
    cuts = {}
    if (column.ordered or column.kind in ("number", "date", "time")) and len(values) > 1:
        remaining, sizes, cut = counts.best_cut(_entropy_of, entr)
        gini_index, _, gini_cut = counts.best_cut(_gini_of, np.square)
        cuts = {"threshold": _midway(values, cut), "gini_threshold": _midway(values, gini_cut)}
    else:
        sizes = counts.sizes
        remaining = _entropy_of(sizes, np.bincount(counts.code, entr(counts.weight))).sum()
        gini_index = _gini_of(sizes, np.bincount(counts.code, counts.weight**2)).sum()
    gain = fraction * (entr(counts.class_totals).sum() - remaining)
    gain = gain if gain > _ROUNDING else 0.0
    intrinsic = max(0.0, entr(sizes).sum())
    with_missing = entr(sizes * fraction).sum() + entr(1 - fraction)
    return cuts | {
        "gain": gain,
        "gain_ratio": gain and gain / intrinsic,
        "gini_index": max(0.0, gini_index),
        "intrinsic_value": intrinsic,
        "gain_ratio_c45": gain and gain / with_missing,
        "known_fraction": fraction,
    }


def _sparse_scores(
    number: Column, matrix: SparseMatrix, classes: NDArray[np.int32], weights: Numbers
) -> Iterator[dict[str, float]]:
    """In each column, one cell stands for all the zeros of a class."""
    by_column, totals = matrix.tocsc(), np.bincount(classes, weights).astype(np.float64)
    counts, labels = np.bincount(classes, weights > 0), np.arange(len(totals), dtype=np.int32)
    empty = _score(number, np.zeros(len(labels)), labels, totals)
    for start, end in pairwise(by_column.indptr):
        if start == end:
            yield empty
            continue
        rows = by_column.indices[start:end]
        own, weight = classes[rows], weights[rows]
        has_zeros = np.bincount(own, weight > 0, len(labels)) < counts
        rest = (totals - np.bincount(own, weight, len(labels))) * has_zeros
        cells = np.append(by_column.data[start:end], np.zeros(len(labels)))
        yield _score(number, cells, np.append(own, labels), np.append(weight, rest.clip(0)))


class _Counts:
    """The filled cells of a table of values by classes, so that neither count multiplies memory."""

    def __init__(self, codes: NDArray[Any], classes: NDArray[Any], weights: Numbers) -> None:
        self.sizes = np.bincount(codes, weights).astype(np.float64)
        self.class_totals = np.bincount(classes, weights)
        cells, cell_of_row = _distinct(classes.astype(np.int64) * len(self.sizes) + codes)
        self.label, self.code = np.divmod(cells, len(self.sizes))
        self.weight = np.bincount(cell_of_row, weights)

    def best_cut(
        self, impurity: Callable[[Any, Any], Numbers], term: Callable[[Any], Numbers]
    ) -> tuple[float, Numbers, int]:
        """The least impurity after a cut, the two sides' sizes, and the last value on the left."""
        # Each cell changes one class's term on each side, so the sums of terms are running totals.
        ends = np.cumsum(self.class_totals)[self.label]
        above = np.maximum(ends - np.cumsum(self.weight), 0)
        below = np.maximum(self.class_totals[self.label] - above - self.weight, 0)
        left, right = (
            np.bincount(self.code, term(side + self.weight) - term(side)) for side in (below, above)
        )
        left_size, right_size = np.cumsum(self.sizes)[:-1], _totals_after(self.sizes)
        after = impurity(left_size, np.cumsum(left)[:-1])
        after += impurity(right_size, _totals_after(right))
        cut = int((after <= after.min() + _ROUNDING).argmax())
        return after[cut], np.array([left_size[cut], right_size[cut]]), cut


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted values, and each row's place among them. Close whole numbers need no sort."""
    low = values.min()
    if float(values.max()) - float(low) < 4 * len(values):
        steps = (values - low).astype(np.intp)
        if (steps + low == values).all():
            present = np.bincount(steps) > 0
            return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[steps]
    return np.unique(values, return_inverse=True)


def _totals_after(values: NDArray[Any]) -> Numbers:
    return np.cumsum(values[:0:-1])[::-1]


def _entropy_of(size: Any, terms: Any) -> Numbers:
    """A branch's size times its entropy, from the sum of −w log w over its classes."""
    return terms - entr(size)


def _gini_of(size: Any, terms: Any) -> Numbers:
    """A branch's size times its Gini impurity, from the sum of w² over its classes."""
    return size - terms / size


def _midway(values: Numbers, cut: int) -> float:
    low, high = values[cut : cut + 2].tolist()
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
