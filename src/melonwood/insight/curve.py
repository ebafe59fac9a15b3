"""Out-of-bag error against the number of trees."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._model.links import Numbers
from melonwood._progress import track
from melonwood._threads import slices, thread_map
from melonwood.data.targets import encode_weights
from melonwood.ensemble.forest.base import Forest
from melonwood.insight.inspected import InspectedModel, encode_truth

_POINTS = 25  # At each of an even and a logarithmic spacing
_BATCH_PAIRS = 1 << 22


def oob_curve(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
    """The out-of-bag error of the first few trees, and of ever more, up to all.

    Where it has flattened, more trees will not help.

    Parameters
    ----------
    forest : random forest or bagging
        Fitted with a bootstrap. It may be wrapped in `CostSensitive`.
    X : array or table of shape (n_rows, n_columns)
        The training rows, in their order.
    y : array-like of shape (n_rows,)
        Their true values.
    sample_weight : array-like of shape (n_rows,), default=None
        The weights given to `fit`, which the model does not keep.

    Returns
    -------
    DataFrame
        Indexed by `trees`, at up to 50 counts. `error` is the error rate or, for numbers, the mean
        squared error. Classes also have the `brier` score, and with costs the `cost` per row.
        These are over the rows that were out of bag so far, whose share is `coverage`.

    Raises
    ------
    InputError
        If these are not the training rows.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> curve = mw.oob_curve(model, X, y)
    >>> curve.columns.tolist(), int(curve.index[-1])
    (['error', 'brier', 'coverage'], 20)
    """
    inspected = InspectedModel(forest)
    matrix, classes = inspected.encode(X), inspected.classes
    inspected.is_out_of_bag(matrix, "out_of_bag")
    assert inspected.bags
    rows, members, metrics = len(matrix), len(inspected.bags.seeds), inspected.metrics
    truth, weights = encode_truth(y, classes, rows), encode_weights(sample_weight, rows)
    shown = {"error": "mse"} if classes is None else {m: m for m in ("error", "brier", "cost")}
    measures = {name: metrics[metric] for name, metric in shown.items() if metric in metrics}
    spacings = [spaced(1, members, _POINTS) for spaced in (np.linspace, np.geomspace)]
    totals, votes = np.zeros((rows, forest.raw_score(matrix[:1]).shape[1])), np.zeros(rows)
    points = {}
    with track("Scoring out of bag", members) as advance:
        for first, last in pairwise([0, *np.unique(np.round(spacings).astype(int)).tolist()]):
            for part in slices(last - first, max(1, _BATCH_PAIRS // rows)):
                batch = slice(first + part.start, first + part.stop)
                in_bag = inspected.bags.counts(batch) > 0
                _add_scores(inspected, batch, matrix, in_bag, totals)
                votes += len(in_bag) - in_bag.sum(axis=0, dtype=np.int32)
            covered = votes > 0
            predictions = forest.link.apply(totals[covered] / votes[covered, None])
            known, counting = truth[covered], weights[covered]
            sums = [inspected.losses(m, predictions, known) @ counting for m in measures.values()]
            points[last] = [*np.divide(sums, counting.sum() or np.nan), covered.mean()]
            advance(last - first)
    curve = pd.DataFrame.from_dict(points, "index", columns=[*measures, "coverage"])
    curve.attrs["measures"] = {name: metric.label for name, metric in measures.items()}
    return curve.rename_axis("trees")


def _add_scores(
    inspected: InspectedModel, batch: slice, matrix: Any, in_bag: NDArray[np.bool_], totals: Numbers
) -> None:
    """Add the scores of a batch of members to the `totals` of the rows that they did not see."""
    if isinstance(learner := inspected.learner, Forest):
        learner.trees_[batch].walk(matrix, inspected.threads, skip=in_bag, totals=totals)
        return

    def score(member: int) -> Numbers:
        return learner.member_score(batch.start + member, matrix, np.flatnonzero(~in_bag[member]))

    for member, scores in enumerate(thread_map(score, range(len(in_bag)), inspected.threads)):
        totals[~in_bag[member]] += scores
