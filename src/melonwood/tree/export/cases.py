"""One tree as an SQL expression: a CASE and, for the rows that the tree mixes, a weighted sum."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from melonwood._model.links import Numbers
from melonwood.tree.export.conditions import Condition
from melonwood.tree.export.steps import total
from melonwood.tree.export.view import Branch, View
from melonwood.tree.structure import LEAF, MIXED, Tree

_MOST_BRACKETS = 20  # SQLite's parser may have room for only 100 symbols.


@dataclass(frozen=True)
class Cases:
    """Writes a tree, given the SQL for a condition and for a number."""

    view: View
    test: Callable[[Condition], str]
    number: Callable[[float], str]
    indent: str = "  "

    def score(self, values: Numbers) -> str:
        """Each row's entry of `values`, which has one for each node; or its mix of them."""
        tree = self.view.tree
        blended = tree.means_of_leaves(values[:, None])[:, 0] if tree.mixes else values
        return self.answer(values.tolist(), blended.tolist(), self.number, lambda: self.mix(values))

    def answer(
        self,
        results: list[Any],
        blended: list[Any],
        literal: Callable[[Any], str],
        mixed: Callable[[], str],
        merge: bool = True,
    ) -> str:
        """The result of each row's leaf.

        A row that is divided over a whole subtree gets its root's entry of `blended`. For one that
        later splits still steer, the CASE is NULL, and `mixed` writes the answer.
        """
        keys = results if merge else list(range(len(results)))
        view, tree = self.view.merged(keys), self.view.tree
        steered = _steered(tree) if tree.mixes else None
        falls_through = False

        def result(node: int) -> str:
            return literal(results[view.first_leaf[node]])

        def clauses(node: int, indent: str) -> list[str | tuple[int, str]]:
            """The lines that decide a node, with (node, indent) in place of those of its children.

            The largest branch carries on in the same CASE. Nesting then grows with the logarithm
            of the tree's size, not with its depth, and stays within what databases parse.
            """
            nonlocal falls_through
            if view.is_leaf(node):
                return [f"{indent}ELSE {result(node)}"]
            *others, last = branches = _distinct_branches(view, node, keys)
            found: list[str | tuple[int, str]] = []
            if steered is not None and tree.missing_branch[node] == MIXED:
                falls_through |= steered[node]
                then = "NULL" if steered[node] else literal(blended[node])
                takers = (child for child, condition in branches if _takes_unknown(condition))
                if not any(view.is_leaf(child) and result(child) == then for child in takers):
                    found.append(f"{indent}WHEN {self._unknown(node, last.condition)} THEN {then}")
            for child, condition in others:
                when = f"{indent}WHEN {self.test(condition)} THEN"
                if view.is_leaf(child):
                    found.append(f"{when} {result(child)}")
                else:
                    found += [f"{when} CASE", (child, indent + self.indent), f"{indent}END"]
            return [*found, (last.node, indent)]

        if view.is_leaf(0):
            return f"CASE WHEN 1 = 1 THEN {result(0)} END"
        lines: list[str] = []
        waiting: list[str | tuple[int, str]] = ["END", (0, self.indent), "CASE"]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                lines.append(item)
            else:
                waiting += reversed(clauses(*item))
        case = "\n".join(lines)
        return f"COALESCE({case},\n{mixed()})" if falls_through else case

    def mix(self, values: Numbers) -> str:
        """The sum over the leaves of their `values`, each times the row's fraction in that leaf."""
        results, tree, number = values.tolist(), self.view.tree, self.number
        view = self.view.merged(results)
        sums: dict[int, list[str]] = {}  # A nested sum, then the terms that lay too deep for it.
        depths: dict[int, int] = {}
        shares = (tree.weight / np.maximum(tree.weight[tree.parent], 1e-300)).tolist()
        for node in view.splits[::-1].tolist():
            # The largest goes first, where its brackets take least room in a parser.
            branches = _distinct_branches(view, node, results)[::-1]
            unknown = self._unknown(node, branches[0].condition)
            start = f"CASE WHEN {unknown} THEN"
            terms, apart, depth = [], [], 0
            for child, condition in (branch for branch in branches if branch.node in sums):
                fraction = f"{start} {number(shares[child])} WHEN {self.test(condition)} THEN 1"
                nested, *below = (f"{term} * {fraction} ELSE 0 END" for term in sums.pop(child))
                if depths[child] < _MOST_BRACKETS:
                    terms.append(nested)
                    depth = max(depth, depths[child] + 1)
                else:
                    apart.append(nested)
                apart += below
            leaves = {
                c: results[view.first_leaf[c]] for c in tree.children(node) if view.is_leaf(c)
            }
            if any(leaves.values()):
                blend = math.fsum(shares[child] * value for child, value in leaves.items())
                whens = (
                    f" WHEN {self.test(condition)} THEN {number(leaves[child])}"
                    for child, condition in branches
                    if leaves.get(child)
                )
                terms.append(f"{start} {number(blend)}{''.join(whens)} ELSE 0 END")
            sums[node], depths[node] = [total(terms or ["0"], "\n"), *apart], depth
        return total(sums.get(0, [number(results[view.first_leaf[0]])]), "\n")

    def _unknown(self, node: int, like: Condition) -> str:
        """The test for a value at which this split mixes its branches."""
        tree, column = self.view.tree, like.column
        if like.levels is None or column.kind == "boolean":
            return self.test(Condition(like.position, column, True, True, low=math.inf))
        known: Any = tree.levels[tree.level_start[node] : tree.level_start[node + 1]].tolist()
        if tree.weight[tree.children(node)[-1]] == 0:
            known = range(len(column.levels))
        other = Condition(like.position, column, True, True, levels=frozenset(known), negated=True)
        return self.test(other)


def _steered(tree: Tree) -> list[bool]:
    """For each node, whether any split below it reads another column."""
    differs = (tree.column != LEAF) & (tree.column != tree.column[tree.parent])
    return (tree.over_subtrees(tree.over_children(differs)) > 0).tolist()


def _takes_unknown(condition: Condition) -> bool:
    is_closed = condition.levels is None or condition.column.kind == "boolean"
    return condition.missing and (is_closed or condition.negated)


def _distinct_branches(view: View, node: int, results: list[Any]) -> list[Branch]:
    """A node's branches, with leaves of one result joined, and the largest last."""
    alike: dict[tuple[bool, Any], list[Branch]] = {}
    for branch in view.branches(node):
        is_leaf = view.is_leaf(branch.node)
        key = results[view.first_leaf[branch.node]] if is_leaf else branch.node
        alike.setdefault((is_leaf, key), []).append(branch)
    branches = [
        Branch(group[0].node, reduce(operator.or_, (branch.condition for branch in group)))
        for group in alike.values()
    ]

    def rank(branch: Branch) -> tuple[int, bool, bool]:
        size = 1 if view.is_leaf(branch.node) else view.leaves_under[branch.node]
        return size, branch.condition.negated, branch.condition.missing

    last = max(branches, key=rank)
    return [*(branch for branch in branches if branch is not last), last]
