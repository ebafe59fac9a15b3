"""The report on a single tree."""

import numpy as np
from markupsafe import Markup

from melonwood import plot
from melonwood.report.blocks import Block, Code, Picture, Section, Table, Text
from melonwood.report.page import Page
from melonwood.tree.base import SingleTree
from melonwood.tree.export.rulebook import Rulebook, write_rules
from melonwood.tree.export.sql import write_sql
from melonwood.tree.export.svg import draw
from melonwood.tree.export.view import View, rows_text, share_text

_MOST_RULES = 50
_MOST_SQL_LEAVES = 200
_PICTURE_LEAVES = 16
_PICTURE_DEPTH = 3


def tree_page(name: str, tree: SingleTree, view: View) -> Page:
    """The picture, the main rules, how the size was chosen, and the SQL."""
    rules, leaves = write_rules(view), tree.get_n_leaves()
    importances = tree.feature_importances_
    used = [view.schema.names[i] for i in np.argsort(-importances, kind="stable") if importances[i]]
    lead = f"It was grown on {rows_text(view.tree.weight[0])}. "
    if used:
        lead += f"It uses {len(used)} of {len(importances)} columns, led by {', '.join(used[:3])}. "
    picture = Picture(
        Markup(draw(view, _PICTURE_DEPTH, _PICTURE_LEAVES).inline()),
        "From the root, on the left",
        "Each box gives a condition, the prediction and the rows that reach it. "
        "A dashed box sums up what is not drawn.",
        beside=False,
    )
    sql: list[Block] = [Code(write_sql(view, None))] if leaves <= _MOST_SQL_LEAVES else []
    return Page(
        title=name,
        subtitle=type(tree).__name__,
        headline=f"A tree with {leaves:,} {'leaf' if leaves == 1 else 'leaves'}",
        lead=lead + "The shares below are those of the training rows, so they are optimistic.",
        warnings=view.remarks,
        sections=[
            Section("The tree", [picture]),
            Section("Rules", [_rule_table(view, rules), *map(Text, view.notes)]),
            Section("How its size was chosen", _pruning(tree)),
            Section("As SQL", sql),
        ],
    )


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
