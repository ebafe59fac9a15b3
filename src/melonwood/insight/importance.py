"""Which columns a model relies on."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from melonwood._errors import InputError, check_choice, check_random_state
from melonwood._model.links import Numbers
from melonwood._model.parameters import Count, check
from melonwood.boosting.base import Boosting
from melonwood.data.targets import encode_groups, encode_weights
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest.base import Forest
from melonwood.insight.inspected import InspectedModel, encode_truth
from melonwood.insight.permutation import Shuffling

_BITS = np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)


def importance(
    forest: Any,
    X: Any = None,
    y: Any = None,
    method: Literal["permutation", "gain", "impurity", "splits"] = "permutation",
    *,
    rows: Literal["auto", "out_of_bag", "held_out"] = "auto",
    metric: str | None = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """How much each column matters to a model, the most important first.

    Parameters
    ----------
    forest : classifier or regressor
        Any of melonwood's, fitted, and alone or inside `CostSensitive` or `Rebalanced`. Its
        `n_jobs` is used.
    X : array or table of shape (n_rows, n_columns), default=None
        Rows that the model has never seen or, for a forest or bagging, the training rows in their
        order. Only "permutation" needs them.
    y : array-like of shape (n_rows,), default=None
        Their true values.
    method : {"permutation", "gain", "impurity", "splits"}, default="permutation"
        "permutation": how much the loss rises when the column is shuffled. "gain": the column's
        share of the gain on out-of-bag rows, a forest's `feature_importances_`. "impurity": its
        share of the gain on training rows. "splits": how many splits test it. The last two favour
        columns with many values, even pure noise.
    rows : {"auto", "out_of_bag", "held_out"}, default="auto"
        With "auto", the training rows are judged by the trees that did not see them, and other
        rows by all trees. Training rows that were shuffled, sampled or mixed with others are
        neither, and are refused. "out_of_bag" refuses all but the training rows. "held_out" takes
        your word that the rows are new.
    metric : {"brier", "error", "cost", "mse", "mae"}, default=None
        The loss. By default the cost for a model with costs, else the Brier score or the mean
        squared error. Any metric of `compare` that is a mean over rows will do.
    n_repeats : int, default=5
        How often each column is shuffled.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. A model does not keep its weights, so pass them again.
    groups : array-like of shape (n_rows,), default=None
        Rows that are not independent, for the standard error. Out of bag, the groups given to
        `fit` are the default.
    random_state : int, RandomState or None, default=0
        The seed of the shuffles.

    Returns
    -------
    DataFrame
        Indexed by column: `importance`, and `stderr`, its standard error over the rows, which only
        "permutation" has. `attrs` holds the `method`, the `measure` in words and, for
        "permutation", whether the `rows` were "out_of_bag" or "held_out".

    Raises
    ------
    InputError
        If the rows are neither out of bag nor held out.

    References
    ----------
    L. Breiman, "Random forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> table = mw.importance(model, X, y)
    >>> table.index.tolist(), table.attrs["rows"]
    (['x0', 'x1'], 'out_of_bag')
    """
    check_choice("method", method, ["permutation", "gain", "impurity", "splits"])
    inspected = InspectedModel(forest)
    if method != "permutation":
        measure, values = _stored(inspected.learner, method)
        return _table(inspected, values, np.nan, method=method, measure=measure)
    if X is None or y is None:
        raise InputError(
            "Permutation importance needs X and y: the training rows, or held-out ones. "
            'Without rows, use method="gain" or "impurity".'
        )
    check("n_repeats", n_repeats, Count)
    check_choice("metric", metric, [None, *inspected.metrics])
    chosen, matrix = inspected.metrics[metric or next(iter(inspected.metrics))], inspected.encode(X)
    truth = encode_truth(y, inspected.classes, len(matrix))
    weights = encode_weights(sample_weight, len(matrix))
    units: NDArray[Any] | None = None if groups is None else encode_groups(groups, len(matrix))
    in_bag, counts = None, weights > 0
    if (out_of_bag := inspected.is_out_of_bag(matrix, rows)) and (bags := inspected.bags):
        in_bag = _in_bag_bits(bags)
        counts &= np.bitwise_count(in_bag).sum(axis=1) < len(bags.seeds)
        if units is None and bags.unit is not None:  # Rows of weight 0 have none, so get their own.
            units = np.where(bags.unit < 0, bags.units + (bags.unit < 0).cumsum(), bags.unit)
    if counts.sum() < 2:
        raise InputError(
            f"Shuffling needs 2 rows or more, but {counts.sum()} can be used. Pass more rows"
            + (", or grow more trees." if out_of_bag else ".")
        )
    shuffling = Shuffling(inspected, matrix, truth, partial(inspected.losses, chosen), in_bag)
    rises = shuffling.rises(np.flatnonzero(counts), n_repeats, check_random_state(random_state))
    where = "out_of_bag" if out_of_bag else "held_out"
    mean, stderr = _mean_and_stderr(rises, weights * counts, units)
    measure = f"{'fall' if chosen.higher_is_better else 'rise'} in {chosen.label}"
    return _table(inspected, mean, stderr, method=method, measure=measure, rows=where)


def _stored(learner: Any, method: str) -> tuple[str, NDArray[Any]]:
    """The measures that need no rows, with their names."""
    is_forest, schema = isinstance(learner, Forest), learner.schema_
    columns = len(schema.features)
    if method == "gain":
        if not is_forest or learner.out_of_bag_ is None:
            raise InputError('method="gain" needs a forest with a bootstrap and oob_score=True.')
        return "share of the gain out of bag", learner.feature_importances_
    if not hasattr(learner, "as_trees"):
        raise InputError(f'method="{method}" needs a model made of trees. Pass held-out rows.')
    if method == "splits":
        if is_forest:  # Quicker than unpacking its trees, which format 1 does not allow
            tested = np.bincount(learner.trees_.nodes["slot"] >> 1, minlength=columns + 1)[1:]
        else:
            splits = np.concatenate([tree.column[tree.splits] for tree in learner.as_trees()])
            tested = np.bincount(splits, minlength=columns)
        return "number of splits", schema.by_column(tested)
    measure, gains = "share of the gain on training rows", np.zeros(columns)
    if hasattr(learner, "impurity_importances_"):
        return measure, learner.impurity_importances_
    if isinstance(learner, Boosting):
        return measure, learner.feature_importances_
    for tree in learner.as_trees():
        falls = tree.falls
        gains += np.bincount(tree.column[tree.splits], falls / (falls.sum() or 1), columns)
    if np.isnan(gains).any():
        raise InputError('These trees do not keep their impurities. Use method="splits".')
    return measure, schema.by_column(gains) / (gains.sum() or 1)


def _in_bag_bits(bags: Bags) -> NDArray[np.uint8]:
    """Training rows by trees, eight to a byte: whether the tree saw the row."""
    packed = np.empty((-(-len(bags.seeds) // 8), bags.rows), np.uint8)
    for byte, bits in enumerate(packed):
        in_bag = bags.counts(slice(8 * byte, 8 * byte + 8)) > 0
        bits[:] = np.einsum("t,tr->r", _BITS[: len(in_bag)], in_bag.view(np.uint8))
    return packed.T


def _mean_and_stderr(
    rises: Any, weights: Numbers, units: NDArray[Any] | None
) -> tuple[Numbers, Numbers]:
    """Each column's weighted mean. Rows of one unit count as one observation. Uses up `rises`."""
    fractions = weights / weights.max()
    fractions /= fractions.sum()
    rows = np.arange(len(fractions))
    count = (
        int(np.count_nonzero(fractions)) if units is None else len(np.unique(units[fractions > 0]))
    )
    correction = count / (count - 1) if count > 1 else np.nan
    if issparse(rises):  # Taking the mean off each would fill it, so the square is multiplied out.
        by_unit = csr_array((fractions, (rows if units is None else units, rows)))
        mean, sums, sizes = fractions @ rises, by_unit @ rises, by_unit.sum(axis=1)
        squares = (sums * sums).sum(axis=0) - mean * (2 * (sizes @ sums) - mean * (sizes @ sizes))
        return mean, np.sqrt(np.maximum(squares, 0) * correction)
    mean = np.einsum("r,rc->c", fractions, rises)
    rises -= mean
    rises *= fractions[:, None]
    if units is not None:
        rises = csr_array((np.ones(len(units)), (units, rows))) @ rises
    return mean, np.sqrt(np.einsum("rc,rc->c", rises, rises) * correction)


def _table(
    inspected: InspectedModel, values: NDArray[Any], stderr: Any, **attrs: str
) -> pd.DataFrame:
    index = pd.Index(inspected.model.schema_.names, name="column")
    table = pd.DataFrame({"importance": values, "stderr": stderr}, index)
    table = table.sort_values("importance", ascending=False, kind="stable")
    table.attrs.update(attrs)
    return table
