"""From the experiment to a `Comparison`."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import listed
from melonwood.evaluation.conclusion import budget
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.cost_ranges import cheapest_ranges, cost_by_ratio
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.periods import scores_along
from melonwood.evaluation.conclusion.verdict import Verdict
from melonwood.evaluation.running.folds import decides_by_costs
from melonwood.evaluation.running.naive import SEASONAL_WORDS
from melonwood.evaluation.running.trials import FLAG_ALL, FLAG_NONE, training_score, undelivered
from melonwood.evaluation.scoring.metrics import label_for
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.models import complexity


def summarize_models(
    models: dict[str, Any], experiment: Experiment, failures: dict[str, str]
) -> Comparison:
    """`summarize`, for predictions whose estimators are at hand."""
    fixed = [name for name, model in models.items() if not decides_by_costs(model)]
    result = summarize(
        {name: complexity(model) for name, model in models.items()}, experiment, failures, fixed
    )
    result.notes.extend(undelivered(models, experiment.task, experiment.metric))
    return result


def summarize(
    models: dict[str, tuple[bool, bool]],
    experiment: Experiment,
    failures: dict[str, str],
    fixed: list[str],
) -> Comparison:
    """Rank, test and describe.

    `models` gives each one's complexity; the other trials are the trivial rules. The `fixed` models
    are those whose decisions the costs do not set.
    """
    task, metric, trials = experiment.task, experiment.metric, experiment.trials
    failures = failures | {
        name: f"has no finite {metric.label} on some splits"
        for name, mean in experiment.scores.means.items()
        if not math.isfinite(mean)
    }
    sound = [name for name in models if name not in failures]
    if not sound:
        raise InputError(" ".join(f"The model {n!r} {why}." for n, why in failures.items()))
    references = [name for name in trials if name not in models]
    # The bar is the best of the rules. In a draw, "flag all" says more than "baseline".
    rules = [*(name for name in (FLAG_NONE, FLAG_ALL) if name in references), *references]
    ranked, rules = _best_first(sound, experiment), _best_first(rules, experiment)
    bar, floor = rules[0], next(name for name in rules if name not in SEASONAL_WORDS)
    pairs = experiment.pairs(itertools.combinations(sound, 2))
    against_baseline = experiment.pairs((name, bar) for name in ranked)
    against_floor = experiment.pairs((name, floor) for name in ranked if floor != bar)

    fixed = [name for name in ranked if name in fixed]
    pooled = {name: Predictions.pool(trials[name].tests) for name in ranked}
    by_ratio = cost_by_ratio(task, pooled, fixed) if task.binary else None
    verdict = Verdict(
        experiment=experiment,
        ranked=ranked,
        references=references,
        bar=bar,
        floor=floor,
        pairs=pd.concat([pairs, against_baseline, against_floor]),
        complexity=models,
        fixed=fixed,
        failures=failures,
    )
    scores = pd.DataFrame({name: experiment.scores.by_split[name] for name in sound})
    shown = {name: trials[name] for name in ranked + references}
    timeline = experiment.design.timeline
    return Comparison(
        headline=verdict.headline,
        verdict=str(verdict),
        winner=verdict.winner,
        recommended=verdict.recommended,
        why_no_advice=verdict.why_no_advice,
        summary=_summary(experiment, ranked + references),
        scores=scores.rename_axis(index=None if "split" in sound else "split"),
        periods=scores_along(shown, task, timeline, metric) if timeline else None,
        pairs=pairs,
        against_baseline=against_baseline,
        leads=verdict.leads,
        references=references,
        failures=failures,
        notes=list(_notes(verdict)),
        task=task.kind,
        metric=metric.name,
        metric_label=label_for(metric, task),
        higher_is_better=metric.higher_is_better,
        alpha=experiment.alpha,
        design=experiment.design.description,
        test=experiment.test,
        rows=task.rows,
        columns=len(task.leaks.kept) or None,
        left_out=list(task.leaks.left_out),
        classes=task.labels or None,
        positive=task.positive,
        costs=task.costs,
        top=task.top.share if task.top else None,
        threshold=verdict.threshold,
        cost_by_ratio=by_ratio,
        cost_ranges=None if by_ratio is None else cheapest_ranges(by_ratio),
        _task=dataclasses.replace(task, X=None),
        _design=experiment.design,
        _trials=shown,
    )


def _best_first(names: list[str], experiment: Experiment) -> list[str]:
    def merit(name: str) -> float:  # Rounded, so that a draw keeps the order given.
        return float(f"{experiment.metric.lead(experiment.scores.means[name], 0):.12g}")

    return sorted(names, key=merit, reverse=True)


def _summary(experiment: Experiment, names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(map(experiment.interval, names), names, ["low", "high"], float)
    table.insert(0, "mean", [experiment.scores.means[name] for name in names])
    task, metric = experiment.task, experiment.metric
    table["train"] = [training_score(experiment.trials[name], task, metric) for name in names]
    return table.rename_axis("model")


def _notes(verdict: Verdict) -> Iterator[str]:
    experiment = verdict.experiment
    task, design = experiment.task, experiment.design
    together = design.groups is task.groups_and_copies and design.groups is not task.groups
    leaks = task.leaks if together else dataclasses.replace(task.leaks, copies=None)
    yield from leaks.notes + design.warnings + task.notes + verdict.failed
    if task.leaks.subject:
        shared = f"Rows that share a value in {task.leaks.subject!r}"
        yield (
            f"{shared} are kept together, so the scores are for new values of it."
            if design.groups is not None
            else f"{shared} may be parted by the given splits, and the scores would then flatter."
        )
    if design.timeline and design.timeline.found:
        yield (
            f"The rows run in the order of {design.timeline.name!r}, so the scores are for later "
            "rows than were learnt. For shuffled folds, use --time none (time=False)."
        )
    yield from budget.notes(task, design, experiment.trials[verdict.ranked[0]].tests)
    if experiment.scores.pooled:
        yield "The predictions of all splits are pooled and scored once."
    if design.kind == "holdout" and experiment.test:
        yield "These scores are for the models as fitted. Other training rows would give others."
    if task.costs and verdict.fixed and not experiment.metric.of_top:
        yield (
            f"The costs do not set the decisions of {listed(verdict.fixed)}: a model with a "
            "threshold of its own, or without probabilities, is scored on what it predicts."
        )
