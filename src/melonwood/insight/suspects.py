"""Rows whose label disagrees with the rows that a forest finds alike."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._model.links import Numbers
from melonwood._progress import track
from melonwood._threads import slices
from melonwood.data.schema import Matrix
from melonwood.insight.inspected import InspectedModel, encode_truth
from melonwood.insight.proximity import membership

_BATCH_PAIRS = 1 << 21


def suspect_labels(forest: Any, X: Any, y: Any, *, rows: str = "auto") -> pd.DataFrame:
    """The rows that lie among another class than their own, the most suspect first.

    Each row is compared with the other rows in its leaves. A training row is judged only by the
    trees that did not see it, since the others have learnt its label, right or wrong.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns)
        The training rows in their order, or rows that the forest has never seen.
    y : array-like of shape (n_rows,)
        Their labels.
    rows : {"auto", "out_of_bag", "held_out"}, default="auto"
        Which of the two they are, as for `importance`.

    Returns
    -------
    DataFrame
        Indexed by `row`, a position in `X`. For classes: the `label`, the `suggested` class, which
        has the largest share of the row's neighbours, and the two shares, `label_share` and
        `suggested_share`. Rows whose own class has the largest share are left out. For numbers:
        the `label`, the neighbours' mean as `suggested`, and the `difference`.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> y[5] = "high"
    >>> int(mw.suspect_labels(model, X, y).index[0])
    5
    """
    inspected = InspectedModel(forest)
    matrix, classes = inspected.encode(X), inspected.classes
    truth, each = encode_truth(y, classes, len(matrix)), np.arange(len(matrix))
    out_of_bag = inspected.is_out_of_bag(matrix, rows)
    columns: dict[str, NDArray[Any]]
    if classes is None:
        means = _among_neighbours(inspected, matrix, truth[:, None], out_of_bag)[:, 0]
        columns = {"label": truth, "suggested": means, "difference": truth - means}
        doubt = abs(truth - means)
    else:
        labels = csr_array((np.ones(len(each)), (each, truth)), (len(each), len(classes)))
        # Rounded, so that equal shares are equal whatever the order of their sums.
        fractions = _among_neighbours(inspected, matrix, labels, out_of_bag).round(12).clip(0)
        own, most = fractions[each, truth], fractions.max(axis=1)
        columns = {"label": classes[truth], "suggested": classes[fractions.argmax(axis=1)]}
        columns |= {"label_share": own, "suggested_share": most}
        doubt = most - own
    order = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > 0)]
    return pd.DataFrame(columns).rename_axis("row").take(order)


def _among_neighbours(
    inspected: InspectedModel, matrix: Matrix, values: Any, out_of_bag: bool
) -> Numbers:
    """For each row, the mean over its leaves of the other rows' mean `values`. NaN if alone."""
    trees = inspected.forest.trees_
    sums, own_weight, votes = np.zeros(values.shape), np.zeros(len(matrix)), np.zeros(len(matrix))
    with track("Comparing rows", len(trees)) as advance:
        for batch in slices(len(trees), max(1, _BATCH_PAIRS // max(1, len(matrix)))):
            members = membership(trees[batch], matrix, inspected.threads)
            leaves = members.indices.reshape(len(matrix), batch.stop - batch.start)
            others = np.bincount(members.indices)[leaves] - 1
            counts = others > 0
            if out_of_bag and inspected.bags:
                counts &= inspected.bags.counts(batch).T == 0
            weights = counts / np.maximum(others, 1)
            by_leaf = members.T @ values
            members.data = weights.flatten()
            members.eliminate_zeros()
            sums += members @ by_leaf
            own_weight += weights.sum(axis=1)
            votes += counts.sum(axis=1)
            advance(leaves.shape[1])
    sums -= values * own_weight[:, None]
    return sums / np.where(votes, votes, np.nan)[:, None]
