"""The report on what a model has learnt."""

from functools import partial
from typing import Any

from markupsafe import Markup

from melonwood import plot
from melonwood._routing import learner_of
from melonwood._wording import counted, listed
from melonwood.insight.explanation import Explanation
from melonwood.plot.style import label
from melonwood.report.blocks import Block, Code, Notes, Picture, Section, Table, Text
from melonwood.report.page import Page
from melonwood.tree.base import SingleTree
from melonwood.tree.export.rulebook import Rulebook
from melonwood.tree.export.svg import draw
from melonwood.tree.export.view import View, rows_text, share_text

_MOST_LISTED = 1_000
_MOST_RULES = 50
_MOST_SQL_LEAVES = 200
_PICTURE_LEAVES = 16
_PICTURE_DEPTH = 3


def explanation_page(result: Explanation, title: str) -> Page:
    """A single tree comes first; then the columns, the rows and the notes."""
    sections = [
        *([] if result.rules is None else _tree_sections(result.model)),
        Section("Which columns matter", _importance(result)),
        Section("How they matter", _dependence(result)),
        Section("Why rows get their predictions", _contributions(result)),
        Section("Coefficients", _coefficients(result)),
        Section("The trees and the rows", _trees_and_rows(result)),
        Section("Labels worth checking", _suspects(result)),
        Section("Notes", [Notes(result.notes)] if result.notes else []),
    ]
    headline = "No column stands out" if result.is_validated else "What the model has learnt"
    if result.leading:
        headline = f"The model relies most on {listed(label(name, 40) for name in result.leading)}"
    lead = result.caution or (
        "This shows what the model uses, not what causes the outcome. Columns that say much the "
        "same share the credit, so each may look less important than it is."
    )
    warnings = () if result.rules is None else result.model.view().remarks
    return Page(title, result.description, headline, lead, sections, warnings)


def _importance(result: Explanation) -> list[Block]:
    if result.importance["importance"].isna().all():
        return []
    header, rows = result.importance_cells()
    caption = result.measure
    if "stderr" in header:
        caption += " Lines span two standard errors either way. A grey bar may be chance."
    shown = "All columns" if len(rows) <= _MOST_LISTED else f"The first {_MOST_LISTED:,} columns"
    return [
        Picture.of(plot.importance, result.importance, "Importance", caption),
        Table(_capitalised(header), rows[:12], beside=True),
        *([Table(_capitalised(header), rows[:_MOST_LISTED], folded=shown)] if rows[12:] else []),
    ]


def _dependence(result: Explanation) -> list[Block]:
    if not result.partial_dependence:
        return []
    text = (
        "Partial dependence: the mean prediction when every row is given the same value in one "
        "column, and keeps the rest. Each picture has its own scale."
    )
    if len(result.classes or ()) > 6:
        text += " It shows the six classes that move most."
    followed = None if result.positive is None else [result.positive]  # To `loc`, [True] is a mask.
    pictures = [
        Picture.of(plot.partial_dependence, table.reindex(columns=followed), label(name, 60), "")
        for name, table in result.partial_dependence.items()
    ]
    return [Text(text), *pictures]


def _contributions(result: Explanation) -> list[Block]:
    if (found := result.contributions) is None:
        return []
    text = (
        f"A contribution is what one cell adds to {found.measure}, as a Shapley value. The base "
        "and a row's contributions add up to that row's score."
    )
    if found.rescaled:
        text += " They are rescaled to follow the model's calibration."
    rows = counted(len(found.values), "row")
    dots = f"A dot for each of {rows}. A grey one is a category, or missing."
    highest = partial(plot.contributions, row=int(found.values.sum(axis=1).argmax()))
    return [
        Text(text),
        Picture.of(plot.contributions, found, "Many rows", dots),
        Picture.of(highest, found, "One row", "Of those rows, the one with the highest score."),
    ]


def _coefficients(result: Explanation) -> list[Block]:
    if (found := result.coefficient_cells()) is None:
        return []
    words, (header, rows) = found
    return [Text(words), Table(header, rows, words=[1])]


def _trees_and_rows(result: Explanation) -> list[Block]:
    pictures: list[Block] = []
    if result.convergence:
        caption = f"{result.convergence} Where the curve is flat, more trees will not help."
        pictures += [Picture.of(plot.oob_curve, result.oob_curve, "Out-of-bag error", caption)]
    if result.proximity_map is not None:
        caption = "Rows lie close together if they often reach the same leaves."
        if "label" in result.proximity_map:
            caption += " The colour is the true value."
        pictures += [Picture.of(plot.proximity_map, result.proximity_map, "Map of rows", caption)]
    return pictures


def _suspects(result: Explanation) -> list[Block]:
    if result.suspect_labels is None:
        return []
    header, rows = result.suspect_cells()
    caption = (
        "The rows that differ most from those in the same leaves, "
        + (
            "with the two classes' frequencies there"
            if result.classes
            else "whose mean is suggested"
        )
        + ". They may be mislabelled, or just unusual. "
        + f"Rows count from {result.suspect_labels.attrs.get('first_row', 0)}."
    )
    words = [1, 2] if result.classes else []
    return [Table(_capitalised(header), rows, caption, words=words)] if rows else []


def _capitalised(header: list[str]) -> list[str]:
    return [{"stderr": "Standard error"}.get(name, name.capitalize()) for name in header]


def _tree_sections(model: Any) -> list[Section]:
    """The picture, the main rules, how the size was chosen, and the SQL."""
    tree, view = learner_of(model), model.view()
    picture = Picture(
        Markup(draw(view, _PICTURE_DEPTH, _PICTURE_LEAVES).inline()),
        "From the root, on the left",
        "Each box gives a condition, the prediction and the rows that reach it. "
        "A dashed box sums up what is not drawn.",
        beside=False,
    )
    grown = (
        f"It was grown on {rows_text(view.tree.weight[0])}. The figures in the picture and the "
        "rules are those of the training rows, so they are optimistic."
    )
    return [
        Section("The tree", [Text(grown), picture]),
        Section("Rules", [_rule_table(view, model.to_rules())]),
        Section("How its size was chosen", _pruning(tree)),
        Section(
            "As SQL", [Code(model.to_sql())] if tree.get_n_leaves() <= _MOST_SQL_LEAVES else []
        ),
    ]


def _rule_table(view: View, rules: Rulebook) -> Table:
    largest = sorted(rules, key=lambda rule: -rule.support)[:_MOST_RULES]
    covered = share_text(sum(rule.coverage for rule in largest))
    caption = f"The {len(largest)} largest of {len(rules):,} rules, which cover {covered} of rows."
    return Table(
        ["If", "Then", "Evidence"],
        [[rule.premise, view.outcome(rule.leaf), view.evidence(rule.leaf)] for rule in largest],
        caption if len(largest) < len(rules) else "",
        words=[1],
    )


def _pruning(tree: SingleTree) -> list[Block]:
    if tree.pruning_ is None:
        return []
    caption = "Each point is a subtree. A gap between the two curves is overfitting."
    return [Text(str(tree.pruning_)), Picture.of(plot.pruning, tree, "Error against size", caption)]
