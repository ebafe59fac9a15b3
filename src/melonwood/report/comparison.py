"""The report on a comparison: the verdict, the evidence, and how it was obtained."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from melonwood import plot
from melonwood._wording import counted, decimals_for, figure, listed
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.conclusion.cost_ranges import ratio_text
from melonwood.evaluation.conclusion.verdict import called
from melonwood.evaluation.scoring.metrics import METRICS
from melonwood.report.blocks import Block, Code, Facts, Notes, Picture, Section, Table, Text
from melonwood.report.page import Page, bare
from melonwood.stats.significance import p_figure

_MOST_CLASSES = 30
_BUDGET_FACTORS = (0.25, 0.5, 1, 2, 4)
_MEANINGS = {
    "training": "The first column's measure, on rows that the model had learnt from.",
    "baseline": "Ignores every column, and gives all rows the same prediction.",
    "last value": "Repeats the latest value of the training rows, for each series apart.",
    "same hour": "Repeats the latest training value at the same hour of the day.",
    "same weekday": "Repeats the latest training value at the same time of the week.",
    "same season": "Repeats the latest training value at the same time of the year.",
    "flag all": "Gives every row the positive class.",
    "flag none": "Gives no row the positive class.",
}


def write_report(
    result: Comparison,
    path: str | os.PathLike[str],
    *,
    title: str = "Model comparison",
    reading: Sequence[str] = (),
) -> None:
    """Write the page for `result`. `reading` holds the notes on how its file was read."""
    lead, *warnings = result.verdict.split(" Warning: ")
    sections = [
        Section("The scores", list(_scores(result.as_shown()))),
        Section("What the budget catches", list(_budget(result))),
        Section("Over time", list(_over_time(result.as_shown()))),
        Section("What the mistakes cost" if result.costs else "The mistakes", [*_mistakes(result)]),
        Section("Ranking and probabilities", list(_curves(result))),
        Section("The data and the method", list(_method(result, reading))),
        Section("To repeat this run", [Code(result.repeat)]),
    ]
    Page(title, result.heading, result.headline, lead, sections, warnings).write(path)


def fragment(result: Comparison) -> str:
    """The verdict, the scores and the notes, for a notebook."""
    return bare([Text(result.verdict), _score_table(result, result.heading), Notes(_notes(result))])


def _scores(result: Comparison) -> Iterator[Block]:
    better = "Higher" if result.higher_is_better else "Lower"
    yield _score_table(
        result,
        f"The verdict rests on the first column: {result.metric_label}. {better} is better. "
        "In italics: trivial rules to beat.",
    )
    yield _meanings(result)
    overfit = " A far better training score is a sign of overfitting."
    trained = result.summary["train"].notna().any()
    caption = "Each model's score" + (
        ", with the range that chance leaves open." if result.test else "."
    )
    yield Picture.of(plot.scores, result, "How well each does", caption + overfit * bool(trained))
    caption = "Models meet the same rows, so a lead can be clear where the scores' ranges overlap."
    caption = caption if result.test else "No test is valid here, so any lead may be chance."
    yield Picture.of(plot.differences, result, "How far ahead", caption)
    if result.test:
        yield _lead_table(result)


def _score_table(result: Comparison, caption: str) -> Table:
    table = result.table()
    names = table.index.tolist()
    return Table(
        ["Model", *map(_title, table)],
        list(table.itertuples()),
        caption,
        strong=[row for row, name in enumerate(names) if name == result.recommended],
        faint=[row for row, name in enumerate(names) if name in result.references],
    )


def _meanings(result: Comparison) -> Table:
    meanings = _MEANINGS | {name: metric.meaning for name, metric in METRICS.items()}
    rows = [
        (_title(n), meanings[n]) for n in [*result.table(), *result.references] if n in meanings
    ]
    return Table(["Term", "Meaning"], rows, words=[1], folded="What the terms mean")


def _title(name: str) -> str:
    return (name in METRICS and METRICS[name].title) or name.replace("_", " ").capitalize()


def _lead_table(result: Comparison) -> Table:
    pairs = result.leads
    places = decimals_for(result.score or pairs["lead"].abs().max(), 3)
    rows = [
        (
            f"{pair.a} over {pair.b}",
            figure(pair.lead, places),
            "–" if math.isnan(pair.low) else " to ".join(figure(x, places) for x in pair[4:6]),
            p_figure(pair.pvalue),
            _finding(pair.lead, pair.pvalue < result.alpha),
        )
        for pair in pairs.itertuples()
    ]
    header = ["Pair", "Lead", f"{100 * (1 - result.alpha):g}% interval", "p", "Finding"]
    caption = (
        "Testing many pairs invites false alarms, so the figures allow for their number (Holm's "
        "method). “Cannot separate” does not mean equal: the interval shows what is still possible."
    )
    return Table(header, rows, caption, words=[4], folded="The test of each pair")


def _finding(lead: float, clear: bool) -> str:
    return "cannot separate" if not clear else "better" if lead > 0 else "worse"


def _budget(result: Comparison) -> Iterator[Block]:
    if result.top is None or not result.rankings:
        return
    yield _gains(result)
    name = next(n for n in [result.recommended, *result.rankings] if n in result.rankings)
    ranking, rows = result.rankings[name], []
    for share in (result.top * factor for factor in _BUDGET_FACTORS if result.top * factor < 1):
        rates = (f"{rate(share):.1%}" for rate in (ranking.precision_at, ranking.recall_at))
        rows.append((f"{100 * share:.3g}%", *rates, f"{ranking.lift_at(share):.2f}"))
    yield Table(
        ["Rows flagged", "Precision", "Caught", "Lift"],
        rows,
        f"If the budget changed, for {called(name)}."
        + " The folds are pooled here, as in the chart." * (len(result.scores) > 1),
        strong=[_BUDGET_FACTORS.index(1)],
        beside=True,
    )


def _gains(result: Comparison) -> Picture:
    caption = (
        "How much of the class is caught as more rows are flagged. The upper guide is a perfect "
        "ranking, and the lower a random pick."
    )
    return Picture.of(plot.gains, result, "Gains", caption)


def _over_time(result: Comparison) -> Iterator[Block]:
    if (periods := result.periods) is None:
        return
    caption = (
        "At each upright line the models learn from all earlier rows. An error that climbs from "
        "there shows how soon a model needs training again."
    )
    yield Picture.of(plot.error_over_time, result, "Error over time", caption)
    places = decimals_for(result.score or periods.abs().max(axis=None), 3)
    ends = pd.Series([time for period in periods.index for time in period[:2]]).astype(str)
    rows = [
        (f"{start} to {end}", f"{period[2]:,}", *(figure(score, places) for score in scores))
        for start, end, (period, *scores) in zip(
            ends[::2], ends[1::2], periods.itertuples(), strict=True
        )
    ]
    yield Table(["Period", "Rows", *periods], rows, f"Each period's {result.metric_label}.")


def _mistakes(result: Comparison) -> Iterator[Block]:
    if result.metric in METRICS and METRICS[result.metric].of_top:  # No threshold decides.
        return
    if result.task == "regression":
        caption = "Each dot is a test row. Perfect predictions would lie on the line."
        yield Picture.of(plot.predictions, result, "Predictions against the truth", caption)
        caption = "A narrow peak at zero is best. The outer 1% of the errors are not drawn."
        yield Picture.of(plot.residuals, result, "The spread of the errors", caption)
        return
    name = result.recommended or result.ranked[0]
    confusion = result.confusions[name]
    caption = (
        "Right decisions are green and mistakes amber, shaded by their share of each true class."
    )
    yield Picture.of(plot.confusion, confusion, f"The decisions of {called(name)}", caption)
    if result.cost_by_ratio is None:
        yield from _calibration(result)
        yield _class_table(confusion.per_class, name)
        return
    if result.rankings:
        caption = "A lower threshold flags more rows: fewer misses, but more false alarms."
        yield Picture.of(plot.thresholds, result, "If the threshold moved", caption)
    caption = (
        "Each model at the threshold that the costs imply. Above 100%, a trivial rule is cheaper."
    )
    title = "If the costs were different" if result.costs else "If mistakes had different costs"
    yield Picture.of(plot.cost_by_ratio, result, title, caption)
    assert result.cost_ranges is not None
    yield Table(
        ["Miss : false alarm", "Cheapest"],
        [
            (" to ".join(map(ratio_text, dict.fromkeys([run.low, run.high]))), run.model)
            for run in result.cost_ranges.itertuples()
        ],
        "What cost least on the test rows. These leads are untested: small ones may be chance.",
        words=[1],
        beside=True,
    )


def _class_table(per_class: Any, model: str) -> Table:
    weakest = per_class.sort_values("f1", kind="stable").head(_MOST_CLASSES)
    rows = [
        (str(name), f"{count:,.0f}", *(figure(rate, 3) for rate in rates))
        for name, count, *rates in weakest.itertuples()
    ]
    caption = f"How {called(model)} does on each class, weakest first."
    if len(weakest) < len(per_class):
        caption += f" The other {len(per_class) - len(weakest):,} classes are not listed."
    folded = "Each class in turn" if len(rows) > 10 else ""
    return Table(["Class", "Rows", "Precision", "Recall", "F1"], rows, caption, folded=folded)


def _curves(result: Comparison) -> Iterator[Block]:
    if not result.rankings:
        return
    if len(result.scores) > 1:
        yield Text(
            "The curves pool one test of each row, so their figures can differ a little from the "
            "table's, which are means over all splits."
        )
    caption = "Every threshold at once. Nearer the top left is better; the diagonal is guessing."
    yield Picture.of(plot.roc, result, "ROC curve", caption)
    caption = "How many flags are right as more of the class is caught. The level line is guessing."
    yield Picture.of(plot.pr, result, "Precision and recall", caption)
    if result.top is None:
        yield _gains(result)
    caption = (
        "The least cost for any mix of costs and class priors, with hindsight. Lower is better."
    )
    yield Picture.of(plot.cost_curve, result, "Cost curve", caption)
    if result.cost_by_ratio is not None:
        yield from _calibration(result)


def _calibration(result: Comparison) -> Iterator[Block]:
    if len(result.calibration):
        caption = "On the diagonal, a probability of 0.1 comes true one time in ten."
        yield Picture.of(plot.calibration, result, "Can the probabilities be trusted?", caption)


def _method(result: Comparison, reading: Sequence[str]) -> Iterator[Block]:
    columns = f", {counted(result.columns, 'column')} to learn from" if result.columns else ""
    test = result.test and f"{result.test}, at the {100 * result.alpha:g}% level"
    facts = {
        "Table": counted(result.rows, "row") + columns,
        "Classes": result.classes and listed(map(str, result.classes)),
        "Positive class": result.positive,
        "Costs": result.costs if result.costs and result.costs.matrix is None else None,
        "Budget": result.top and f"{100 * result.top:.3g}% of the rows",
        "Scored by": result.design,
        "Test": test or "none is valid for this design",
    }
    yield Facts({name: str(value) for name, value in facts.items() if value is not None})
    if result.costs and result.costs.matrix is not None and result.classes:
        classes, matrix = result.classes[:_MOST_CLASSES], result.costs.matrix_for(result.classes)
        rows = [
            (c, *map("{:g}".format, row[: len(classes)]))
            for c, row in zip(classes, matrix, strict=False)
        ]
        yield Table(["Truth", *classes], rows, "The cost of each prediction, given the truth.")
    if notes := [*reading, *_notes(result)]:
        yield Notes(notes)


def _notes(result: Comparison) -> list[str]:
    return [note for note in result.notes if note not in result.verdict]
