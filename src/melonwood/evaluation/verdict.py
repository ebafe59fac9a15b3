"""What a comparison shows, in plain words."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from melonwood._wording import decimals_for, figure, listed
from melonwood.evaluation.inference import Evidence
from melonwood.evaluation.scoring import label_for
from melonwood.evaluation.trials import FLAG_ALL, RULE_WORDS
from melonwood.stats.significance import differences, p_text

_MOST_IN_DETAIL = 3
# Simplicity is worth this much, as a share of the leader's errors and of its lead on the baseline.
_AFFORDABLE_ERRORS, _AFFORDABLE_LEAD = 0.25, 0.5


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

    @property
    def threshold(self) -> float | None:
        costs = self.evidence.problem.costs
        applies = costs and costs.matrix is None and len(self.fixed) < len(self.ranked)
        return costs.threshold if costs and applies else None

    @property
    def failed(self) -> list[str]:
        return [f"The model {n} is not ranked, as it {why}." for n, why in self.failures.items()]

    @property
    def winner(self) -> str | None:
        best, *rest = self.ranked
        clear = rest and not self.failures and all(self._beats(best, other) for other in rest)
        return best if clear else None

    @cached_property
    def recommended(self) -> str | None:
        """The simplest model that beats the baseline and that no other beats, if that is clear."""
        sound = self._sound
        if len(sound) > 1 and len({self.complexity[name] for name in sound}) == 1:
            return None
        simplest = min(sound, key=self.complexity.__getitem__, default=None)
        return None if simplest is None or self._may_be_far_worse(simplest) else simplest

    @property
    def headline(self) -> str:
        best, *rest = self.ranked
        if self._warnings:
            return "Read the warning before relying on these scores"
        if self.evidence.test is None:
            return "Scores without a significance test"
        if not self._useful:
            subject = "No model is" if rest else f"{_opening(best, '')} is not"
            return f"{subject} shown to beat the baseline"
        if not rest:
            return f"{_opening(best, '')} beats the baseline"
        return "No clear winner" if self.recommended is None else f"Use {called(self.recommended)}"

    @property
    def leads(self) -> pd.DataFrame:
        """Each pair of models, the better first, and then each model against the bar."""
        pairs = [*itertools.combinations(self.ranked, 2), *((n, self.bar) for n in self.ranked)]
        rows = [(a, b, *self._leads[a, b]) for a, b in pairs]
        return pd.DataFrame(rows, columns=["a", "b", "lead", "low", "high", "pvalue"])

    def __str__(self) -> str:
        findings = self._tested() if self.evidence.test else self._untested()
        sentences = [self._rule(), self._scores(), *self.failed, *findings]
        return " ".join(filter(None, sentences + [f"Warning: {w}" for w in self._warnings]))

    @property
    def _warnings(self) -> list[str]:
        leak = self.evidence.problem.leaks.warning
        return [*filter(None, [leak]), *self.evidence.design.warnings]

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
        rules = [name for name in self.references if name in RULE_WORDS]
        shown = dict.fromkeys([*self.ranked, self.bar, *rules])
        scores = [f"{RULE_WORDS.get(n, n)} {figure(means[n], self._decimals)}" for n in shown]
        title = f"Mean {label}" if metric.scorer else label[0].upper() + label[1:]
        return f"{title}: {', '.join(scores)}."

    def _tested(self) -> list[str]:
        best, *rest = self.ranked
        beaten = [name for name in rest if self._beats(best, name)]
        wins, draws = self._wins(beaten), self._draws([n for n in rest if n not in beaten])
        useful = self._useful
        if not useful:
            return [self._nothing_beats_the_bar(), wins, draws and f"{draws}.", self._remedy()]
        if not rest:
            return [f"{_opening(best)} beats {self._bar_name} {self._margin(best, self.bar)}."]
        if useful == self.ranked:
            bar = f"{'Both' if len(useful) == 2 else 'All of them'} beat {self._bar_name}"
        else:
            verb = "are" if useful[1:] else "is"
            bar = f"Only {listed(map(called, useful))} {verb} shown to beat {self._bar_name}"
        if self._sound[1:]:
            return [wins, f"{bar}.", f"{draws}{self._tie_break()}."]
        if self.recommended is None:
            advice = ""
        elif self.failures:
            advice = f". Of those that ran, use {called(self.recommended)}"
        else:
            advice = f". Use {called(self.recommended)}"
        return [wins, draws and f"{draws}.", f"{bar}{advice}."]

    def _remedy(self) -> str:
        if self.evidence.metric.name == "recall" and self.bar == FLAG_ALL:
            return "Flagging every row has perfect recall, so compare by cost or by F1."
        whom = "any of them" if self.ranked[1:] else "it"
        return f"It would take more rows, or more telling columns, to trust {whom}."

    def _wins(self, beaten: list[str]) -> str:
        if not beaten:
            return ""
        best = self.ranked[0]
        if len(beaten) > _MOST_IN_DETAIL:
            closest = f"{called(beaten[0])} {self._margin(best, beaten[0])}"
            return f"{_opening(best)} beats {closest}, and also {listed(map(called, beaten[1:]))}."
        wins = [f"{called(n)} {self._margin(best, n)}" for n in beaten]
        return f"{_opening(best)} beats {listed(wins)}."

    def _draws(self, close: list[str]) -> str:
        """The start of a sentence on the models that the leader does not beat."""
        if not close:
            return ""
        best, others = self.ranked[0], list(map(called, close))
        if len(close) <= _MOST_IN_DETAIL:
            others = [f"{called(n)} ({self._doubt(n, best)})" for n in close]
        return f"These data cannot separate {called(best)} from {listed(others, 'or')}"

    def _tie_break(self) -> str:
        """The end of that sentence, where several models would do."""
        sound = self._sound
        if self.recommended is not None:
            if len(self._contenders) == 2:
                return f", so use the simpler one, {called(self.recommended)}"
            own = self.complexity[self.recommended]
            others = listed(called(name) for name in sound if self.complexity[name] > own)
            return f", so use {called(self.recommended)}, which is simpler than {others}"
        if risky := [called(name) for name in sound if self._may_be_far_worse(name)]:
            return f", yet {listed(risky)} may be much worse: too few rows or folds to tell"
        which = f"{'among' if sound[2:] else 'between'} {listed(map(called, sound))} "
        which = "" if sound == self._contenders else which
        return f", so choose {which}on other grounds, such as speed or ease of explaining"

    def _may_be_far_worse(self, name: str) -> bool:
        """Whether the interval leaves room for the leader to be far better than `name`."""
        best, metric = self.ranked[0], self.evidence.metric
        if name == best or not (lead := self._lead(best, name)).size:
            return False
        score = self.evidence.scores.means[best]
        # A perfect score is 1 or 0. scikit-learn's scorers give a loss as a negative number.
        errors = 1 - score if metric.higher_is_better and 0 < score <= 1 else abs(score)
        room = min(_AFFORDABLE_ERRORS * errors, _AFFORDABLE_LEAD * self._lead(best, self.bar).size)
        return (lead.size if math.isnan(lead.high) else lead.high) > room

    def _nothing_beats_the_bar(self) -> str:
        best, *rest = self.ranked
        subject = f"even the best, {called(best)}" if rest else called(best)
        if self._beats(self.bar, best):
            finding = f"{f'{subject},' if rest else 'it'} is worse {self._margin(self.bar, best)}"
        else:
            finding = (
                f"these data cannot separate that from {subject} ({self._doubt(best, self.bar)})"
            )
        return f"{self._no_better(clearly=self._lead(best, self.bar).size > 0)}: {finding}."

    def _no_better(self, clearly: bool) -> str:
        best, *rest = self.ranked
        beat = "clearly beat" if clearly else "beat"
        claim = f"No model {beat}s" if rest else f"{_opening(best)} does not {beat}"
        rule = "the baseline of " if self.bar in RULE_WORDS else ""
        return f"{claim} {rule}{self._bar_name}"

    def _untested(self) -> list[str]:
        best, *rest = self.ranked
        behind = [name for name in [*rest[:1], self.bar] if self._lead(best, name).size > 0]
        sentences = []
        if behind:
            margins = listed(self._ahead(best, name) for name in behind)
            sentences.append(f"{_opening(best)} is {margins}.")
        if rest and rest[0] not in behind:
            sentences.append(f"These data cannot separate {called(best)} from {called(rest[0])}.")
        if self.bar not in behind:
            sentences.append(f"{self._no_better(clearly=False)}.")
        if self.evidence.design.kind == "oob":
            return sentences
        outcome = "there is no p-value" + (" and no winner" if rest else "")
        why = self.evidence.why_untested
        return [*sentences, f"No significance test is valid here, as {why}, so {outcome}."]

    def _ahead(self, a: str, b: str) -> str:
        lead, by_split = self._lead(a, b), self.evidence.scores.by_split
        other = self._bar_name if b == self.bar else called(b)
        words = f"{self._size(lead)} ahead of {other}"
        if self.evidence.design.kind != "time" or len(by_split[a]) < 2:
            return words
        gaps = differences(np.array(by_split[a]), np.array(by_split[b]))
        wins = np.count_nonzero(self.evidence.metric.lead(gaps, 0) > 0)
        return f"{words} (better in {wins} of {len(gaps)} periods)"

    def _margin(self, a: str, b: str) -> str:
        lead = self._lead(a, b)
        return f"by {self._size(lead)} ({self._support(lead)})"

    def _doubt(self, a: str, b: str) -> str:
        """Where `a` stands, for brackets after its name."""
        lead = self._lead(a, b)
        if not lead.size and lead.pvalue == 1 and not lead.high > 0:
            return "no split tells them apart, p = 1"
        side, lead = ("behind", self._lead(b, a)) if lead.size < 0 else ("ahead", lead)
        return f"{side} by {self._size(lead)}, {self._support(lead)}"

    def _size(self, lead: Lead) -> str:
        return figure(lead.size, self._decimals_of(lead))

    def _support(self, lead: Lead) -> str:
        if math.isnan(lead.low):
            return p_text(lead.pvalue)
        low, high = (figure(end, self._decimals_of(lead)) for end in (lead.low, lead.high))
        level = 100 * (1 - self.evidence.alpha)
        return f"{level:g}% interval {low} to {high}, {p_text(lead.pvalue)}"

    def _decimals_of(self, lead: Lead) -> int:
        """As many as for the scores, and more where a figure would otherwise read as zero."""
        needed = [-math.floor(math.log10(abs(value))) for value in lead[:3] if abs(value) > 0]
        return min(max([self._decimals, *needed]), self._decimals + 3)

    @cached_property
    def _decimals(self) -> int:
        means = self.evidence.scores.means
        places = decimals_for(means[self.ranked[0]] or means[self.bar], 3)
        # Stated costs are rough, so two digits will do if they tell the models apart.
        scores = {means[name] for name in [*self.ranked, self.bar]}
        apart = len({round(score, places - 1) for score in scores}) == len(scores)
        return places - (self.evidence.metric.name == "cost" and apart and places > 2)

    @property
    def _bar_name(self) -> str:
        return RULE_WORDS.get(self.bar, f"the {self.bar}")

    @cached_property
    def _useful(self) -> list[str]:
        return [name for name in self.ranked if self._beats(name, self.bar)]

    @cached_property
    def _sound(self) -> list[str]:
        """The models that beat the baseline, and that no other beats."""
        return [name for name in self._contenders if name in self._useful]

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


def called(name: str) -> str:
    """A model's name within a sentence."""
    return f"the {name}" if name in ("forest", "tree") else name


def _opening(name: str, filler: str = "Here ") -> str:
    """A model's name at the start of a sentence. Its own letters never change."""
    if name != called(name):
        return f"The {name}"
    return name if name[:1].isupper() else f"{filler}{name}"
