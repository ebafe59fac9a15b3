"""What a comparison shows, in plain words."""

import math
from dataclasses import dataclass
from functools import cached_property

from melonwood._wording import counted, decimals_for, figure, listed
from melonwood.evaluation.conclusion import budget
from melonwood.evaluation.conclusion.choice import Choice, Lead
from melonwood.evaluation.conclusion.remedies import remedy, shortage, too_good
from melonwood.evaluation.running.naive import LAST_VALUE
from melonwood.evaluation.running.trials import FLAG_ALL, FLAG_NONE, RULE_WORDS
from melonwood.evaluation.scoring.metrics import METRICS, label_for
from melonwood.stats.significance import p_text

_MOST_SCORES = 4
_CALLED = {"forest": "the forest", "tree": "the tree", "linear": "the linear model"}


@dataclass(frozen=True, eq=False)
class Verdict(Choice):
    """The choice and its grounds in words, which `str` gives."""

    references: list[str]
    fixed: list[str]  # The models whose decisions the costs do not set.

    @property
    def threshold(self) -> float | None:
        costs = None if self.experiment.metric.of_top else self.experiment.task.costs
        applies = costs and costs.matrix is None and len(self.fixed) < len(self.ranked)
        return costs.threshold if costs and applies else None

    @property
    def failed(self) -> list[str]:
        return [f"The model {n} is not ranked, as it {why}." for n, why in self.failures.items()]

    @property
    def headline(self) -> str:
        best, *rest = self.ranked
        if self._warnings:
            return "Read the warning before relying on these scores"
        if self.experiment.test is None:
            return "Scores without a significance test"
        if not self._useful and self.recommended:
            return f"Use {called(best)}, though its lead on {self._bar_name} is not proved"
        if not self._useful:
            subject = "No model is" if rest else f"{_opening(best, '')} is not"
            return f"{subject} shown to beat {self._bar_name}"
        if not rest:
            return f"{_opening(best, '')} beats {self._bar_name}"
        choice = self.recommended or best
        by_default = self._sound[1:] and choice == self._leader and not self._harder(choice)
        return f"{'No clear winner: use' if by_default else 'Use'} {called(choice)}"

    @property
    def why_no_advice(self) -> str | None:
        if self.recommended:
            return None
        if self._leak_signs:
            return "the scores may come from a leak (see the warning)"
        if self.experiment.test is None:
            return "no significance test is valid for these splits"
        return f"no model is shown to beat {self._bar_name}"

    def __str__(self) -> str:
        findings = self._tested() if self.experiment.test else self._untested()
        sentences = [self._rule(), self._scores(), *self.failed, *findings, self._seen_subjects()]
        return " ".join(filter(None, sentences + [f"Warning: {w}" for w in self._warnings]))

    @cached_property
    def _warnings(self) -> list[str]:
        return self._leak_signs or [*filter(None, [too_good(self.experiment, self.ranked[0])])]

    def _rule(self) -> str:
        task = self.experiment.task
        if self.threshold is not None:
            return (
                f'Flag a row as "{task.positive}" when its probability is above '
                f"{self.threshold:.3g}."
            )
        if task.top:
            return budget.rule(task)
        if task.costs and task.costs.matrix is not None:
            return "Give each row the class of least expected cost."
        return ""

    def _seen_subjects(self) -> str:
        task = self.experiment.task
        if self._warnings or task.groups is not None or task.timeline or not task.leaks.shared:
            return ""
        names = listed(map(repr, task.leaks.shared), most=3)
        return (
            f"These scores are for values of {names} that were learnt: to score new ones, use "
            "--group (groups=)."
        )

    def _scores(self) -> str:
        metric = METRICS["rmse"] if self._squared else self.experiment.metric
        label = label_for(metric, self.experiment.task)
        if metric.name not in ("cost", "accuracy", "error"):
            label += f" ({'higher' if metric.higher_is_better else 'lower'} is better)"
        models = self.ranked
        if len(models) > _MOST_SCORES:
            models = [n for n in models if n in (*models[:2], self._rival, self.recommended)]
            label += f" for {len(models)} of the {len(self.ranked)} models"
        # The baseline is then one of the two rules, and would only repeat it.
        rules = [name for name in self.references if name in (FLAG_ALL, FLAG_NONE, LAST_VALUE)]
        scores = [
            f"{RULE_WORDS.get(name, name)} {figure(self._means[name], self._decimals)}"
            for name in dict.fromkeys([*models, self.bar, *rules])
        ]
        title = f"Mean {label}" if metric.scorer else label[0].upper() + label[1:]
        return f"{title}: {', '.join(scores)}."

    def _tested(self) -> list[str]:
        best, *rest = self.ranked
        if not self._useful and self.recommended:
            return [self._nothing_beats_the_bar(), self._advice_without_proof()]
        if not self._useful:
            lead = self._leads[best, self.bar]
            cause = remedy(self.experiment, best, self.bar, lead.size, lead.most)
            return [self._nothing_beats_the_bar(), cause]
        if not rest:
            return [f"{_opening(best)} beats {self._bar_name} {self._margin(best, self.bar)}."]
        return [self._against_the_rival(), self._advice()]

    def _against_the_rival(self) -> str:
        """The one pair that the choice turns on. The models that fare alike are counted."""
        best, rival = self.ranked[0], self._rival
        beaten = self._beats(best, rival)
        alike = [n for n in self.ranked[1:] if n != rival and self._beats(best, n) == beaten]
        others = f"{len(alike)} other models" if alike[1:] else "".join(map(called, alike))
        if beaten:
            also = others and f", and also beats {others}"
            return f"{_opening(best)} beats {called(rival)} {self._margin(best, rival)}{also}."
        rivals = listed(filter(None, [called(rival), others]), "or")
        standing = self._standing(best, rival)
        return f"These data cannot separate {called(best)} from {rivals}: {standing}."

    def _advice(self) -> str:
        useful, sound, bar = self._useful, self._sound, self._bar_name
        if not useful[1:]:
            who = f"Only {called(useful[0])} is shown to beat {bar}"
        elif useful == self.ranked:
            who = f"{'All of them' if useful[2:] else 'Both'} beat {bar}"
        else:
            who = f"Of the {len(self.ranked)} models, {len(useful)} are shown to beat {bar}"
        if not (choice := self.recommended):
            return f"{who}."
        use = f"{'Of those that ran, use' if self.failures else 'Use'} {called(choice)}"
        if useful == [choice]:
            return f"{use}, the only one that is shown to beat {bar}."
        if not useful[1:] or not sound:
            return f"{use}: {_lowered(who)}."
        if harder := self._harder(choice):
            return f"{use}, which is simpler than {called(harder[0])} and beats {bar}."
        if choice == self._leader and self._simpler:
            risk = f"{called(self._simpler[0])} is simpler but may be much worse"
            return f"{use}, which beats {bar}: {risk}; {_lowered(shortage(self.experiment))}"
        if others := [called(name) for name in sound if name != choice]:
            unless = f"unless speed or ease of explaining favours {listed(others, 'or', most=3)}"
            return f"{use}, which beats {bar}, {unless}."
        return f"{use}, which beats {bar}."

    def _advice_without_proof(self) -> str:
        periods = f"{self._led.sum()} of {counted(len(self._led), 'period')}"
        return (
            f"Still, use {called(self.ranked[0])}: it is ahead of that rule in {periods}, and "
            "clearly beats the rules that know no season."
        )

    def _harder(self, name: str) -> list[str]:
        return [other for other in self._sound if self.complexity[other] > self.complexity[name]]

    def _nothing_beats_the_bar(self) -> str:
        best, *rest = self.ranked
        if self._beats(self.bar, best):
            subject = f"even the best, {called(best)}," if rest else "it"
            finding = f"{subject} is worse {self._margin(self.bar, best)}"
        else:
            finding = self._standing(best, self.bar)
        return f"{self._no_better(clearly=self._leads[best, self.bar].size > 0)}: {finding}."

    def _no_better(self, clearly: bool) -> str:
        best, *rest = self.ranked
        beat = "clearly beat" if clearly else "beat"
        claim = f"No model {beat}s" if rest else f"{_opening(best)} does not {beat}"
        rule = "the baseline of " if self.bar in (FLAG_ALL, FLAG_NONE) else ""
        return f"{claim} {rule}{self._bar_name}"

    def _untested(self) -> list[str]:
        best, *rest = self.ranked
        behind = [name for name in [*rest[:1], self.bar] if self._leads[best, name].size > 0]
        sentences = []
        if behind:
            margins = listed(self._ahead(best, name) for name in behind)
            sentences.append(f"{_opening(best)} is {margins}.")
        if rest and rest[0] not in behind:
            sentences.append(f"These data cannot separate {called(best)} from {called(rest[0])}.")
        if self.bar not in behind:
            sentences.append(f"{self._no_better(clearly=False)}.")
        if self.experiment.design.kind == "oob":
            return sentences
        outcome = "there is no p-value" + (" and no winner" if rest else "")
        why = self.experiment.method
        return [*sentences, f"No significance test is valid here, as {why}, so {outcome}."]

    def _ahead(self, a: str, b: str) -> str:
        lead = self._shown(a, b)
        return f"{figure(lead.size, self._decimals_of(lead))} ahead of {self._name(b)}"

    def _standing(self, a: str, b: str) -> str:
        """Where `a` stands against `b`, when the test cannot separate them."""
        lead = self._leads[a, b]
        if not lead.size and lead.pvalue == 1 and not lead.high > 0:
            return f"{called(a)} ties with {self._name(b)} on every split (p = 1)"
        side, margin = ("behind", (b, a)) if lead.size < 0 else ("ahead of", (a, b))
        return f"{called(a)} is {side} {self._name(b)} {self._margin(*margin)}"

    def _margin(self, a: str, b: str) -> str:
        lead = self._shown(a, b)
        size, low, high = (figure(value, self._decimals_of(lead)) for value in lead[:3])
        level = 100 * (1 - self.experiment.alpha)
        interval = "" if math.isnan(lead.low) else f"{level:g}% interval {low} to {high}, "
        return f"by {size} ({interval}{p_text(lead.pvalue)})"

    def _shown(self, a: str, b: str) -> Lead:
        """A lead in the unit of `_means`, since a² − b² = (a − b)(a + b)."""
        size, low, high, pvalue = self._leads[a, b]
        unit = (self._means[a] + self._means[b] or 1) if self._squared else 1
        return Lead(size / unit, low / unit, high / unit, pvalue)

    @property
    def _squared(self) -> bool:
        return self.experiment.metric.name == "mse"

    @cached_property
    def _means(self) -> dict[str, float]:
        """The scores as they are stated: a squared error by its root, in the target's unit."""
        means = self.experiment.scores.means
        return {name: math.sqrt(mean) for name, mean in means.items()} if self._squared else means

    def _decimals_of(self, lead: Lead) -> int:
        """As many as for the scores, and more where a figure would otherwise read as zero."""
        needed = [-math.floor(math.log10(abs(value))) for value in lead[:3] if abs(value) > 0]
        return min(max([self._decimals, *needed]), self._decimals + 3)

    @cached_property
    def _decimals(self) -> int:
        means = self._means
        places = decimals_for(means[self.ranked[0]] or means[self.bar], 3)
        # Stated costs are rough, so two digits will do if they tell the models apart.
        scores = {means[name] for name in [*self.ranked, self.bar]}
        apart = len({round(score, places - 1) for score in scores}) == len(scores)
        return places - (self.experiment.metric.name == "cost" and apart and places > 2)

    @property
    def _bar_name(self) -> str:
        return RULE_WORDS.get(self.bar, f"the {self.bar}")

    def _name(self, name: str) -> str:
        return self._bar_name if name == self.bar else called(name)


def called(name: str) -> str:
    """A model's name within a sentence."""
    return _CALLED.get(name, name)


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _opening(name: str, filler: str = "Here ") -> str:
    """A model's name at the start of a sentence. Its own letters never change."""
    if name != called(name):
        return called(name).capitalize()
    return name if name[:1].isupper() else f"{filler}{name}"
