"""Which model wins a comparison, and which one to use."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.remedies import SMALL_GAIN

# Simplicity is worth this much, as a share of the leader's errors and of its lead on the baseline.
_AFFORDABLE_ERRORS, _AFFORDABLE_LEAD = 0.25, 0.5


class Lead(NamedTuple):
    """By how much one model is better than another."""

    size: float
    low: float
    high: float
    pvalue: float

    @property
    def most(self) -> float:
        """The top of the interval or, for a test that gives none, the lead itself."""
        return self.size if math.isnan(self.high) else self.high


@dataclass(frozen=True, eq=False)
class Choice:
    """What follows from the tests of the pairs."""

    experiment: Experiment
    ranked: list[str]  # The models that came through, best first.
    bar: str  # The best of the references.
    floor: str  # The best of those that repeat no cycle, such as the week.
    pairs: pd.DataFrame  # Among the models, and of each with the bar and the floor.
    complexity: dict[str, tuple[bool, bool]]
    failures: dict[str, str]

    @property
    def winner(self) -> str | None:
        best, *rest = self.ranked
        clear = rest and not self.failures and all(self._beats(best, other) for other in rest)
        return best if clear else None

    @cached_property
    def recommended(self) -> str | None:
        """The leader, or a simpler model that is shown to be about as good."""
        if self._leak_signs:
            return None
        if not self._useful:
            return self._best_bet
        close = (name for name in self._simpler if not self._may_be_far_worse(name))
        return next(close, self._leader)

    @property
    def leads(self) -> pd.DataFrame:
        """Each pair of models, the better first, and then each model against the bar."""
        pairs = [*itertools.combinations(self.ranked, 2), *((n, self.bar) for n in self.ranked)]
        rows = [(a, b, *self._leads[a, b]) for a, b in pairs]
        return pd.DataFrame(rows, columns=["a", "b", "lead", "low", "high", "pvalue"])

    @cached_property
    def _rival(self) -> str:
        """The model to weigh against the leader: the simplest that will do, or the closest."""
        best, *rest = self.ranked
        close = (name for name in rest if not self._beats(best, name))
        return next(n for n in [self.recommended, *self._simpler, *close, *rest] if n and n != best)

    @cached_property
    def _best_bet(self) -> str | None:
        """The best model, if it has clearly learnt and is mostly well ahead of a seasonal rule.

        Proof against such a rule takes many cycles, and forecasts are needed meanwhile.
        """
        best = self.ranked[0]
        far = self._leads[best, self.bar].size > SMALL_GAIN * self.experiment.errors(self.bar)
        return best if far and self._beats(best, self.floor) and self._led.mean() > 0.5 else None

    @property
    def _led(self) -> NDArray[np.bool_]:
        """For each split, whether the best model is ahead of the bar."""
        scores, lead = self.experiment.scores.by_split, self.experiment.metric.lead
        return np.array(list(map(lead, scores[self.ranked[0]], scores[self.bar]))) > 0

    @property
    def _leak_signs(self) -> list[str]:
        named = self.experiment.task.leaks.warning
        return ([named] if named else []) + self.experiment.design.warnings

    @property
    def _leader(self) -> str:
        """The best sound model. Failing that the best of all, as it then beats a useful one."""
        return (self._sound or self.ranked)[0]

    @cached_property
    def _simpler(self) -> list[str]:
        """The sound models that are simpler than the leader, the simplest first."""
        simpler = (n for n in self._sound if self.complexity[n] < self.complexity[self._leader])
        return sorted(simpler, key=self.complexity.__getitem__)

    @cached_property
    def _useful(self) -> list[str]:
        return [name for name in self.ranked if self._beats(name, self.bar)]

    @cached_property
    def _sound(self) -> list[str]:
        """The models that beat the baseline, and that no other beats."""
        beaten = {b for a, b in itertools.permutations(self.ranked, 2) if self._beats(a, b)}
        return [name for name in self._useful if name not in beaten]

    def _may_be_far_worse(self, name: str) -> bool:
        """Whether the interval leaves room for the leader to be far better than `name`."""
        best = self._leader
        lead, gain = self._leads[best, name], self._leads[best, self.bar].size
        affordable = min(_AFFORDABLE_ERRORS * self.experiment.errors(best), _AFFORDABLE_LEAD * gain)
        return bool(lead.size) and lead.most > affordable

    def _beats(self, a: str, b: str) -> bool:
        lead = self._leads[a, b]
        return lead.size > 0 and lead.pvalue < self.experiment.alpha

    @cached_property
    def _leads(self) -> dict[tuple[str, str], Lead]:
        leads = {}
        for a, b, difference, low, high, pvalue in self.pairs.itertuples(index=False):
            pair = (a, b) if self.experiment.metric.higher_is_better else (b, a)
            leads[pair] = Lead(difference, low, high, pvalue)
            leads[pair[::-1]] = Lead(-difference, -high, -low, pvalue)
        return leads
