"""Rows laid out on a plane, so that those that a forest finds alike lie close."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, eigsh

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._progress import track
from melonwood.data.targets import as_cells
from melonwood.insight.inspected import InspectedModel
from melonwood.insight.proximity import membership, row_blocks

# The layout is learnt from a sample of rows with this many leaves. Others are placed among them.
_LANDMARK_LEAVES, _LEAST_LANDMARKS = 1 << 21, 2_000
# Every row gets this share of the mean number of links on top, or a few that are linked only to
# each other would take an axis for themselves.
_DAMPING = 0.1


def proximity_map(forest: Any, X: Any, y: Any = None) -> pd.DataFrame:
    """Two coordinates for each row, such that rows which share leaves lie close together.

    This is a spectral embedding of the shared leaves, and needs no matrix of all pairs. Two axes
    can part about three groups, so with many classes pass the rows of a few.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        Three rows or more.
    y : array-like of shape (n_rows,), default=None
        Only to colour the points in `plot.proximity_map`. It does not move them.

    Returns
    -------
    DataFrame
        Indexed by `row`, a position in `X`: `x` and `y`, which have no unit, and, if a target was
        given, `label`.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> mw.proximity_map(model, X).shape
    (40, 2)
    """
    inspected = InspectedModel(forest)
    matrix, trees = inspected.encode(X), inspected.forest.trees_
    if len(matrix) < 3:
        raise InputError(f"A map needs 3 rows or more, but X has {len(matrix)}.")
    labels = None if y is None else as_cells(y, len(matrix))
    most = max(_LEAST_LANDMARKS, _LANDMARK_LEAVES // len(trees))
    sample = np.sort(np.random.default_rng(0).permutation(len(matrix))[:most])
    places = np.empty((len(matrix), 2))
    with track("Mapping rows", None):
        landmarks = membership(trees, matrix[sample], inspected.threads)
        reached = np.flatnonzero(np.bincount(landmarks.indices))
        leaves = np.zeros((len(trees.nodes), 3))  # A leaf's place, and 1 if it has one
        leaves[reached, :2], leaves[reached, 2] = _place_leaves(landmarks[:, reached]), 1
        for part in row_blocks(trees, len(matrix)):
            sums = membership(trees, matrix[part], inspected.threads) @ leaves
            places[part] = sums[:, :2] / np.maximum(sums[:, 2:], 1)
    table = pd.DataFrame(places, columns=["x", "y"])
    if labels is not None:
        table["label"] = labels.array if inspected.classes is None else pd.Categorical(labels)
    return table.rename_axis("row")


def _place_leaves(members: Any) -> Numbers:
    """The mean place of each leaf's rows, in the layout that keeps linked rows closest.

    In each tree a row has one link, shared among the other rows in its leaf. Counting them in full,
    as classical scaling of proximities does, gives both axes to a few large leaves.
    """
    members, rows = members.astype(np.float64), members.shape[0]
    sizes = members.sum(axis=0)
    share = (sizes > 1) / np.maximum(sizes - 1, 1)
    to_itself, links = members @ share, members @ (sizes > 1)
    if not links.any():
        return np.zeros((len(sizes), 2))
    scale = np.sqrt(links + _DAMPING * links.mean())
    level = scale / np.sqrt((scale**2).sum())  # The layout with all rows in one place

    def diffuse(vector: Numbers) -> Numbers:
        vector = vector - level * (level * vector).sum()
        places = vector / scale
        moved = (members @ (share * (members.T @ places)) - to_itself * places) / scale
        # Adding `vector` lifts all eigenvalues above that of `level`, which stays at 0.
        return moved - level * (level * moved).sum() + vector

    operator = LinearOperator((rows, rows), diffuse, dtype=float)
    start = np.random.default_rng(0).normal(size=rows)
    axes = eigsh(operator, 2, which="LA", v0=start, tol=1e-4)[1][:, ::-1] / scale[:, None]
    # An axis has no sign or unit of its own: its longer arm ends at 1.
    axes /= axes[abs(axes).argmax(axis=0), [0, 1]]
    return (members.T @ axes) / sizes[:, None]
