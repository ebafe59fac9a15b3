"""A single tree's part of a report."""

from typing import Any

from markupsafe import Markup

from melonwood import plot
from melonwood._routing import learner_of
from melonwood.report.blocks import Block, Code, Picture, Section, Table, Text
from melonwood.tree.base import SingleTree
from melonwood.tree.export.rulebook import Rulebook
from melonwood.tree.export.svg import draw
from melonwood.tree.export.view import View, rows_text, share_text

_MOST_RULES = 50
_MOST_SQL_LEAVES = 200
_PICTURE_LEAVES = 16
_PICTURE_DEPTH = 3


def tree_sections(model: Any) -> list[Section]:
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
