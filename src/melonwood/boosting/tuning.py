"""Choosing each booster's number of rounds, and its share of the blend, on the inner folds."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._progress import Advance, track
from melonwood._threads import thread_map
from melonwood.boosting.booster import Booster
from melonwood.boosting.folds import Fold
from melonwood.boosting.recipe import Recipe
from melonwood.boosting.training import TrainingRows

_MOST_ROUNDS = 2_500
_STEP_SHARE = 0.15  # The held-out loss is measured after each such share of the rounds so far.
_PATIENCE_SHARE, _PATIENCE_ROUNDS = 0.3, 12
# More rounds must lower the loss by this share of what is left of it or, if that is less, of what
# has been gained. The floor is a share of the gain, for a loss that falls toward 0 for ever.
_LEAST_GAIN, _FLOOR = 1e-3, 2e-5
# More rows bear more rounds, and so does the mean of several boosters: by these powers of each.
_ROWS_POWER, _AVERAGING_POWER = 0.5, 0.25
# A very short booster has little noise to average away, and a very long one costs too much.
_ROUNDS_PER_REPEAT, _MOST_REPEATED_ROUNDS = 12, 800
# Rounds times the learning rate, after which under 1% of a plain signal is left to learn.
_FULL_STEPS = 5
_STANDARD_ERRORS = 2  # By which the latest rows must gain from more rounds.
_PARTS = 4  # Blends are tried in steps of a quarter.
_LEAST_SHARE = 0.1  # A booster with less is not worth its trees.


@dataclass(frozen=True)
class Member:
    """One of the boosters whose scores are added up."""

    recipe: Recipe
    rounds: int
    share: float = 1.0


class Choice(NamedTuple):
    """A number of rounds, and a booster's scores for the held-out rows after them."""

    rounds: int
    scores: NDArray[np.float32]


class HeldOut(NamedTuple):
    """The blend's scores for the rows that the folds held out."""

    rows: NDArray[np.intp]
    scores: NDArray[np.float32]  # Outputs by those rows


def tune(
    data: TrainingRows, recipes: Sequence[Recipe], folds: Sequence[Fold], seed: int, threads: int
) -> tuple[list[Member], HeldOut]:
    """The members to fit on all the rows.

    Forward folds are blind to what starts in the last rows, so shuffled folds of those may ask for
    more rounds. They would follow a random walk for ever, so they get no more than a plain signal
    needs.
    """
    inner, latest = InnerFits(data, folds, threads), folds[0].shuffled
    recent = functools.cache(lambda: InnerFits(data, latest, threads))

    def choose(recipe: Recipe, seed: int, advance: Advance) -> Choice:
        search = (recipe, seed, advance)
        chosen = inner.best_round(*search)
        most = math.ceil(min(_FULL_STEPS / recipe.learning_rate, _MOST_ROUNDS))
        if not latest or chosen.rounds >= most:
            return chosen
        more = recent().best_round(*search, chosen.rounds, most)
        same = recent().best_round(*search, chosen.rounds, chosen.rounds)
        if not recent().clearly_prefer(more.scores, same.scores):
            return chosen
        return inner.best_round(*search, more.rounds, more.rounds)

    with track("Choosing the number of trees", None) as advance:
        rounds, scores = zip(
            *(choose(recipe, seed + i, advance) for i, recipe in enumerate(recipes)),
            strict=True,
        )
    shares = inner.shares(np.array(scores))
    growth = (data.features.rows / np.mean([len(fold.train) for fold in folds])) ** _ROWS_POWER
    members = []
    for recipe, count, share in zip(recipes, rounds, shares, strict=True):
        affordable = 1 + min(count // _ROUNDS_PER_REPEAT, _MOST_REPEATED_ROUNDS // count)
        repeats = min(recipe.repeats, affordable) if share else 0
        final = round(count * growth * repeats**_AVERAGING_POWER)
        members += [Member(recipe, final, float(share / repeats)) for _ in range(repeats)]
    return members, HeldOut(inner.rows, _blend(shares, np.array(scores)))


class InnerFits:
    """The folds' tables, on which boosters advance side by side."""

    def __init__(self, data: TrainingRows, folds: Sequence[Fold], threads: int) -> None:
        self._data, self._folds = data, folds
        self._threads, self._threads_each = min(threads, len(folds)), max(1, threads // len(folds))
        self.rows = np.concatenate([fold.test for fold in folds])
        self.weights, self._target = data.weights[self.rows], data.target.values[self.rows]
        self._fold_weights = np.zeros((len(folds), len(data.weights)), np.float32)
        for weights, fold in zip(self._fold_weights, folds, strict=True):
            weights[fold.train] = data.weights[fold.train]
        self._tables = [data.binned(weights, threads).table for weights in self._fold_weights]

    def losses(self, scores: NDArray[np.float32]) -> NDArray[np.floating]:
        return self._data.loss.of_rows(self._target, scores)

    def clearly_prefer(self, scores: NDArray[np.float32], others: NDArray[np.float32]) -> bool:
        """Whether the held-out rows lose less by `scores` than by `others`, beyond chance."""
        gains = (self.losses(others) - self.losses(scores)).astype(np.float64) * self.weights
        return bool(gains.sum() > _STANDARD_ERRORS * gains.std() * math.sqrt(len(gains)))

    def best_round(
        self, recipe: Recipe, seed: int, advance: Advance, fewest: int = 1, most: int = _MOST_ROUNDS
    ) -> Choice:
        """The number of rounds with the least held-out loss, from `fewest` to about `most`."""
        boosters = [
            Booster(
                self._data, table, weights, recipe, seed * len(self._folds) + i, self._threads_each
            )
            for i, (table, weights) in enumerate(zip(self._tables, self._fold_weights, strict=True))
        ]

        def measure(rounds: int) -> tuple[float, NDArray[np.float32]]:
            def reach(position: int) -> NDArray[np.float32]:
                booster = boosters[position]
                for _ in booster.run(rounds - booster.rounds):
                    pass
                return booster.scores(self._folds[position].test)

            scores = np.hstack(thread_map(reach, range(len(boosters)), self._threads))
            return float(np.average(self.losses(scores), weights=self.weights)), scores

        rounds = best = fewest
        least, best_scores = measure(rounds)
        first = least
        while rounds < min(most, best * (1 + _PATIENCE_SHARE) + _PATIENCE_ROUNDS):
            step = max(min(rounds, 8), int(rounds * _STEP_SHARE))
            rounds += step
            found, scores = measure(rounds)
            advance(step)
            gained = first - least
            if found < least - _LEAST_GAIN * min(least, gained) - _FLOOR * gained:
                least, best, best_scores = found, rounds, scores
        return Choice(best, best_scores)

    def shares(self, scores: NDArray[np.float32]) -> NDArray[np.float64]:
        """A share for each booster's scores.

        The blend with the least held-out loss is partly luck. So all blends are averaged, each
        weighted by exp(−z² / 2), z being the standard errors by which it trails the best.
        """
        parts = combinations_with_replacement(range(len(scores)), _PARTS)
        blends = np.array([np.bincount(some, minlength=len(scores)) for some in parts]) / _PARTS
        losses = np.array([self.losses(_blend(blend, scores)) for blend in blends], np.float64)
        losses *= self.weights
        excess = losses - losses[losses.sum(axis=1).argmin()]
        variances = np.maximum(excess.var(axis=1) * len(self.rows), np.finfo(np.float64).tiny)
        with np.errstate(over="ignore"):
            shares = np.exp(-(excess.sum(axis=1) ** 2) / variances / 2) @ blends
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        return shares / shares.sum()


def _blend(shares: NDArray[np.float64], scores: NDArray[np.float32]) -> NDArray[np.float32]:
    # Not a matrix product, whose bits may depend on the threads
    return (shares.astype(np.float32)[:, None, None] * scores).sum(axis=0)
