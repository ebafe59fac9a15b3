"""Rows that a forest finds alike, since they reach the same leaves."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood import limits
from melonwood._batches import in_order
from melonwood._errors import InputError, InputTypeError
from melonwood._model.links import Numbers
from melonwood._model.parameters import Count, check
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.ensemble.trees.packed import PackedTrees
from melonwood.insight.inspected import InspectedModel

_BLOCK_PAIRS = 1 << 20  # Of rows that share a leaf
_BLOCK_LEAVES = 1 << 20


def proximity(forest: Any, X: Any) -> Numbers:
    """For each pair of rows, the share of the trees in which they reach the same leaf.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        Any rows, up to `limits.MAX_PROXIMITY_ROWS` (20,000, which take 3.2 GB). `similar`,
        `suspect_labels` and `proximity_map` have no such limit.

    Returns
    -------
    ndarray of shape (n_rows, n_rows)
        Symmetric, with 1 on the diagonal.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> mw.proximity(model, [X[0], X[39]]).diagonal()
    array([1., 1.])
    """
    inspected = InspectedModel(forest)
    matrix, trees = inspected.encode(X), inspected.forest.trees_
    remedy = "Their matrix would be too large. Use similar, which needs none, or pass a sample."
    limits.require_within(len(matrix), limits.MAX_PROXIMITY_ROWS, "rows", remedy)
    proximities = np.empty((len(matrix), len(matrix)))
    members = membership(trees, matrix, inspected.threads)
    by_leaf = members.T.tocsr()

    def fill(part: slice) -> None:
        np.divide((members[part] @ by_leaf).toarray(), len(trees), out=proximities[part])

    parts = row_blocks(trees, len(matrix), _BLOCK_PAIRS / max(1, len(matrix)))
    in_order("Comparing rows", fill, parts, inspected.threads, lambda *_: None)
    return proximities


def similar(forest: Any, X: Any, rows: Any, k: int = 5) -> pd.DataFrame:
    """The `k` rows of `X` that share a leaf most often with each of some rows.

    Memory does not grow with the square of the rows, so `X` may be of any length.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        The rows to search.
    rows : int, sequence of ints, mask or table
        The rows to find neighbours for: positions in `X`, from 0, as for `X.iloc`; or a table of
        other rows. A row of `X` is not its own neighbour.
    k : int, default=5
        How many neighbours to give for each. Rows that never share a leaf are not neighbours, so
        there may be fewer.

    Returns
    -------
    DataFrame
        A line for each pair, the most alike first: `row`, `rank` (from 1), `neighbour` (a position
        in `X`) and `proximity`. Of rows that are equally alike, the earlier comes first.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> mw.similar(model, X, rows=0, k=2)["rank"].tolist()
    [1, 2]
    """
    check("k", k, Count)
    inspected = InspectedModel(forest)
    matrix, trees = inspected.encode(X), inspected.forest.trees_
    if np.ndim(rows) == 2 or hasattr(rows, "columns"):
        asked = inspected.encode(rows)
        names, selves = np.arange(len(asked)), np.full(len(asked), -1)
    else:
        names = selves = _positions(rows, len(matrix))
        asked = matrix[selves]
    by_leaf = membership(trees, asked, inspected.threads).T.tocsr()
    nearest = _Nearest(selves, k)

    def shared_leaves(part: slice) -> Any:
        return (membership(trees, matrix[part], 1) @ by_leaf).tocoo()

    # Each row meets this many of those asked about, if it is like them.
    crowds = np.diff(by_leaf.indptr)[by_leaf.indptr[:-1] < by_leaf.indptr[1:]].astype(float)
    met = min(len(asked), np.square(crowds).sum() / max(1, len(asked)))
    parts = row_blocks(trees, len(matrix), _BLOCK_PAIRS / (met + 1))
    in_order("Comparing rows", shared_leaves, parts, inspected.threads, nearest.add)
    query, neighbour, shared, rank = nearest.ranked()
    return pd.DataFrame(
        {
            "row": names[query],
            "rank": rank + 1,
            "neighbour": neighbour,
            "proximity": shared / len(trees),
        }
    )


def membership(trees: PackedTrees, matrix: Matrix, threads: int) -> Any:
    """A sparse table of rows by the forest's nodes, with a 1 for each leaf that the row reaches."""
    leaves = trees.leaves(matrix, threads)
    index = np.int32 if max(leaves.size, len(trees.nodes)) < 2**31 else np.int64
    nodes = np.add(leaves.T, trees.node_start[:-1].astype(index), order="C").ravel()
    starts = np.arange(0, len(nodes) + 1, len(trees), dtype=index)
    return csr_array(
        (np.ones(len(nodes), np.int32), nodes, starts), (len(matrix), len(trees.nodes))
    )


def row_blocks(trees: PackedTrees, rows: int, most: float = np.inf) -> list[slice]:
    """Runs of at `most` so many rows, whose leaves in all the trees take little memory."""
    return slices(rows, max(1, int(min(most, _BLOCK_LEAVES / len(trees)))))


class _Nearest:
    """The `k` best neighbours of each query so far. Rows must be added in their order."""

    def __init__(self, selves: NDArray[np.intp], k: int) -> None:
        self.selves, self.k = selves, k
        self.to_beat = np.zeros(len(selves), np.int32)
        self.found = [np.empty((3, 0), np.int64)]
        self.unranked = 0

    def add(self, rows: slice, shared_leaves: Any) -> None:
        """Take in a sparse table of those `rows` by queries, which counts their shared leaves."""
        query, shared = shared_leaves.col, shared_leaves.data
        neighbour = shared_leaves.row + rows.start
        better = np.flatnonzero(shared > self.to_beat[query])
        better = better[neighbour[better] != self.selves[query[better]]]
        self.found.append(np.stack([query[better], neighbour[better], shared[better]]))
        self.unranked += len(better)
        if self.unranked > self.found[0].shape[1]:  # So that sorting stays linear in the pairs.
            queries, _, counts, rank = self.ranked()
            self.to_beat[queries[rank == self.k - 1]] = counts[rank == self.k - 1]

    def ranked(self) -> tuple[NDArray[np.int64], ...]:
        """Drop all but the best, and give their queries, neighbours, shared leaves and ranks."""
        pairs = np.concatenate(self.found, axis=1)
        # Neighbours are already in order among equals, and the sort keeps that.
        pairs = pairs[:, np.argsort(pairs[0] * (limits.MAX_TREES + 1) - pairs[2], kind="stable")]
        rank = np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0])
        self.found, self.unranked = [pairs[:, rank < self.k]], 0
        return (*self.found[0], rank[rank < self.k])


def _positions(rows: Any, total: int) -> NDArray[np.intp]:
    given = np.atleast_1d(rows)
    if given.dtype == bool and len(given) == total:
        return np.flatnonzero(given)
    if given.size and given.dtype.kind not in "iu":
        raise InputTypeError(
            "rows must be positions in X, a mask with a value for each row of X, or a table of "
            f"rows such as X.iloc[[0]], but it starts with {given[:1].tolist()[0]!r}."
        )
    if (outside := given[(given < -total) | (given >= total)]).size:
        raise InputError(
            f"There is no row {outside[0]}: X has {total:,} rows. Rows are positions, counting "
            "from 0, and not labels of the index."
        )
    return given.astype(np.intp) % max(1, total)
