"""Fitting the chosen boosters on all the rows, and joining their trees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.summary import rows_to_predict
from melonwood._progress import track
from melonwood._threads import thread_map
from melonwood.boosting.booster import Booster
from melonwood.boosting.packing import Batch, pack
from melonwood.boosting.training import TrainingRows
from melonwood.boosting.trees import BoostedTrees
from melonwood.boosting.tuning import Member
from melonwood.boosting.workspace import FEW_ROWS


class Fitted(NamedTuple):
    trees: BoostedTrees
    base_score: NDArray[np.float64]
    gains: NDArray[np.float64]  # By column
    scores: NDArray[np.float64]  # Of some of the rows, by outputs


def fit_members(data: TrainingRows, members: Sequence[Member], seed: int, threads: int) -> Fitted:
    """One additive ensemble: each member's share is multiplied into its leaves."""
    binned, loss, target = data.binned(data.weights, threads), data.loss, data.target
    apart = data.features.rows < FEW_ROWS and loss.outputs == 1
    at_once = min(threads, len(members)) if apart else 1
    rows = np.arange(data.features.rows)[rows_to_predict(data.features.rows)]
    scores = np.empty((len(members), loss.outputs, len(rows)), np.float32)

    def fit(position: int) -> list[Batch]:
        member, batches = members[position], []
        booster = Booster(
            data, binned.table, data.weights, member.recipe, seed + position, threads // at_once
        )
        factor = member.share * target.unit
        for trees in booster.run(member.rounds):
            batches.append(Batch.of(trees, data.features, factor, booster.weight_scale))
            batches[-1].gains[:] *= member.share
            if not booster.is_finite():
                raise InputError(
                    f"Boosting diverged at a learning_rate of {member.recipe.learning_rate}. "
                    "Use one of 1 or less."
                )
            advance(len(trees.sizes))
        scores[position] = member.share * booster.scores(rows)
        return batches

    with track("Growing trees", loss.outputs * sum(m.rounds for m in members)) as advance:
        batches = [b for some in thread_map(fit, range(len(members)), at_once) for b in some]
    gains = np.zeros(len(data.features.level_start) - 1)
    for batch in batches:
        np.add.at(gains, batch.columns, batch.gains)
    return Fitted(
        pack(batches, binned.level_keys, data.features.level_start),
        target.unscaled(loss.best_constant(target.values, data.weights)),
        gains,
        target.unscaled(scores.sum(axis=0).T),
    )
