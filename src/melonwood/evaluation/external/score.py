"""Judging predictions that any tool made: one hold-out, with the fitting already done."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._wording import counted, listed
from melonwood.data.targets import (
    as_cells,
    encode_groups,
    encode_numbers,
    encode_weights,
    find_class,
)
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.inference import Experiment
from melonwood.evaluation.conclusion.summary import summarize
from melonwood.evaluation.external.outputs import (
    Output,
    find_outputs,
    predicts_a_quantity,
    states_its_class,
)
from melonwood.evaluation.leaks import Leaks
from melonwood.evaluation.running.trials import Trial, baselines, predict_baseline
from melonwood.evaluation.scoring.metrics import Metric, choose_metric, ranking
from melonwood.evaluation.scoring.predictions import Predictions, read_output
from melonwood.evaluation.setup.design import Design, Split
from melonwood.evaluation.setup.roles import as_frame, columns
from melonwood.evaluation.setup.target import read_target
from melonwood.evaluation.setup.task import Task, settle_positive, with_budget
from melonwood.metrics import Costs
from melonwood.metrics.labels import affirmative, read_predictions, read_truth
from melonwood.stats.significance import check_alpha


def score_predictions(
    predictions: Any,
    y: Any,
    *,
    models: Iterable[str] | None = None,
    task: str | None = None,
    metric: str | None = None,
    groups: Any = None,
    sample_weight: Any = None,
    costs: Costs | None = None,
    positive: Any = None,
    top: float | str | None = None,
    alpha: float = 0.05,
) -> Comparison:
    """Measure and compare predictions that any tool made, as `melonwood score` does.

    Parameters
    ----------
    predictions : table or dict of shape (n_rows, n_columns)
        Columns of predicted classes, numbers, scores or probabilities. A column whose name ends in
        a class, such as "p_bad", is for that class; any other score is for the positive class.
        Columns that differ only in their class and add up to 1 are one model's.
    y : array-like of shape (n_rows,)
        The true values. No model may have learnt from these rows.
    models : list of str, optional
        The columns to score. By default, all that look like predictions.
    task : {"classification", "regression"}, optional
        By default `infer_task` tells, but whole numbers that only fractions predict are a quantity.
    metric : str, optional
        One of the names that `compare` takes. By default the cost if there are costs, else AUC for
        two classes and scores, accuracy for other classes, or the mean squared error.
    groups : array-like of shape (n_rows,), optional
        Rows that share a value count as one in tests.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts.
    costs : Costs, optional
        Probabilities then give the class of least expected cost.
    positive : label, optional
        The class to flag. By default `metrics.positive_class` chooses it.
    top : int, float or str, optional
        A budget in place of a threshold: how many of these rows can be flagged, or what share
        (0.05 or "5%"). The default metric is then "precision_at_k".
    alpha : float, default=0.05
        The accepted chance of calling any difference real when none is.

    Returns
    -------
    Comparison
        Its `notes` say how each column was read.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.score_predictions({"risk": [0.1, 0.4, 0.35, 0.8]}, [0, 0, 1, 1]).score
    0.75
    """
    check_alpha(alpha)
    table = as_frame(pd.DataFrame(predictions) if isinstance(predictions, dict) else predictions)
    table = table[columns(table, models)] if models else table
    y = as_cells(y, len(table))
    if costs is not None or positive is not None or top is not None:
        if task == "regression":
            raise InputError("--cost, --positive and --top are for classification, not regression.")
        task = "classification"
        positive = costs.positive if costs and positive is None else positive
    elif task is None and predicts_a_quantity(table, y):
        task = "regression"
    y, task, decision = read_target(y, task, to_learn=False)
    classes = read_truth(y)[0] if task == "classification" else None
    if classes and len(classes) == 1:
        classes = sorted([*classes, _absent_class(classes[0], table, positive)])
    outputs, unused = find_outputs(table, classes, every=bool(models))
    classes = classes and _with_predicted(classes, table, outputs)
    test = with_budget(_build_task(y, classes, positive, costs, sample_weight, groups), top)
    if test.top and not models and any(output.scores for output in outputs.values()):
        if unranked := [repr(name) for name, output in outputs.items() if not output.scores]:
            unused.append(f"Left out, having no scores to rank by: {listed(unranked)}.")
        outputs = {name: output for name, output in outputs.items() if output.scores}
    predicted = {name: _read(table, output, test) for name, output in outputs.items()}
    _refuse_unclear_sides(outputs, predicted, test, positive is None)
    result = _compare(predicted, test, metric, alpha)
    general = [note for note in result.notes if note not in test.notes]  # Those are on learning.
    notes = [decision, *_describe(outputs, predicted, test), *unused, *general]
    return dataclasses.replace(result, notes=notes)


def _compare(
    predicted: dict[str, Predictions], task: Task, metric: str | None, alpha: float
) -> Comparison:
    chosen = _choose_metric(metric, task, predicted)
    trials = {name: Trial([predictions], []) for name, predictions in predicted.items()}
    # The best constant for these very rows, which makes it a little hard to beat.
    constant = predict_baseline(task, chosen, np.arange(task.rows), np.arange(task.rows))
    trials |= baselines(predicted, Trial([constant], []), task, chosen)
    experiment = Experiment(task, _design(task), chosen, trials, alpha)
    fixed = [name for name, predictions in predicted.items() if predictions.probabilities is None]
    # Nothing is known of how simple each model is, so none is preferred for that.
    return summarize(dict.fromkeys(predicted, (True, True)), experiment, {}, fixed)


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


def _build_task(
    y: pd.Series, classes: Any, positive: Any, costs: Costs | None, weights: Any, groups: Any
) -> Task:
    truth: Any
    if classes is None:
        truth, labels = encode_numbers(y, None), None
    else:
        truth, labels = read_predictions(y, classes, len(y))[1], np.array(classes)
        positive, costs = settle_positive(classes, truth, positive, costs)
    weights = None if weights is None else encode_weights(weights, len(y))
    groups = None if groups is None else encode_groups(groups, len(y))
    return Task(None, y, truth, labels, positive, costs, weights, groups, None, Leaks([]))


def _read(table: pd.DataFrame, output: Output, task: Task) -> Predictions:
    rows, labels = np.arange(task.rows), None
    if task.classes is None:
        return Predictions(rows, table[output.predicted].to_numpy(np.float64))
    if output.predicted:
        codes = read_predictions(table[output.predicted], task.labels, task.rows)[1]
        labels = task.classes[codes]
    if not output.scores:
        return read_output(task, rows, task.classes, labels, None)

    classes = [task.positive if label is None else label for label in output.scores]
    scores = table[list(output.scores.values())].to_numpy(np.float64)
    is_probability = len(classes) > 1 or np.allclose(scores, scores.clip(0, 1), atol=1e-6)
    if len(classes) == 1:
        if not task.binary:
            raise InputError(
                f"Column {output.columns[-1]!r} is one score, which needs two classes, but the "
                f"columns name {listed(map(repr, task.labels))}. Choose columns with --models."
            )
        classes = [*(label for label in task.labels if label not in classes), *classes]
        scores = np.c_[1 - scores if is_probability else -scores, scores]
    if is_probability:
        labels = None if task.costs else labels
        return read_output(task, rows, classes, labels, scores.clip(0, 1))
    if labels is None:
        labels = _break_even_labels(task, classes, scores, output)
    return read_output(task, rows, classes, labels, None, scores)


def _break_even_labels(task: Task, classes: list[Any], scores: Any, output: Output) -> Any:
    """A bare score implies no threshold, so as many rows are given a class as truly have it."""
    if task.costs and not task.top:
        raise InputError(
            f"Costs need probabilities or classes, but {output.columns[0]!r} holds scores from "
            f"{scores[:, -1].min():g} to {scores[:, -1].max():g}. Convert it, or leave it out."
        )
    others = np.count_nonzero(task.truth != task.labels.index(classes[-1]))
    cut = np.sort(scores[:, -1])[others - 1]
    return np.where(scores[:, -1] > cut, classes[-1], classes[0])


def _refuse_unclear_sides(
    outputs: dict[str, Output], predicted: dict[str, Predictions], task: Task, guessed: bool
) -> None:
    """Where the class of a score was only guessed, a poor AUC may be the guess's fault."""
    lone = {name: output.scores for name, output in outputs.items() if len(output.scores) == 1}
    for name, scores in lone.items():
        ((label, column),) = scores.items()
        remedy = "with --positive" if label is None else "by naming the column p_<class>"
        sure = label is not None and states_its_class(column)
        if label is None or label == task.positive:
            sure, label = sure or not guessed or affirmative(task.labels) is not None, task.positive
        if not sure and ranking(task, predicted[name], task.labels.index(label)).auc < 0.5:
            raise InputError(
                f"Which class are the scores in {column!r} for? They do not look like scores for "
                f"{label!r}. Say which {remedy}."
            )


def _choose_metric(metric: str | None, task: Task, predicted: dict[str, Predictions]) -> Metric:
    if metric is None and task.labels and not (task.costs or task.top):
        ranked = task.binary and all(one.y_score is not None for one in predicted.values())
        metric = "auc" if ranked and not _is_constant(task) else "accuracy"
    chosen = choose_metric(metric, task, {})
    if chosen.overall and _is_constant(task):
        raise InputError(
            f"The metric {chosen.name!r} is undefined here: the truth has only one class or value."
        )
    if lacking := [
        name for name, one in predicted.items() if getattr(one, chosen.needs, 0) is None
    ]:
        raise InputError(
            f"The metric {chosen.name!r} needs {chosen.needs.replace('y_score', 'scores')}, which "
            f"the file does not hold for {listed(map(repr, lacking))}."
            + " Try accuracy."
            * (not task.top)
        )
    return chosen


def _design(task: Task) -> Design:
    words = "the predictions in the file"
    if task.groups is not None:
        words += f", as {counted(task.groups.max() + 1, 'group')}"
    split = Split(np.arange(0), np.arange(task.rows), task.rows)
    warning = (
        "The truth holds one class or value only, so AUC and R² are undefined, and the baseline, "
        "which always gives it, cannot be beaten."
    )
    return Design("holdout", [split], words, task.groups, [warning] * _is_constant(task))


def _is_constant(task: Task) -> bool:
    return bool((task.truth == task.truth[0]).all())


def _describe(
    outputs: dict[str, Output], predicted: dict[str, Predictions], task: Task
) -> Iterator[str]:
    """How each model's columns were understood."""
    for name, output in outputs.items():
        kind = "classes" if task.labels else "numbers"
        parts = [f"{output.predicted!r} as predicted {kind}"] if output.predicted else []
        is_probability = predicted[name].probabilities is not None
        if len(output.scores) > 1:
            parts.append(f"{listed(map(repr, output.scores.values()))} as probabilities")
        elif output.scores:
            ((label, column),) = output.scores.items()
            what = "the probability of" if is_probability else "a score for"
            parts.append(f"{column!r} as {what} {task.positive if label is None else label!r}")
        note = f"Read {', and '.join(parts)}."
        if output.predicted and is_probability and task.costs:
            note += " The costs, applied to the probabilities, take the place of those classes."
        if not (output.predicted or is_probability or task.top):
            note += (
                " It implies no threshold, so as many rows are given that class as truly have it."
            )
        yield note
