"""Intervals and p-values, by the test that the design allows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import stats
from melonwood.evaluation.conclusion import budget
from melonwood.evaluation.conclusion.periods import block_scores, swell
from melonwood.evaluation.running.trials import Scores, Trial, score
from melonwood.evaluation.scoring.metrics import Metric, ranking
from melonwood.evaluation.setup.design import Design
from melonwood.evaluation.setup.task import Task
from melonwood.metrics import Ranking
from melonwood.stats.rows import compare_rankings
from melonwood.stats.significance import differences

_FEWEST_ROWS = 10
_COSINES = 10  # More would let a slow drift in the errors pass for a difference.
_LARGEST_EXPONENT = 700  # More would overflow.
_WHY_UNTESTED = {
    "loo": "the training parts of leave-one-out are nearly all alike",
    "bootstrap": "bootstrap draws reuse the same rows",
    "oob": "out-of-bag rows share their trees",
}


class Test(NamedTuple):
    """A significance test, by its name in a sentence."""

    name: str
    pair: Callable[[str, str, float], stats.Significance]  # Of two models, at a level.
    interval: Callable[[str], tuple[float, float]]  # Of one model's score.


@dataclass(frozen=True, eq=False)
class Experiment:
    """The scores of one comparison, and what may be inferred from them."""

    task: Task
    design: Design
    metric: Metric
    trials: dict[str, Trial]
    alpha: float

    @cached_property
    def scores(self) -> Scores:
        return score(self.trials, self.task, self.design, self.metric)

    @cached_property
    def method(self) -> Test | str:
        """The test that is valid here, or why none is. A new design gets its test in this place."""
        kind, metric = self.design.kind, self.metric
        if kind in _WHY_UNTESTED:
            return _WHY_UNTESTED[kind]
        if kind != "holdout" and self.task.rows < _FEWEST_ROWS:
            return f"splits of only {self.task.rows} rows repeat each other"
        if self.scores.pooled:
            return "some test parts are too small or too one-sided to be scored alone"
        if kind == "time":
            tested = np.concatenate([split.test for split in self.design.splits])
            if np.bincount(tested).max() > 1:
                return "the tested periods overlap"
            if len(next(iter(self._blocks.values()))) < 2:
                return "the tested rows cannot be scored at two or more times"
            return Test("Diebold-Mariano test", self._diebold_mariano, self._time_interval)
        if kind == "5x2" and self._df == 9:
            return Test("5×2cv F test", self._five_by_two, self._split_interval)
        if kind != "holdout":
            return Test("corrected paired t test", self._corrected_t, self._split_interval)
        if len(self.design.splits) == 1 and self._units.any():
            truth = self.task.truth[self.design.splits[0].test]
            independent = self._units.max() + 1 == len(truth)
            positives = np.count_nonzero(truth == self.task.positive_code)
            if metric.name in ("accuracy", "error") and independent and self.task.weights is None:
                return Test("McNemar's exact test", self._mcnemar, self._row_interval)
            if metric.name == "auc" and independent and 2 <= positives <= len(truth) - 2:
                return Test("DeLong's test", self._delong, self._auc_interval)
            if metric.name == "precision_at_k":
                return Test(budget.TEST, self._top_test, self._top_interval)
            if metric.of_rows:
                return Test("paired t test on the test rows", self._row_t, self._row_interval)
        return "a single hold-out gives no measure of this score's chance variation"

    @property
    def test(self) -> str | None:
        """The name of the test that is valid here, if any is."""
        return None if isinstance(self.method, str) else self.method.name

    @property
    def scarcest(self) -> str:
        """What limits the test most, such as "39 rows" or "6 groups"."""
        if (timeline := self.design.timeline) and len(timeline.times) <= self._fewest_units[0]:
            return f"{len(timeline.times):,} points in time"
        if self.design.kind == "holdout" and self.task.groups is None:
            return f"{len(self.design.splits[0].test):,} test rows"
        return "{:,} {}".format(*self._fewest_units)

    @property
    def few_folds(self) -> bool:
        """Whether more folds would make the test stronger."""
        most = 0 if self.design.timeline else min(self._fewest_units[0], _FEWEST_ROWS)
        return 1 < len(self.design.splits) < most

    def errors(self, name: str) -> float:
        """How far a model's score is from a perfect one, which is 1 or 0."""
        return abs(self._perfect(name) - self.scores.means[name])

    def interval(self, name: str) -> tuple[float, float]:
        """The interval of one model's score."""
        if isinstance(self.method, str) or math.isnan(self.scores.means[name]):
            return math.nan, math.nan
        low, high = self.method.interval(name)
        return max(low, self.metric.bounds[0]), min(high, self.metric.bounds[1])

    def pairs(self, names: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """Test these pairs, corrected together by Holm's method."""
        pairs, means = list(names), self.scores.means
        table = pd.DataFrame(pairs, columns=["a", "b"], dtype="str")
        table["difference"] = np.array([differences(means[a], means[b]) for a, b in pairs], float)
        if isinstance(self.method, str) or not pairs:
            return table.assign(low=math.nan, high=math.nan, pvalue=math.nan)
        raw = np.array([self.method.pair(a, b, self.alpha).pvalue for a, b in pairs])
        corrected = stats.holm(raw)
        # Each interval is taken at the level that Holm's method applied to its pair, so that it
        # excludes zero just when the corrected p-value is significant.
        steps = raw.argsort().argsort().clip(max=np.count_nonzero(corrected < self.alpha))
        levels = self.alpha / (len(pairs) - steps)
        found = [self.method.pair(a, b, level) for (a, b), level in zip(pairs, levels, strict=True)]
        lows, highs = [f.low for f in found], [f.high for f in found]
        return table.assign(low=lows, high=highs, pvalue=corrected)

    def _perfect(self, name: str) -> int:
        # scikit-learn's scorers give a loss as a negative number.
        up_to_one = self.metric.bounds[1] == 1 or 0 <= self.scores.means[name] <= 1
        return int(self.metric.higher_is_better and up_to_one)

    def _corrected_t(self, a: str, b: str, alpha: float) -> stats.Significance:
        first, second = self.scores.by_split[a], self.scores.by_split[b]
        found = stats.paired_t_test(first, second, self.design.overlap, alpha, df=self._df)
        return self._for_budget(found, a, b)

    def _five_by_two(self, a: str, b: str, alpha: float) -> stats.Significance:
        first, second = (np.reshape(self.scores.by_split[name], (5, 2)) for name in (a, b))
        return stats.five_by_two_test(first, second, alpha=alpha)

    def _diebold_mariano(self, a: str, b: str | None, alpha: float) -> stats.Significance:
        first = self._blocks[a]
        df = max(1, min(_COSINES, len(first) - 1, self._fewest_units[0] - 1))
        # The periods share training rows as folds do, so the variance grows as it does for them.
        inflation = 1 + len(self.design.splits) * self.design.overlap
        second = 0 * first if b is None else self._blocks[b]
        if b is not None and len(first) > _COSINES:
            first = first - swell(first, second, self._perfect(a))
        found = stats.diebold_mariano_test(first, second, alpha, df=df, inflation=inflation)
        return self._for_budget(found, a, b)

    def _for_budget(self, found: stats.Significance, *names: str | None) -> stats.Significance:
        tests = [self.trials[name].tests for name in names if name is not None]
        return budget.for_short_lists(found, self.task, self.metric, tests)

    def _row_t(self, a: str, b: str, alpha: float) -> stats.Significance:
        return stats.paired_t_test(self._unit_scores(a), self._unit_scores(b), 0, alpha)

    def _top_test(self, a: str, b: str | None, alpha: float) -> stats.Significance:
        other = None if b is None else self.trials[b].tests[0]
        return budget.influence_test(self.task, self._units, self.trials[a].tests[0], other, alpha)

    def _delong(self, a: str, b: str, alpha: float) -> stats.Significance:
        return compare_rankings(self._ranking(a), self._ranking(b), alpha)

    def _mcnemar(self, a: str, b: str, alpha: float) -> stats.Significance:
        # Its difference is in accuracy, which is that in error with the sides exchanged.
        sides = (a, b) if self.metric.higher_is_better else (b, a)
        first, second = (self.trials[name].tests[0].y_pred for name in sides)
        truth = self.task.truth[self.design.splits[0].test]
        return stats.mcnemar_test(truth, first, second, alpha=alpha)

    def _split_interval(self, name: str) -> tuple[float, float]:
        values = np.array(self.scores.by_split[name])
        found = stats.paired_t_test(
            values, 0 * values, self.design.overlap, self.alpha, df=self._df
        )
        found = self._for_budget(found, name)
        return found.low, found.high

    def _time_interval(self, name: str) -> tuple[float, float]:
        found, mean = self._diebold_mariano(name, None, self.alpha), self.scores.means[name]
        if not self.metric.higher_is_better and self.metric.bounds[0] == 0 < mean:
            # A loss is skewed, and on its own scale the interval would often reach a perfect 0.
            factor = math.exp(min((found.high - found.low) / (2 * mean), _LARGEST_EXPONENT))
            return mean / factor, mean * factor
        return found.low, found.high

    def _row_interval(self, name: str) -> tuple[float, float]:
        found = stats.t_test(self._unit_scores(name), 0, self.alpha)
        return found.low, found.high

    def _top_interval(self, name: str) -> tuple[float, float]:
        found = self._top_test(name, None, self.alpha)
        return found.low, found.high

    def _auc_interval(self, name: str) -> tuple[float, float]:
        return self._ranking(name).auc_interval(max(0.5, 1 - self.alpha))

    @cached_property
    def _blocks(self) -> dict[str, NDArray[np.float64]]:
        assert self.design.timeline
        return block_scores(self.trials, self.task, self.design.timeline, self.metric)

    @cached_property
    def _df(self) -> int:
        """Splits can be no more varied than the groups, or the rows of a rare class, allow."""
        return max(1, min(len(self.design.splits), self._fewest_units[0]) - 1)

    @cached_property
    def _fewest_units(self) -> tuple[int, str]:
        """How many rows or groups there are, or hold the rarer side, and words for them."""
        task, groups = self.task, self.design.groups
        units = np.arange(task.rows) if groups is None else groups
        words = "rows" if groups is None else "distinct rows"
        words = words if task.groups is None else "groups"
        sides = {words: np.ones(task.rows, bool)}
        if task.positive is not None:
            positive = task.truth == task.positive_code
            sides[f'{words} with "{task.positive}"'] = positive
            sides[f'{words} with a class other than "{task.positive}"'] = ~positive
        counts = {w: int(np.count_nonzero(np.bincount(units[side]))) for w, side in sides.items()}
        words = min(counts, key=counts.__getitem__)
        return counts[words], words

    @cached_property
    def _units(self) -> NDArray[np.intp]:
        """For each row of a single test part, its group or itself, numbered from 0."""
        rows, groups = self.design.splits[0].test, self.design.groups
        return pd.factorize(rows if groups is None else groups[rows])[0]

    def _unit_scores(self, name: str) -> NDArray[Any]:
        """An independent value for each unit, with the mean and the variance of the score."""
        predictions, mean = self.trials[name].tests[0], self.scores.means[name]
        weights = self.task.weights_of(predictions.rows)
        weights = np.ones(len(predictions.rows)) if weights is None else weights
        pulls = np.bincount(
            self._units, weights * (self.metric.per_row(self.task, predictions) - mean)
        )
        return mean + pulls * len(pulls) / weights.sum()

    @cached_property
    def _ranking(self) -> Callable[[str], Ranking]:
        """Kept, since each holds the work that DeLong's test needs for every pair."""
        task, trials = self.task, self.trials
        return cache(lambda name: ranking(task, trials[name].tests[0], task.positive_code or 0))
