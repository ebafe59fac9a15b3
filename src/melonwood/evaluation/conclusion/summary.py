"""From the evidence to a `Comparison`."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import listed
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.cost_ranges import cheapest_ranges, cost_by_ratio
from melonwood.evaluation.conclusion.inference import Evidence
from melonwood.evaluation.conclusion.verdict import Verdict
from melonwood.evaluation.running.folds import decides_by_costs
from melonwood.evaluation.running.trials import training_score, undelivered
from melonwood.evaluation.scoring.metrics import label_for
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.models import complexity


def summarize_models(
    models: dict[str, Any], evidence: Evidence, failures: dict[str, str]
) -> Comparison:
    """`judge`, for predictions whose estimators are at hand."""
    fixed = [name for name, model in models.items() if not decides_by_costs(model)]
    result = judge(
        {name: complexity(model) for name, model in models.items()}, evidence, failures, fixed
    )
    result.notes.extend(undelivered(models, evidence.problem, evidence.metric))
    return result


def judge(
    models: dict[str, tuple[bool, bool]],
    evidence: Evidence,
    failures: dict[str, str],
    fixed: list[str],
) -> Comparison:
    """Rank, test and describe.

    `models` gives each one's complexity; the other trials are the trivial rules. The `fixed` models
    are those whose decisions the costs do not set.
    """
    problem, metric, trials = evidence.problem, evidence.metric, evidence.trials
    failures = failures | {
        name: f"has no finite {metric.label} on some splits"
        for name, mean in evidence.scores.means.items()
        if not math.isfinite(mean)
    }
    sound = [name for name in models if name not in failures]
    if not sound:
        raise InputError(" ".join(f"The model {n!r} {why}." for n, why in failures.items()))
    references = [name for name in trials if name not in models]
    # The bar is the best of the rules. In a draw, "flag all" says more than "baseline".
    ranked, bar = _best_first(sound, evidence), _best_first(references[::-1], evidence)[0]
    pairs = evidence.pairs(itertools.combinations(sound, 2))
    against_baseline = evidence.pairs((name, bar) for name in ranked)

    fixed = [name for name in ranked if name in fixed]
    pooled = {name: Predictions.pool(trials[name].tests) for name in ranked}
    by_ratio = cost_by_ratio(problem, pooled, fixed) if problem.binary else None
    verdict = Verdict(
        evidence=evidence,
        ranked=ranked,
        references=references,
        bar=bar,
        pairs=pd.concat([pairs, against_baseline]),
        complexity=models,
        fixed=fixed,
        failures=failures,
    )
    scores = pd.DataFrame({name: evidence.scores.by_split[name] for name in sound})
    return Comparison(
        headline=verdict.headline,
        verdict=str(verdict),
        winner=verdict.winner,
        recommended=verdict.recommended,
        summary=_summary(evidence, ranked + references),
        scores=scores.rename_axis(index=None if "split" in sound else "split"),
        pairs=pairs,
        against_baseline=against_baseline,
        leads=verdict.leads,
        references=references,
        failures=failures,
        notes=list(_notes(verdict)),
        task="classification" if problem.labels else "regression",
        metric=metric.name,
        metric_label=label_for(metric, problem),
        higher_is_better=metric.higher_is_better,
        alpha=evidence.alpha,
        design=evidence.design.description,
        test=evidence.test,
        rows=problem.rows,
        columns=len(problem.leaks.kept) or None,
        left_out=list(problem.leaks.left_out),
        classes=problem.labels or None,
        positive=problem.positive,
        costs=problem.costs,
        threshold=verdict.threshold,
        cost_by_ratio=by_ratio,
        cost_ranges=None if by_ratio is None else cheapest_ranges(by_ratio),
        _problem=dataclasses.replace(problem, X=None),
        _design=evidence.design,
        _trials={name: trials[name] for name in ranked},
        _rules={name: trials[name] for name in references},
    )


def _best_first(names: list[str], evidence: Evidence) -> list[str]:
    def merit(name: str) -> float:  # Rounded, so that a draw keeps the order given.
        return float(f"{evidence.metric.lead(evidence.scores.means[name], 0):.12g}")

    return sorted(names, key=merit, reverse=True)


def _summary(evidence: Evidence, names: list[str]) -> pd.DataFrame:
    rows = [
        (
            evidence.scores.means[name],
            *evidence.interval(name),
            training_score(evidence.trials[name], evidence.problem, evidence.metric),
        )
        for name in names
    ]
    return pd.DataFrame(
        rows, pd.Index(names, name="model"), ["mean", "low", "high", "train"], float
    )


def _notes(verdict: Verdict) -> Iterator[str]:
    evidence = verdict.evidence
    problem, design = evidence.problem, evidence.design
    together = design.groups is problem.groups_and_copies and design.groups is not problem.groups
    yield from (
        problem.leaks if together else dataclasses.replace(problem.leaks, copies=None)
    ).notes
    yield from design.warnings + problem.notes + verdict.failed
    if evidence.scores.pooled:
        yield "The predictions of all splits are pooled and scored once."
    if design.kind == "holdout" and evidence.test:
        yield "One hold-out judges these fits alone. Other training rows might change their order."
    if problem.costs and verdict.fixed:
        yield (
            f"The costs do not set the decisions of {listed(verdict.fixed)}: a model with a "
            "threshold of its own, or without probabilities, is scored on what it predicts."
        )
