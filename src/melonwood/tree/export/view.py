"""A tree in its table's terms: the conditions on its branches and the outcomes of its nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood.data.schema import Schema
from melonwood.tree.export.conditions import Condition, printable
from melonwood.tree.level_keys import with_listed_levels
from melonwood.tree.structure import LEAF, MIXED, Tree

# Past this many, the levels of an empty branch are shown together as "not in {the others}".
_MOST_EMPTY_LEAVES = 50

BY_COST = "Each leaf gives the class of least expected cost, not the most common one."
_OF_A_FOREST = (
    "This is one of a forest's trees. Its rows are weighted draws, and its leaves are smoothed as "
    "the forest's are. A category that training never saw is shown as going with missing values, "
    "but may take the other branch."
)
MIXING_NOTE = (
    "At a missing value or an unseen category the model mixes all branches by their training "
    "weight. This export follows one branch, so it can differ from the model on such rows, and "
    "only those."
)


class Branch(NamedTuple):
    node: int
    condition: Condition


class Visit(NamedTuple):
    node: int
    depth: int
    condition: Condition | None  # On the branch that leads here.
    path: dict[int, Condition]  # All that is known here, as one condition for each column.

    def wording(self, most_levels: int | None = None) -> str:
        if self.condition is None:
            return "all rows"
        # The path's condition leaves out the values that went another way further up.
        shown, merged = self.condition, self.path[self.condition.position]
        if merged.levels is not None or merged.column.ordered:
            shown = merged
        elif shown.missing != merged.missing:
            shown = replace(shown, missing=merged.missing)
        return shown.wording(exact=False, most_levels=most_levels)


ROOT = Visit(0, 0, None, {})


@dataclass(frozen=True, eq=False)
class View:
    """Every row takes exactly one branch here, even where the model would mix them."""

    tree: Tree
    schema: Schema
    classes: NDArray[Any] | None = None
    winners: NDArray[np.int64] | None = None  # Each node's class, as a position in `classes`.
    remarks: tuple[str, ...] = ()  # On how to read the figures.
    joined: NDArray[np.bool_] | None = None  # The splits that are shown as leaves.

    def __post_init__(self) -> None:
        if self.tree.level_keys:
            object.__setattr__(self, "tree", with_listed_levels(self.tree))

    def deciding(
        self, probabilities: NDArray[np.float64], decisions: NDArray[Any], *remarks: str
    ) -> "View":
        """The same splits, with the probabilities and the decisions of a model that wraps them.

        Parameters
        ----------
        probabilities : ndarray of shape (n_nodes, n_classes)
            In the order of `classes`. The present ones are `tree.value`.
        decisions : ndarray of shape (n_nodes,)
            The class that each node predicts.
        *remarks : str
            On how to read the figures. They follow the present ones, apart from `BY_COST`, which
            was about the decisions that these replace.

        Returns
        -------
        View
        """
        assert self.classes is not None
        return replace(
            self,
            tree=replace(self.tree, value=np.asarray(probabilities, np.float64)),
            winners=np.searchsorted(self.classes, decisions),
            remarks=(*(remark for remark in self.remarks if remark != BY_COST), *remarks),
        )

    def merged(self, results: list[Any]) -> "View":
        """This view, with a leaf in place of each subtree whose leaves all have the same result."""
        tree, codes = self.tree, pd.factorize(np.array(results, object))[0][self.first_leaf]
        differences = tree.over_children(codes != codes[tree.parent])
        return replace(self, joined=tree.over_subtrees(differences) == 0)

    @cached_property
    def first_leaf(self) -> NDArray[np.int64]:
        """For each node, the leaf that its first branches lead to."""
        tree = self.tree
        below = np.where(tree.column == LEAF, np.arange(len(tree)), tree.first_child)
        while (tree.column[below] != LEAF).any():
            below = below[below]
        return below

    @cached_property
    def predictions(self) -> list[Any]:
        if self.classes is None:
            return self.tree.value[self._deciding, 0].tolist()
        labels = [
            label.item() if self.classes.dtype.kind in "biufU" else label for label in self.classes
        ]
        return [labels[winner] for winner in np.asarray(self.winners)[self._deciding].tolist()]

    @cached_property
    def _deciding(self) -> NDArray[np.int64]:
        """Each node itself, but a merged one predicts exactly as its leaves do."""
        nodes = np.arange(len(self.tree))
        return nodes if self.joined is None else np.where(self.joined, self.first_leaf, nodes)

    @cached_property
    def leaves_under(self) -> NDArray[np.int64]:
        sizes = self.tree.as_leaves(self.schema.level_counts) * (self.tree.column == LEAF)
        return self.tree.over_subtrees(sizes).astype(np.int64)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.tree.level_keys is not None:
            return (_OF_A_FOREST,)
        return (MIXING_NOTE,) if self.tree.mixes else ()

    @property
    def splits(self) -> NDArray[np.intp]:
        """The nodes that are shown as splits."""
        return self.tree.splits if self.joined is None else np.flatnonzero(~self.joined)

    def is_leaf(self, node: int) -> bool:
        return self.tree.column[node] == LEAF if self.joined is None else self.joined[node]

    def confidence(self, node: int) -> float | None:
        """The node's probability of the class that it predicts."""
        if self.winners is None:
            return None
        return float(self.tree.value[node, self.winners[self._deciding[node]]])

    def outcome(self, node: int) -> str:
        prediction = self.predictions[node]
        return figure_text(prediction, 6) if self.classes is None else printable(prediction)

    def evidence(self, node: int) -> str:
        weight, confidence = float(self.tree.weight[node]), self.confidence(node)
        if weight == 0:
            return "no rows"
        if confidence is None:
            deviation = self.tree.impurity[node] ** 0.5 * self.tree.unit
            if np.isnan(deviation) or self.tree.level_keys is not None:  # Forests do not keep it.
                return rows_text(weight)
            return f"{rows_text(weight)}, sd {figure_text(deviation, 3)}"
        return f"{rows_text(weight)}, {share_text(confidence)}"

    def walk(self, max_depth: float = np.inf) -> Iterator[Visit]:
        """Every node, in reading order."""
        waiting = [ROOT]
        while waiting:
            yield (visit := waiting.pop())
            if visit.depth < max_depth:
                waiting += reversed(self.below(visit))

    def below(self, visit: Visit) -> list[Visit]:
        visits = []
        for node, condition in self.branches(visit.node):
            known = visit.path.get(condition.position)
            path = visit.path | {condition.position: known & condition if known else condition}
            visits.append(Visit(node, visit.depth + 1, condition, path))
        return visits

    def branches(self, node: int) -> list[Branch]:
        """A node's branches. An empty branch appears once for each of its levels."""
        tree = self.tree
        if self.is_leaf(node):
            return []
        children, position = tree.children(node), int(tree.column[node])
        column, heaviest = self.schema.features[position], tree.heaviest_branch[node]
        mixed = tree.missing_branch[node] == MIXED
        takes_missing = children[heaviest if mixed else tree.missing_branch[node]]
        says_missing = not mixed and (
            column.missing != "none" or takes_missing != children[heaviest]
        )

        def branch(child: int, **test: Any) -> Branch:
            return Branch(
                child, Condition(position, column, child == takes_missing, says_missing, **test)
            )

        threshold = float(tree.threshold[node])
        if tree.level_start[node] < tree.level_start[node + 1]:
            groups, rest = self._level_groups(node, takes_missing)
        elif column.kind == "boolean" and threshold < 1:
            groups, rest = [(children[0], [0]), (children[1], [1])], None
        elif column.kind == "boolean":
            # It sets missing values apart. Levels merge with levels, but not with bounds.
            groups, rest = [(children[0], [0, 1]), (children[1], [])], children[0]
        else:
            return [branch(children[0], high=threshold), branch(children[1], low=threshold)]
        others = frozenset(level for child, levels in groups if child != rest for level in levels)
        return [
            branch(child, levels=others, negated=True)
            if child == rest
            else branch(child, levels=frozenset(levels))
            for child, levels in groups
        ]

    def _level_groups(
        self, node: int, takes_missing: int
    ) -> tuple[list[tuple[int, list[int]]], int | None]:
        """Each branch's child and levels, and the child that also takes all other values."""
        tree, children = self.tree, self.tree.children(node)
        span = slice(tree.level_start[node], tree.level_start[node + 1])
        levels = tree.levels[span].tolist()
        groups: list[tuple[int, list[int]]] = [(child, []) for child in children]
        for level, branch in zip(levels, tree.level_branch[span].tolist(), strict=True):
            groups[branch][1].append(level)
        if tree.weight[children[-1]] > 0:
            is_boolean = self.schema.features[tree.column[node]].kind == "boolean"
            return groups, None if is_boolean else takes_missing
        known = int(self.schema.level_counts[tree.column[node]])
        if known - len(levels) > _MOST_EMPTY_LEAVES:
            return groups, children[-1]
        groups[-1:] = [(children[-1], [level]) for level in set(range(known)) - set(levels)]
        return sorted(groups, key=lambda group: group[1]), takes_missing


def figure_text(number: float, digits: int) -> str:
    """About so many significant digits, but all of a large number's."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def rows_text(weight: float) -> str:
    count = f"{weight:,.2f}".rstrip("0").rstrip(".") if weight >= 0.01 else f"{weight:.2g}"
    return f"{count} {'row' if count == '1' else 'rows'}"


def share_text(share: float) -> str:
    """A percentage that rounds neither to none nor to all unless it is so."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"
