"""Intervals and p-values, by the test that the design allows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import stats
from melonwood.evaluation.running.trials import Scores, Trial, score
from melonwood.evaluation.scoring.metrics import Metric, ranking
from melonwood.evaluation.setup.design import Design
from melonwood.evaluation.setup.task import Task
from melonwood.metrics import Ranking
from melonwood.stats.rows import compare_rankings
from melonwood.stats.significance import differences

PAIR_COLUMNS = ["a", "b", "difference", "low", "high", "pvalue"]

_CORRECTED, _FIVE_BY_TWO = "corrected paired t test", "5×2cv F test"
_MCNEMAR, _DELONG, _ROWS = "McNemar's exact test", "DeLong's test", "paired t test on the test rows"
_FEWEST_ROWS = 10
_WHY_UNTESTED = {
    "loo": "the training parts of leave-one-out are nearly all alike",
    "bootstrap": "bootstrap draws reuse the same rows",
    "oob": "out-of-bag rows share their trees",
    "time": "periods in time order are not independent",
}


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
    def test(self) -> str | None:
        """The name of the test that is valid here, if any is."""
        if self.scores.pooled or self.design.kind in _WHY_UNTESTED:
            return None
        if self.design.kind != "holdout":
            if self.task.rows < _FEWEST_ROWS:
                return None
            return _FIVE_BY_TWO if self.design.kind == "5x2" and self._df == 9 else _CORRECTED
        rows = self.design.splits[0].test
        if len(self.design.splits) > 1 or not self._units.any():
            return None
        independent = self._units.max() + 1 == len(rows)
        if self.metric.name in ("accuracy", "error") and independent and self.task.weights is None:
            return _MCNEMAR
        if self.metric.name == "auc" and independent and self.task.positive is not None:
            positives = np.count_nonzero(self.task.truth[rows] == self.task.positive_code)
            return _DELONG if 2 <= positives <= len(rows) - 2 else None
        return _ROWS if self.metric.per_row else None

    @property
    def why_untested(self) -> str:
        if self.design.kind in _WHY_UNTESTED:
            return _WHY_UNTESTED[self.design.kind]
        if self.design.kind != "holdout" and self.task.rows < _FEWEST_ROWS:
            return f"splits of only {self.task.rows} rows repeat each other"
        if self.scores.pooled:
            return "some test parts are too small or too one-sided to be scored alone"
        return "a single hold-out gives no measure of this score's chance variation"

    @property
    def scarcest(self) -> str:
        """What limits the test most, such as "3 folds" or "6 groups"."""
        if self.design.kind == "holdout" and self.task.groups is None:
            return f"{len(self.design.splits[0].test):,} test rows"
        splits, (count, units) = len(self.design.splits), self._fewest_units
        few_folds = 1 < splits < min(count, _FEWEST_ROWS)
        return f"{splits} folds" if few_folds else f"{count:,} {units}"

    def errors(self, name: str) -> float:
        """How far a model's score is from a perfect one, which is 1 or 0."""
        score = self.scores.means[name]
        # scikit-learn's scorers give a loss as a negative number.
        up_to_one = self.metric.name == "r2" or 0 <= score <= 1
        return 1 - score if self.metric.higher_is_better and up_to_one else abs(score)

    def interval(self, name: str) -> tuple[float, float]:
        """The interval of one model's score."""
        if self.test is None or math.isnan(self.scores.means[name]):
            return math.nan, math.nan
        if self.test == _DELONG:
            return self._rankings[name].auc_interval(max(0.5, 1 - self.alpha))
        if self.design.kind == "holdout":
            values = self._unit_scores(name)
            found = stats.paired_t_test(values, 0 * values, 0, self.alpha)
        else:
            values = np.array(self.scores.by_split[name])
            found = self._corrected(values, 0 * values, self.alpha)
        return max(found.low, self.metric.bounds[0]), min(found.high, self.metric.bounds[1])

    def pairs(self, names: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """Test these pairs, corrected together by Holm's method."""
        pairs, means = list(names), self.scores.means
        table = pd.DataFrame(pairs, columns=PAIR_COLUMNS[:2], dtype="str")
        table["difference"] = np.array([differences(means[a], means[b]) for a, b in pairs], float)
        if self.test is None or not pairs:
            return table.assign(low=math.nan, high=math.nan, pvalue=math.nan)
        raw = np.array([self._test(a, b, self.alpha).pvalue for a, b in pairs])
        corrected = stats.holm(raw)
        # Each interval is taken at the level that Holm's method applied to its pair, so that it
        # excludes zero just when the corrected p-value is significant.
        steps = raw.argsort().argsort().clip(max=np.count_nonzero(corrected < self.alpha))
        levels = self.alpha / (len(pairs) - steps)
        found = [self._test(a, b, level) for (a, b), level in zip(pairs, levels, strict=True)]
        return table.assign(
            low=[f.low for f in found], high=[f.high for f in found], pvalue=corrected
        )

    def _test(self, a: str, b: str, alpha: float) -> stats.Significance:
        first, second = (np.array(self.scores.by_split[name]) for name in (a, b))
        if self.test == _CORRECTED:
            return self._corrected(first, second, alpha)
        if self.test == _FIVE_BY_TWO:
            return stats.five_by_two_test(first.reshape(5, 2), second.reshape(5, 2), alpha=alpha)
        if self.test == _DELONG:
            return compare_rankings(self._rankings[a], self._rankings[b], alpha)
        if self.test == _ROWS:
            return stats.paired_t_test(self._unit_scores(a), self._unit_scores(b), 0, alpha)
        # McNemar's difference is in accuracy, which is that in error with the sides exchanged.
        sides = (a, b) if self.metric.higher_is_better else (b, a)
        first, second = (self.trials[name].tests[0].y_pred for name in sides)
        truth = self.task.truth[self.design.splits[0].test]
        return stats.mcnemar_test(truth, first, second, alpha=alpha)

    def _corrected(self, a: NDArray[Any], b: NDArray[Any], alpha: float) -> stats.Significance:
        return stats.paired_t_test(a, b, self.design.overlap, alpha, df=self._df)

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
        assert self.metric.per_row
        predictions, mean = self.trials[name].tests[0], self.scores.means[name]
        weights = self.task.weights_of(predictions.rows)
        weights = np.ones(len(predictions.rows)) if weights is None else weights
        pulls = np.bincount(
            self._units, weights * (self.metric.per_row(self.task, predictions) - mean)
        )
        return mean + pulls * len(pulls) / weights.sum()

    @cached_property
    def _rankings(self) -> dict[str, Ranking]:
        """Kept, since each holds the work that DeLong's test needs for every pair."""
        code = self.task.positive_code or 0
        ranked = {
            name: t.tests[0] for name, t in self.trials.items() if t.tests[0].y_score is not None
        }
        return {name: ranking(self.task, predictions, code) for name, predictions in ranked.items()}


Evidence = Experiment
