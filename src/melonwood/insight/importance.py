"""Which columns a forest relies on."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from melonwood._errors import InputError, check_random_state, check_scalar
from melonwood._model.estimator import check_choice
from melonwood.data.targets import encode_groups, encode_weights
from melonwood.ensemble.forest_base import Forest
from melonwood.insight.inspected import InspectedModel, Numbers, encode_truth
from melonwood.insight.losses import losses_for
from melonwood.insight.permutation import Shuffling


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
    """How much each column matters to a forest, the most important first.

    Parameters
    ----------
    forest : RandomForestClassifier or RandomForestRegressor
        Fitted. It may be wrapped in `CostSensitive` or `Rebalanced`. Its `n_jobs` is used.
    X, y : table and target
        The training rows in their order, or rows that the forest has never seen. Only
        "permutation" needs them.
    method : {"permutation", "gain", "impurity", "splits"}
        "permutation": how much the loss rises when the column is shuffled. "gain": the column's
        share of the gain on out-of-bag rows, which is `feature_importances_`. "impurity": its
        share of the gain within the bags. "splits": how many splits test it. The last two favour
        columns with many values, even pure noise.
    rows : {"auto", "out_of_bag", "held_out"}
        With "auto", the training rows are judged by the trees that did not see them, and other
        rows by all trees. Training rows that were shuffled, sampled or mixed with others are
        neither, and are refused. "out_of_bag" refuses all but the training rows. "held_out" takes
        your word that the rows are new.
    metric : {"brier", "error", "cost", "mse", "mae"}, optional
        The loss. By default the cost for a `CostSensitive` model, else the Brier score or the mean
        squared error. "accuracy" is the same as "error".
    n_repeats : int
        How often each column is shuffled.
    sample_weight : array, optional
        How much each row counts. A forest does not keep its weights, so pass them again.
    groups : array, optional
        Rows that are not independent, for the standard error. Out of bag, the groups given to
        `fit` are the default.
    random_state : int, RandomState or None
        The seed of the shuffles.

    Returns
    -------
    DataFrame
        Indexed by column: `importance`, and `stderr`, its standard error over the rows, which only
        "permutation" has. `attrs` holds the `method`, the `measure` in words and, for
        "permutation", whether the `rows` were "out_of_bag" or "held_out".

    Raises
    ------
    ValueError
        If the rows are neither out of bag nor held out.
    """
    check_choice("method", method, ["permutation", "gain", "impurity", "splits"])
    subject = InspectedModel.of(forest)
    if method != "permutation":
        measure, values = _stored(subject.forest, method)
        return _table(subject, values, np.nan, method=method, measure=measure)
    if X is None or y is None:
        raise InputError(
            "Permutation importance needs X and y: the training rows, or held-out ones. "
            'Without rows, use method="gain".'
        )
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    losses = losses_for(subject.classes, subject.costs)
    check_choice("metric", metric, [None, *losses])
    loss, matrix = losses[metric or next(iter(losses))], subject.encode(X)
    truth = encode_truth(y, subject.classes, len(matrix))
    weights = encode_weights(sample_weight, len(matrix))
    units: NDArray[Any] | None = None if groups is None else encode_groups(groups, len(matrix))
    bags, counts = None, weights > 0
    if out_of_bag := subject.is_out_of_bag(matrix, rows):
        bags, plan = subject.packed_bags(), subject.bags
        counts &= np.bitwise_count(bags).sum(axis=1) < len(plan.seeds)
        if units is None and plan.unit is not None:  # Rows of weight 0 have none, so get their own.
            units = np.where(plan.unit < 0, plan.units + (plan.unit < 0).cumsum(), plan.unit)
    if counts.sum() < 2:
        raise InputError(
            f"Shuffling needs 2 rows or more, but {counts.sum()} can be used. Pass more rows"
            + (", or grow more trees." if out_of_bag else ".")
        )
    shuffling = Shuffling(subject, matrix, truth, loss, bags)
    rises = shuffling.rises(np.flatnonzero(counts), n_repeats, check_random_state(random_state))
    where = "out_of_bag" if out_of_bag else "held_out"
    mean, stderr = _mean_and_stderr(rises, weights * counts, units)
    return _table(subject, mean, stderr, method=method, measure=f"rise in {loss.label}", rows=where)


def _stored(forest: Forest, method: str) -> tuple[str, NDArray[Any]]:
    """The measures that need no rows, with their names."""
    if method == "splits":
        tested = forest.trees_.nodes["slot"] >> 1  # Leaves have 0.
        return "number of splits", np.bincount(tested, minlength=forest.n_features_in_ + 1)[1:]
    if method == "impurity":
        return "share of the gain within the bags", forest.impurity_importances_
    if forest.out_of_bag_ is None:
        raise InputError(
            'method="gain" needs the out-of-bag pass. Fit with a bootstrap and oob_score=True.'
        )
    return "share of the gain out of bag", forest.feature_importances_


def _mean_and_stderr(
    rises: Numbers, weights: Numbers, units: NDArray[Any] | None
) -> tuple[Numbers, Numbers]:
    """Each column's weighted mean. Rows of one unit count as one observation. Uses up `rises`."""
    shares = weights / weights.max()
    shares /= shares.sum()
    mean = np.einsum("r,rc->c", shares, rises)
    rises -= mean
    rises *= shares[:, None]
    count = int(np.count_nonzero(shares))
    if units is not None:
        rises = csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ rises
        count = len(np.unique(units[shares > 0]))
    correction = count / (count - 1) if count > 1 else np.nan
    return mean, np.sqrt(np.einsum("rc,rc->c", rises, rises) * correction)


def _table(
    subject: InspectedModel, values: NDArray[Any], stderr: Any, **attrs: str
) -> pd.DataFrame:
    index = pd.Index(subject.forest.schema_.names, name="column")
    table = pd.DataFrame({"importance": values, "stderr": stderr}, index)
    table = table.sort_values("importance", ascending=False, kind="stable")
    table.attrs.update(attrs)
    return table
