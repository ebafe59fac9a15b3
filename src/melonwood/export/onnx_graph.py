"""An ONNX graph under construction, and the sums of trees within it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from melonwood.limits import MAX_ONNX_BYTES, require_within
from melonwood.tree.structure import LEAF, MIXED, Tree

ML = "ai.onnx.ml"
# Trees that need a value for each row and tree, or split, go a few at a time to bound memory.
_TREES_AT_ONCE = 16


class Graph:
    """Nodes and constants. A value is known by its name, and anything else becomes a constant."""

    def __init__(self, taken: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix, self._bytes = "_", 0
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def add(self, op: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        output = output or f"{self._prefix}v{len(self.nodes)}"
        self.nodes.append(self._counted(helper.make_node(op, names, [output], **attributes)))
        return output

    def double(self, value: str) -> str:
        return self.add("Cast", value, to=TensorProto.DOUBLE)

    def take(self, table: Any, places: str) -> str:
        """The rows of `table` at `places`, which are doubles."""
        return self.add("Gather", table, self.add("Cast", places, to=TensorProto.INT64))

    def stack(self, columns: Sequence[str]) -> str:
        return self.add("Concat", *(self.add("Unsqueeze", c, [1]) for c in columns), axis=1)

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}c{len(self.constants)}"
        self.constants.append(self._counted(numpy_helper.from_array(np.asarray(value), name)))
        return name

    def _counted(self, part: Any) -> Any:
        self._bytes += part.ByteSize()
        remedy = "Fit fewer or smaller trees (n_estimators, max_leaf_nodes)."
        require_within(self._bytes, MAX_ONNX_BYTES, "bytes of ONNX", remedy)
        return part


def sum_of_trees(
    graph: Graph, trees: list[Tree], features: dict[int, str], level_counts: NDArray[np.int64]
) -> Any:
    """Rows by outputs: the sum of each row's leaves. It has one row if no tree splits."""
    total: Any = sum((t.value for t in trees if len(t) == 1), np.zeros_like(trees[0].value[:1]))
    binary, parts = [], []
    for tree in (tree for tree in trees if len(tree) > 1):
        if tree.mixes or tree.child_count.max() > 2:
            parts.append(_mixed(graph, tree, *_inputs(graph, [tree], features, level_counts)))
        else:
            binary.append(tree)
    is_light = all(_has_one_output(tree) and not len(tree.levels) for tree in binary)
    step = len(trees) if is_light else _TREES_AT_ONCE
    for some in (binary[start : start + step] for start in range(0, len(binary), step)):
        parts.append(_binary(graph, some, *_inputs(graph, some, features, level_counts)))
    for part in parts:
        total = graph.add("Add", part, total)
    return total


def _has_one_output(tree: Tree) -> bool:
    return bool(tree.value.any(axis=0).sum() <= 1)


def _inputs(
    graph: Graph, trees: list[Tree], features: dict[int, str], level_counts: NDArray[np.int64]
) -> tuple[str, list[NDArray[np.int64]]]:
    """A matrix that the trees only cut and, for each tree, the column of it that each node reads.

    A category is looked up first: in a tree's keys, or in a split's table of branches.
    """
    tables: dict[int, dict[bytes, int]] = {}  # For each feature; b"" stands for its own value.
    places = []

    def place(feature: int, table: Any = ()) -> int:
        known = tables.setdefault(feature, {})
        return known.setdefault(np.asarray(table, np.float64).tobytes(), len(known))

    for tree in trees:
        within, listed = np.zeros(len(tree), np.int64), tree.listed_levels > 0
        is_cut, keys = (tree.column != LEAF) & ~listed, tree.level_keys or {}
        read, which = np.unique(tree.column[is_cut], return_inverse=True)
        within[is_cut] = np.take([place(at, keys.get(at, ())) for at in read.tolist()], which)
        for node in np.flatnonzero(listed).tolist():
            feature = int(tree.column[node])
            within[node] = place(feature, _branches(tree, node, int(level_counts[feature])))
        places.append(within)
    blocks, starts, width = [], np.zeros(len(level_counts), np.int64), 0
    for feature, known in tables.items():
        value, starts[feature], width = features[feature], width, width + len(known)
        own = graph.add("Unsqueeze", value, [1])
        if list(known) == [b""]:
            blocks.append(own)
            continue
        size = max(map(len, known))
        table = np.column_stack([np.frombuffer(key or bytes(size)) for key in known])
        row = graph.add("Where", graph.add("IsNaN", value), 0.0, graph.add("Add", value, 1.0))
        block = graph.take(table, row)
        is_own = [not key for key in known]
        blocks.append(graph.add("Where", is_own, own, block) if any(is_own) else block)
    columns = [starts[tree.column] + within for tree, within in zip(trees, places, strict=True)]
    return graph.add("Concat", *blocks, axis=1), columns


def _branches(tree: Tree, node: int, levels: int) -> NDArray[np.float64]:
    """The branch of a missing value, of each level, and of an unseen one. NaN is as if missing."""
    table, span = np.full(max(levels, 2) + 2, np.nan), slice(*tree.level_start[node : node + 2])
    if tree.weight[tree.children(node)[-1]] == 0:
        table[1 : 1 + levels] = tree.child_count[node] - 1
    table[1 + tree.levels[span]] = tree.level_branch[span]
    return table


def _binary(graph: Graph, trees: list[Tree], matrix: str, columns: list[NDArray[np.int64]]) -> str:
    """One TreeEnsemble node. Its leaves hold one number, so a leaf with more is looked up."""

    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes, outputs = [len(tree) for tree in trees], trees[0].value.shape[1]
    roots, is_leaf = np.cumsum(sizes) - sizes, joined("column") == LEAF
    number = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    left = (joined("first_child") + np.repeat(roots, sizes))[~is_leaf]
    values, is_direct = joined("value")[is_leaf], all(map(_has_one_output, trees))
    if is_direct:
        targets, weights = np.abs(values).argmax(axis=1), values.sum(axis=1)
    else:
        values, weights = np.unique(values, axis=0, return_inverse=True)
        targets = np.repeat(np.arange(len(trees)), sizes)[is_leaf]
    found = graph.add(
        "TreeEnsemble",
        matrix,
        domain=ML,
        n_targets=outputs if is_direct else len(trees),
        tree_roots=number[roots].tolist(),
        nodes_modes=np.zeros(len(left), np.uint8),  # <=
        nodes_featureids=np.concatenate(columns)[~is_leaf].tolist(),
        nodes_splits=np.where(joined("listed_levels") > 0, 0.5, joined("threshold"))[~is_leaf],
        nodes_missing_value_tracks_true=(1 - joined("missing_branch")[~is_leaf]).tolist(),
        nodes_truenodeids=number[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=number[left + 1].tolist(),
        nodes_falseleafs=is_leaf[left + 1].astype(int).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights.astype(np.float64),
    )
    return (
        found if is_direct else graph.add("ReduceSum", graph.take(values, found), [1], keepdims=0)
    )


def _mixed(graph: Graph, tree: Tree, matrix: str, columns: list[NDArray[np.int64]]) -> str:
    """The row's fraction in every leaf, times the leaves' values."""
    above = tree.parent.astype(np.int64)
    branch = np.arange(len(tree)) - tree.first_child[above]
    is_listed, cut = tree.listed_levels[above] > 0, tree.threshold[above]
    # A node takes the values in (low, high]. Nothing is <= NaN, so that stands for no bound.
    low = np.where(is_listed, branch - 0.5, np.where(branch == 1, cut, np.nan))
    high = np.where(is_listed, branch + 0.5, np.where(branch == 0, cut, np.inf))
    missing = tree.missing_branch[above]
    share = np.where(missing == MIXED, tree.weight / tree.weight[above], missing == branch)
    low[0], high[0], share[0] = np.nan, np.inf, 1
    value = graph.add("Gather", matrix, columns[0][above], axis=1)
    taken = graph.add("Xor", *(graph.add("LessOrEqual", value, bound) for bound in (low, high)))
    fractions = graph.add("Where", graph.add("IsNaN", value), share, graph.double(taken))
    while above.any():  # Each pass doubles the stretch of path that is multiplied in.
        fractions = graph.add("Mul", fractions, graph.add("Gather", fractions, above, axis=1))
        above = above[above]
    return graph.add("MatMul", fractions, tree.value * (tree.column == LEAF)[:, None])
