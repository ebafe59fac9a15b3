"""What a comparison shows, in plain words."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from melonwood._wording import decimals_for, figure, listed
from melonwood.evaluation.inference import Evidence
from melonwood.evaluation.scoring import label_for
from melonwood.evaluation.trials import FLAG_ALL, FLAG_NONE
from melonwood.stats.significance import differences, p_text

_RULES = {FLAG_ALL: "flagging every row", FLAG_NONE: "flagging none"}
_MOST_IN_DETAIL = 3


class Lead(NamedTuple):
    """By how much one model is better than another."""

    size: float
    low: float
    high: float
    pvalue: float


@dataclass(frozen=True, eq=False)
class Verdict:
    """Reads the evidence. `str` gives the verdict."""

    evidence: Evidence
    ranked: list[str]  # The models that came through, best first.
    references: list[str]
    bar: str  # The best of the references.
    pairs: pd.DataFrame  # Among the models, and of each with the bar.
    complexity: dict[str, tuple[bool, bool]]
    failures: dict[str, str]
    fixed: list[str]  # The models whose decisions the costs do not set.
    cost_ranges: pd.DataFrame | None

    @property
    def threshold(self) -> float | None:
        costs = self.evidence.problem.costs
        applies = costs and costs.matrix is None and len(self.fixed) < len(self.ranked)
        return costs.threshold if costs and applies else None

    @property
    def failed(self) -> list[str]:
        return [f"{name} is not ranked, as it {why}." for name, why in self.failures.items()]

    @property
    def winner(self) -> str | None:
        best, *rest = self.ranked
        clear = rest and not self.failures and all(self._beats(best, other) for other in rest)
        return best if clear else None

    @cached_property
    def recommended(self) -> str | None:
        """The simplest model that beats the baseline and that no other beats, if that is clear."""
        sound = [name for name in self._contenders if self._beats(name, self.bar)]
        if len(sound) > 1 and len({self.complexity[name] for name in sound}) == 1:
            return None
        return min(sound, key=self.complexity.__getitem__, default=None)

    def __str__(self) -> str:
        findings = self._tested() if self.evidence.test else self._untested()
        warnings = [self.evidence.problem.leaks.warning, *self.evidence.design.warnings]
        sentences = [self._rule(), self._scores(), *self.failed, *findings, self._cost_range()]
        return " ".join(filter(None, sentences + [f"Warning: {w}" for w in warnings if w]))

    def _rule(self) -> str:
        problem = self.evidence.problem
        if self.threshold is not None:
            return (
                f'Flag a row as "{problem.positive}" when its probability is above '
                f"{self.threshold:.3g}."
            )
        if problem.costs and problem.costs.matrix is not None:
            return "Give each row the class of least expected cost."
        return ""

    def _scores(self) -> str:
        metric, means = self.evidence.metric, self.evidence.scores.means
        label = label_for(metric, self.evidence.problem)
        if metric.name not in ("cost", "accuracy", "error"):
            label += f" ({'higher' if metric.higher_is_better else 'lower'} is better)"
        # The baseline is then one of the two rules, and would only repeat it.
        rules = [name for name in self.references if name in _RULES]
        shown = dict.fromkeys([*self.ranked, self.bar, *rules])
        scores = [f"{_RULES.get(n, n)} {figure(means[n], self._decimals)}" for n in shown]
        return f"{label if metric.scorer else label[0].upper() + label[1:]}: {', '.join(scores)}."

    def _tested(self) -> list[str]:
        best, *rest = self.ranked
        beaten = [name for name in rest if self._beats(best, name)]
        close = [name for name in rest if name not in beaten]
        useful = [name for name in self.ranked if self._beats(name, self.bar)]
        among = [self._wins(best, beaten), self._draws(best, close)]
        if not useful:
            return [self._nothing_beats_the_bar(), *among, self._advice_against()]
        if rest and useful == self.ranked:
            bar = f"{'Both' if len(useful) == 2 else 'All of them'} beat {self._bar_name}."
        elif rest:
            verb = "are" if useful[1:] else "is"
            bar = f"Only {listed(useful)} {verb} shown to beat {self._bar_name}."
        else:
            return [f"{best} beats {self._bar_name} {self._margin(best, self.bar, first=True)}."]
        return [*among, bar, self._advice()]

    def _wins(self, best: str, beaten: list[str]) -> str:
        if not beaten:
            return ""
        if len(beaten) > _MOST_IN_DETAIL:
            margin = self._margin(best, beaten[0], first=True)
            return f"{best} beats {beaten[0]} {margin}, and also {listed(beaten[1:])}."
        wins = [f"{name} {self._margin(best, name, first=name == beaten[0])}" for name in beaten]
        return f"{best} beats {listed(wins)}."

    def _draws(self, best: str, close: list[str]) -> str:
        if not close:
            return ""
        if len(close) <= _MOST_IN_DETAIL:
            close = [f"{name} ({self._doubt(best, name)})" for name in close]
        return f"These data cannot separate {best} from {listed(close, 'or')}."

    def _advice(self) -> str:
        sound = [name for name in self._contenders if self._beats(name, self.bar)]
        if self.recommended is None:
            grounds = "on other grounds, such as speed or ease of explaining"
            among = "between" if len(sound) == 2 else "among"
            return f"Choose {among} {listed(sound)} {grounds}." if sound else ""
        if len(sound) == 1:
            return f"{'Of those that ran, use' if self.failures else 'Use'} {self.recommended}."
        if len(sound) == 2 == len(self._contenders):
            return f"Use {self.recommended}, the simpler one."
        others = [
            name for name in sound if self.complexity[name] > self.complexity[self.recommended]
        ]
        return f"Use {self.recommended}, which is simpler than {listed(others)}."

    def _nothing_beats_the_bar(self) -> str:
        best, *rest = self.ranked
        clearly = "clearly " if self._lead(best, self.bar).size > 0 else ""
        opening = f"No model {clearly}beats" if rest else f"{best} does not {clearly}beat"
        subject = f"even the best, {best}," if rest else "it"
        if self._beats(self.bar, best):
            finding = f"{subject} is worse {self._margin(self.bar, best, first=True)}"
        else:
            finding = (
                f"these data cannot separate {subject} from that ({self._doubt(best, self.bar)})"
            )
        return f"{opening} {self._bar_name}: {finding}."

    def _advice_against(self) -> str:
        them = "any of them" if self.ranked[1:] else "it"
        return f"It would take more rows, or more telling columns, to trust {them}."

    def _untested(self) -> list[str]:
        best, *rest = self.ranked
        sentences = []
        if rest and self._lead(best, rest[0]).size > 0:
            sentences.append(f"{best} scores best, {self._ahead(best, rest[0])}.")
        elif rest:
            sentences.append(f"These data cannot separate {best} from {rest[0]}.")
        if self._lead(best, self.bar).size > 0:
            subject = "It" if rest and sentences[0].startswith(best) else best
            sentences.append(f"{subject} is {self._ahead(best, self.bar)}.")
        else:
            subject = "No model beats" if rest else f"{best} does not beat"
            sentences.append(f"{subject} {self._bar_name}.")
        if self.evidence.design.kind == "oob":
            return sentences
        outcome = "there is no p-value" + (" and no winner" if rest else "")
        why = self.evidence.why_untested
        return [*sentences, f"No significance test is valid here, as {why}, so {outcome}."]

    def _ahead(self, a: str, b: str) -> str:
        lead, by_split = self._lead(a, b), self.evidence.scores.by_split
        other = self._bar_name if b == self.bar else b
        words = f"{figure(lead.size, self._decimals_of(lead))} ahead of {other}"
        if self.evidence.design.kind != "time" or len(by_split[a]) < 2:
            return words
        wins = (
            self.evidence.metric.lead(differences(*np.array([by_split[a], by_split[b]])), 0) > 0
        ).sum()
        return f"{words} (better in {wins} of {len(by_split[a])} periods)"

    def _cost_range(self) -> str:
        """How far the stated costs may be off before another model, or a rule, is cheaper."""
        costs, ranges, best = self.evidence.problem.costs, self.cost_ranges, self.ranked[0]
        # Among models that cannot be separated, which is cheapest where is mostly chance.
        clear = best == self.recommended and self._contenders == [best]
        if ranges is None or not costs or not clear or self.threshold in (None, 0, 1):
            return ""
        ratio = costs.fn / costs.fp
        around = ranges[(ranges["low"] <= ratio) & (ratio <= ranges["high"])].iloc[0]
        if around["model"] != best or around["low"] == around["high"]:
            return ""
        return (
            f"In these tests it is cheapest while a miss costs from {around['low']:.3g} to "
            f"{around['high']:.3g} times as much as a false alarm."
        )

    def _margin(self, a: str, b: str, first: bool) -> str:
        lead = self._lead(a, b)
        return f"by {figure(lead.size, self._decimals_of(lead))} ({self._support(lead, first)})"

    def _doubt(self, a: str, b: str) -> str:
        lead = self._lead(a, b)
        if not lead.size and lead.pvalue == 1 and not lead.high > 0:
            return "no split tells them apart, p = 1"
        side, lead = ("behind", self._lead(b, a)) if lead.size < 0 else ("ahead", lead)
        return (
            f"{side} by {figure(lead.size, self._decimals_of(lead))}, {self._support(lead, True)}"
        )

    def _support(self, lead: Lead, named: bool) -> str:
        if math.isnan(lead.low):
            return p_text(lead.pvalue)
        low, high = (figure(end, self._decimals_of(lead)) for end in (lead.low, lead.high))
        title = f"{100 * (1 - self.evidence.alpha):g}% interval " if named else ""
        return f"{title}{low} to {high}, {p_text(lead.pvalue)}"

    def _decimals_of(self, lead: Lead) -> int:
        """As many as for the scores, and more where a figure would otherwise read as zero."""
        needed = max(
            (decimals_for(value, 1) for value in lead[:3] if value and value == value),
            default=self._decimals,
        )
        return int(np.clip(needed, self._decimals, self._decimals + 3))

    @cached_property
    def _decimals(self) -> int:
        means = self.evidence.scores.means
        return decimals_for(abs(means[self.ranked[0]]) or abs(means[self.bar]), 3)

    @property
    def _bar_name(self) -> str:
        return f"the baseline of {_RULES[self.bar]}" if self.bar in _RULES else f"the {self.bar}"

    @cached_property
    def _contenders(self) -> list[str]:
        return [b for b in self.ranked if not any(self._beats(a, b) for a in self.ranked if a != b)]

    def _beats(self, a: str, b: str) -> bool:
        lead = self._lead(a, b)
        return lead.size > 0 and lead.pvalue < self.evidence.alpha

    def _lead(self, a: str, b: str) -> Lead:
        return self._leads[a, b]

    @cached_property
    def _leads(self) -> dict[tuple[str, str], Lead]:
        leads = {}
        for a, b, gap, low, high, pvalue in self.pairs.itertuples(index=False):
            above, below = (
                ((a, b), (b, a)) if self.evidence.metric.higher_is_better else ((b, a), (a, b))
            )
            leads[above], leads[below] = (
                Lead(gap, low, high, pvalue),
                Lead(-gap, -high, -low, pvalue),
            )
        return leads
