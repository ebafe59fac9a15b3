"""Which model wins a comparison, and which one to use."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from melonwood.evaluation.conclusion.inference import Experiment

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
    pairs: pd.DataFrame  # Among the models, and of each with the bar.
    complexity: dict[str, tuple[bool, bool]]
    failures: dict[str, str]

    @property
    def winner(self) -> str | None:
        best, *rest = self.ranked
        clear = rest and not self.failures and all(self._beats(best, other) for other in rest)
        return best if clear else None

    @cached_property
    def recommended(self) -> str | None:
        """The simplest model that beats the baseline and that no other beats, if that is clear."""
        simplest = self._simplest
        return None if simplest is None or self._may_be_far_worse(simplest) else simplest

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
        return self._simplest if self._simplest in rest else next(close, rest[0])

    @cached_property
    def _simplest(self) -> str | None:
        """The simplest of the sound models, unless several are all as simple."""
        if self._sound[1:] and len({self.complexity[name] for name in self._sound}) == 1:
            return None
        return min(self._sound, key=self.complexity.__getitem__, default=None)

    @cached_property
    def _useful(self) -> list[str]:
        return [name for name in self.ranked if self._beats(name, self.bar)]

    @cached_property
    def _sound(self) -> list[str]:
        """The models that beat the baseline, and that no other beats."""
        return [
            b for b in self._useful if not any(self._beats(a, b) for a in self.ranked if a != b)
        ]

    def _may_be_far_worse(self, name: str) -> bool:
        """Whether the interval leaves room for the leader to be far better than `name`."""
        best = self.ranked[0]
        if name == best or not (lead := self._lead(best, name)).size:
            return False
        errors, gain = self.experiment.errors(best), self._lead(best, self.bar).size
        return lead.most > min(_AFFORDABLE_ERRORS * errors, _AFFORDABLE_LEAD * gain)

    def _beats(self, a: str, b: str) -> bool:
        lead = self._lead(a, b)
        return lead.size > 0 and lead.pvalue < self.experiment.alpha

    def _lead(self, a: str, b: str) -> Lead:
        return self._leads[a, b]

    @cached_property
    def _leads(self) -> dict[tuple[str, str], Lead]:
        leads = {}
        for a, b, gap, low, high, pvalue in self.pairs.itertuples(index=False):
            above, below = (
                ((a, b), (b, a)) if self.experiment.metric.higher_is_better else ((b, a), (a, b))
            )
            leads[above], leads[below] = (
                Lead(gap, low, high, pvalue),
                Lead(-gap, -high, -low, pvalue),
            )
        return leads
