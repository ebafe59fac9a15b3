"""Judging predictions that any tool made: one hold-out, with the fitting already done."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import counted, listed
from melonwood.data.targets import encode_groups, encode_numbers, encode_weights, find_class
from melonwood.evaluation.baseline import BaselineClassifier, BaselineRegressor
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Evidence
from melonwood.evaluation.conclusion.summary import judge
from melonwood.evaluation.external.outputs import Output, find_outputs
from melonwood.evaluation.leaks import Leaks
from melonwood.evaluation.running.trials import Trial, references
from melonwood.evaluation.scoring.metrics import Metric, choose_metric, ranking
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.design import Design, Split
from melonwood.evaluation.setup.task import Problem
from melonwood.metrics import Costs
from melonwood.metrics.labels import (
    affirmative,
    choose_positive,
    read_predictions,
    read_truth,
)
from melonwood.stats.significance import check_alpha


def score_predictions(
    table: pd.DataFrame,
    y: pd.Series,
    task: str,
    *,
    every: bool,
    positive: Any,
    costs: Costs | None,
    metric: str | None,
    weights: Any,
    groups: Any,
    alpha: float,
) -> Comparison:
    """Compare the models whose predictions `table` holds. With `every`, all its columns are."""
    check_alpha(alpha)
    classes = read_truth(y)[0] if task == "classification" else None
    if classes and len(classes) == 1:
        classes = sorted([*classes, _absent_class(classes[0], table, positive)])
    outputs, unused = find_outputs(table, classes, every)
    problem = _pose(y, classes and _with_predicted(classes, table, outputs), positive, costs)
    problem = dataclasses.replace(
        problem,
        weights=None if weights is None else encode_weights(weights, len(y)),
        groups=None if groups is None else encode_groups(groups, len(y)),
    )
    said = {name: _read(table, output, problem) for name, output in outputs.items()}
    if positive is None and affirmative(problem.labels) is None:
        _refuse_unclear_sides(outputs, said, problem)

    chosen = _choose_metric(metric, problem, said)
    trials = {name: Trial([predictions], []) for name, predictions in said.items()}
    trials |= references(said, Trial([_baseline(problem, chosen)], []), problem, chosen)
    evidence = Evidence(problem, _design(problem), chosen, trials, alpha)
    fixed = [name for name, predictions in said.items() if predictions.probabilities is None]
    # Nothing is known of how simple each model is, so none is preferred for that.
    result = judge(dict.fromkeys(said, (True, True)), evidence, {}, fixed)
    general = [note for note in result.notes if note not in problem.notes]  # Those are on learning.
    notes = [*_describe(outputs, said, problem), *unused, *general]
    return dataclasses.replace(result, notes=notes)


def _absent_class(only: Any, table: pd.DataFrame, positive: Any) -> Any:
    """The other class, for a truth that holds one alone."""
    if only in (0, 1):
        return type(only)(not only)
    if positive is None or not isinstance(only, str):
        raise InputError(
            f"The truth is {only!r} in every row, which leaves the classes unclear. Write them as "
            "0 and 1, or as words with --positive."
        )
    pairs = (cells.unique().tolist() for _, cells in table.items() if cells.nunique() == 2)
    named = [positive, *(label for pair in pairs if only in pair for label in pair)]
    named += [name.removeprefix("p_") for name in table if name.startswith("p_")]
    others = (n for n in named if isinstance(n, str) and find_class([only], n) is None)
    return next(others, f"not {only}")


def _with_predicted(
    classes: list[Any], table: pd.DataFrame, outputs: dict[str, Output]
) -> list[Any]:
    """`classes` and those that only a model names, sorted."""
    for output in outputs.values():
        classes = classes + [label for label in output.scores if label not in [None, *classes]]
        if name := output.predicted:
            classes = read_predictions(table[name], classes, len(table), f"Column {name!r}")[0]
    return sorted(classes)


def _pose(y: pd.Series, classes: list[Any] | None, positive: Any, costs: Costs | None) -> Problem:
    truth: Any
    if classes is None:
        truth, labels = encode_numbers(y, None), None
    else:
        truth, labels = read_predictions(y, classes, len(y))[1], np.array(classes)
        positive = choose_positive(classes, positive, np.bincount(truth, minlength=len(classes)))
        costs = costs and dataclasses.replace(costs, positive=positive).for_target(classes)
    return Problem(None, y, truth, labels, positive, costs, None, None, None, Leaks([]))


def _read(table: pd.DataFrame, output: Output, problem: Problem) -> Predictions:
    rows, labels = np.arange(problem.rows), None
    if problem.classes is None:
        return Predictions(rows, table[output.predicted].to_numpy(np.float64))
    if output.predicted:
        codes = read_predictions(table[output.predicted], problem.labels, problem.rows)[1]
        labels = problem.classes[codes]
    if not output.scores:
        return read_output(problem, rows, problem.classes, labels, None)

    classes = [problem.positive if label is None else label for label in output.scores]
    scores = table[list(output.scores.values())].to_numpy(np.float64)
    is_probability = len(classes) > 1 or np.allclose(scores, scores.clip(0, 1), atol=1e-6)
    if len(classes) == 1:
        if not problem.binary:
            raise InputError(
                f"Column {output.columns[-1]!r} is one score, which needs two classes, but the "
                f"columns name {listed(map(repr, problem.labels))}. Choose columns with --models."
            )
        classes = [*(label for label in problem.labels if label not in classes), *classes]
        scores = np.c_[1 - scores if is_probability else -scores, scores]
    if is_probability:
        labels = None if problem.costs else labels
        return read_output(problem, rows, classes, labels, scores.clip(0, 1))
    if labels is None:
        labels = _break_even_labels(problem, classes, scores, output)
    return read_output(problem, rows, classes, labels, None, scores)


def _break_even_labels(problem: Problem, classes: list[Any], scores: Any, output: Output) -> Any:
    """A bare score implies no threshold, so as many rows are given a class as truly have it."""
    if problem.costs:
        raise InputError(
            f"Costs need probabilities or classes, but {output.columns[0]!r} holds scores from "
            f"{scores[:, -1].min():g} to {scores[:, -1].max():g}. Convert it, or leave it out."
        )
    others = np.count_nonzero(problem.truth != problem.labels.index(classes[-1]))
    cut = np.sort(scores[:, -1])[others - 1]
    return np.where(scores[:, -1] > cut, classes[-1], classes[0])


def _refuse_unclear_sides(
    outputs: dict[str, Output], said: dict[str, Predictions], problem: Problem
) -> None:
    """Where the class of a score was only guessed, a poor AUC may be the guess's fault."""
    for name in [name for name, output in outputs.items() if None in output.scores]:
        if ranking(problem, said[name], problem.positive_code or 0).auc < 0.5:
            raise InputError(
                f"Nothing says which class the scores in {name!r} are for, and they do not look "
                f"like scores for {problem.positive!r}. Say which with --positive."
            )


def _choose_metric(metric: str | None, problem: Problem, said: dict[str, Predictions]) -> Metric:
    if metric is None and problem.labels and not problem.costs:
        ranked = problem.binary and all(one.ranks is not None for one in said.values())
        metric = "auc" if ranked and not _is_constant(problem) else "accuracy"
    chosen = choose_metric(metric, problem, {})
    if chosen.overall and _is_constant(problem):
        raise InputError(
            f"The metric {chosen.name!r} is undefined here: the truth has only one class or value."
        )
    if lacking := [name for name, one in said.items() if getattr(one, chosen.needs, 0) is None]:
        raise InputError(
            f"The metric {chosen.name!r} needs {chosen.needs.replace('ranks', 'scores')}, which "
            f"the file does not hold for {listed(map(repr, lacking))}. Try accuracy."
        )
    return chosen


def _baseline(problem: Problem, metric: Metric) -> Predictions:
    """The best constant for these very rows, which makes it a little hard to beat."""
    rows = np.arange(problem.rows)
    model = BaselineClassifier() if problem.labels else BaselineRegressor(metric.name == "mae")
    model.fit(rows[:, None], problem.truth, problem.weights)
    if problem.classes is None:
        return Predictions(rows, model.predict(rows[:, None]))
    shares = model.predict_proba(rows[:, None])
    return read_output(problem, rows, problem.classes[model.classes_], None, shares)


def _design(problem: Problem) -> Design:
    words = "the predictions in the file"
    if problem.groups is not None:
        words += f", as {counted(problem.groups.max() + 1, 'group')}"
    split = Split(np.arange(0), np.arange(problem.rows), problem.rows)
    warning = (
        "The truth holds one class or value only, so AUC and R² are undefined, and the baseline, "
        "which always gives it, cannot be beaten."
    )
    return Design("holdout", [split], words, problem.groups, [warning] * _is_constant(problem))


def _is_constant(problem: Problem) -> bool:
    return bool((problem.truth == problem.truth[0]).all())


def _describe(
    outputs: dict[str, Output], said: dict[str, Predictions], problem: Problem
) -> Iterator[str]:
    """How each model's columns were understood."""
    for name, output in outputs.items():
        kind = "classes" if problem.labels else "numbers"
        parts = [f"{output.predicted!r} as predicted {kind}"] if output.predicted else []
        is_probability = said[name].probabilities is not None
        if len(output.scores) > 1:
            parts.append(f"{listed(map(repr, output.scores.values()))} as probabilities")
        elif output.scores:
            ((label, column),) = output.scores.items()
            what = "the probability of" if is_probability else "a score for"
            parts.append(f"{column!r} as {what} {problem.positive if label is None else label!r}")
        note = f"Read {', and '.join(parts)}."
        if output.predicted and is_probability and problem.costs:
            note += " The costs, applied to the probabilities, take the place of those classes."
        if not output.predicted and not is_probability:
            note += (
                " It implies no threshold, so as many rows are given that class as truly have it."
            )
        yield note
