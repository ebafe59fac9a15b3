"""Out-of-bag error against the number of trees."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._progress import track
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.schema import Matrix
from melonwood.data.targets import encode_weights
from melonwood.ensemble.bagging_base import Bagging
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.imbalance.rebalanced import Rebalanced
from melonwood.insight.inspected import InspectedModel, Numbers, encode_truth
from melonwood.insight.losses import losses_for

_POINTS = 25  # At each of an even and a logarithmic spacing
_WAVE_PAIRS = 1 << 22

# The number of members so far, the rows that have an answer from them, and those answers.
Stage = tuple[int, NDArray[np.bool_], Numbers]


def oob_curve(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
    """The out-of-bag error of the first few trees, and of ever more, up to all.

    Where it has flattened, more trees will not help.

    Parameters
    ----------
    forest : random forest or bagging
        Fitted with a bootstrap. It may be wrapped in `CostSensitive`.
    X, y : table and target
        The training rows, in their order.
    sample_weight : array, optional
        The weights given to `fit`, which the model does not keep.

    Returns
    -------
    DataFrame
        Indexed by `trees`, at up to 50 counts. `error` is the error rate or, for numbers, the mean
        squared error. Classes also have the `brier` score, and with costs the `cost` per row.
        These are over the rows that were out of bag so far, whose share is `coverage`.

    Raises
    ------
    ValueError
        If these are not the training rows.
    """
    inner = forest._fitted_inner() if isinstance(forest, CostSensitive) else forest
    costs = None if inner is forest else forest.costs_
    if isinstance(inner, Rebalanced):
        raise InputError(
            "Rebalanced trains on resampled rows, so it has no out-of-bag curve. To choose the "
            "number of trees, compare models that differ in it."
        )
    if isinstance(inner, Bagging):
        stages = _bagging_stages(inner, X)
    else:
        subject = InspectedModel.of(forest)
        inner, matrix = subject.forest, subject.encode(X)
        subject.is_out_of_bag(matrix, "out_of_bag")
        stages = _forest_stages(subject, matrix)
    classes, rows, members = getattr(inner, "classes_", None), len(X), inner.n_estimators
    truth, weights = encode_truth(y, classes, rows), encode_weights(sample_weight, rows)
    losses = losses_for(classes, costs)
    shown = {"error": "mse"} if classes is None else {m: m for m in ("error", "brier", "cost")}
    measures = {name: losses[metric] for name, metric in shown.items() if metric in losses}
    points = {}
    with track("Scoring out of bag", len(_counts(members))) as advance:
        for count, covered, answers in stages:
            known, counting = truth[covered], weights[covered]
            total = counting.sum() or np.nan
            means = [
                (loss.of(answers, known) * counting).sum() / total for loss in measures.values()
            ]
            points[count] = [*means, covered.mean()]
            advance(1)
    curve = pd.DataFrame.from_dict(points, "index", columns=[*measures, "coverage"])
    curve.attrs["measures"] = {name: loss.label for name, loss in measures.items()}
    return curve.rename_axis("trees")


def _counts(members: int) -> list[int]:
    spacings = [spaced(1, members, _POINTS) for spaced in (np.linspace, np.geomspace)]
    return np.unique(np.round(spacings).astype(int)).tolist()


def _forest_stages(subject: InspectedModel, matrix: Matrix) -> Iterator[Stage]:
    trees, bags, rows = subject.forest.trees_, subject.bags, len(matrix)
    totals, votes = np.zeros((rows, trees.outputs)), np.zeros(rows, np.int64)
    for first, last in pairwise([0, *_counts(len(trees))]):
        for part in slices(last - first, max(1, _WAVE_PAIRS // rows)):
            wave = slice(first + part.start, first + part.stop)
            seen = bags.counts(wave) > 0
            trees[wave].walk(matrix, subject.threads, skip=seen, totals=totals)
            votes += len(seen) - seen.sum(axis=0, dtype=np.int32)
        covered = votes > 0
        yield last, covered, subject.answers(totals[covered], votes[covered, None])


def _bagging_stages(bagging: Bagging, X: Any) -> Iterator[Stage]:
    """Bagging keeps no fingerprint, but only its training rows give its own results again."""
    table = bagging._prepare(X)
    if bagging.out_of_bag_ is None:
        raise InputError("There are no out-of-bag results: fit with oob_score=True.")
    bags, final = bagging.bags_, bagging.out_of_bag_.predictions
    refusal = ValueError(
        f"These rows are not out of bag: they must be the {bags.rows:,} training rows, unchanged "
        "and in the same order."
    )
    if len(table) != bags.rows:
        raise refusal

    def answer(number: int) -> tuple[NDArray[np.intp], Any]:
        unseen = np.flatnonzero(bags.counts(slice(number, number + 1))[0] == 0)
        member, columns = bagging.estimators_[number], bagging.estimators_features_[number]
        return unseen, bagging._answer_for(member, columns, table, unseen)

    totals, votes = np.zeros_like(final).reshape(bags.rows, -1), np.zeros((bags.rows, 1))
    for first, last in pairwise([0, *_counts(len(bags.seeds))]):
        for unseen, answers in thread_map(answer, range(first, last), thread_count(bagging.n_jobs)):
            totals[unseen] += answers
            votes[unseen] += 1
        covered = votes[:, 0] > 0
        means = (totals[covered] / votes[covered]).reshape(-1, *final.shape[1:])
        yield last, covered, means
    if not np.allclose(means, final[covered], rtol=1e-6, atol=0):
        raise refusal
