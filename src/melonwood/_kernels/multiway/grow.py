"""Growing an ID3 or C4.5 tree. docs/methods/trees.md states the rules."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.decimals import LEEWAY, shortest
from melonwood._kernels.generic import generic_kernel
from melonwood._kernels.jit import i64, inline, kernel
from melonwood._kernels.multiway.rows import (
    NONE,
    OUT_OF_ROOM,
    Buffers,
    CodedTable,
    hand_down,
    insert_leaf,
    sort_by_branch,
    weigh,
)
from melonwood._kernels.multiway.score import WEIGHT_TOLERANCE, Search, SplitRules, score_columns

GAIN_SLACK = 1e-3  # How far below the average gain C4.5 still looks.


@generic_kernel
def grow(
    data: CodedTable,
    rules: SplitRules,
    buffers: Buffers,
    search: Search,
    frames: NDArray[Any],
    nodes: NDArray[Any],
    stop: NDArray[np.bool_],
) -> int:
    """Grow the tree from `frames[0]`. Returns the number of nodes used, or OUT_OF_ROOM."""
    used, depth = i64(1), i64(0)
    while depth >= 0 and not stop[0]:
        frame = frames[depth]
        node = nodes[frame.node]
        if frame.cursor == NONE:
            weigh(data, buffers, frame)
            node.weight = frame.weight
            if _may_split(rules, frame, depth):
                count = score_columns(data, rules, buffers, search, frame, stop)
                chosen = _choose(rules, search.candidates[:count])
                node.column = NONE if chosen == NONE else search.candidates[chosen].column
                if node.column != NONE:
                    _place_cut(data, rules, node, search.candidates[chosen])
                    sort_by_branch(data, buffers, frame, node)
        if frame.cursor < frame.known_end:
            depth += 1
            code = hand_down(data, buffers, frame, node, frames[depth])
            if code == OUT_OF_ROOM or used == len(nodes):
                return OUT_OF_ROOM
            insert_leaf(nodes, frame, used, code)
            frame.child = frames[depth].node = used
            used += 1
            continue
        errors = frame.errors_as_leaf if node.first_child == NONE else frame.errors_below
        if rules.c45 and errors >= frame.errors_as_leaf - 1e-3:
            node.first_child = NONE  # The subtree corrects no training error.
        depth -= 1
        if depth >= 0:
            frames[depth].errors_below += errors
    return used


@inline
def _may_split(rules: SplitRules, frame: Any, depth: int) -> bool:
    mixed = frame.misses > WEIGHT_TOLERANCE * min(1.0, frame.weight)
    return mixed and frame.weight >= rules.min_split and depth < rules.max_depth


@inline
def _choose(rules: SplitRules, candidates: NDArray[Any]) -> int:
    """ID3: the highest gain. C4.5: the highest gain ratio, given at least the average gain."""
    floor = 0.0
    if rules.c45:
        total, count = 0.0, 0
        for place in range(len(candidates)):
            if rules.averaged[candidates[place].column] and not math.isnan(candidates[place].gain):
                total += candidates[place].gain
                count += 1
        floor = total / count - GAIN_SLACK if count else math.inf
    chosen, best = NONE, 0.0
    for place in range(len(candidates)):
        gain = candidates[place].gain
        score = gain / candidates[place].intrinsic_value if rules.c45 else gain
        if gain >= floor and score > best + rules.tolerance:
            chosen, best = place, score
    return chosen


@inline
def _place_cut(data: CodedTable, rules: SplitRules, node: Any, candidate: Any) -> None:
    """ID3 cuts at the midpoint, and C4.5 at the table's largest value that is not above it."""
    start = data.value_start[node.column]
    node.cut = NONE
    if start == NONE:
        return
    low, high = candidate.low, candidate.high
    below, above = data.values[start + low], data.values[start + high]
    middle = below / 2 + above / 2
    middle = middle if below <= middle < above else below
    # 0.4 is the midpoint of 0.1 and 0.7, though rounding puts it just above.
    slack = 1e-15 * max(abs(below), abs(above))
    limit = middle + (slack if slack < math.inf else 0.0)
    while high - low > 1:
        probe = (low + high) >> 1
        if data.values[start + probe] <= limit:
            low = probe
        else:
            high = probe
    node.cut, below, above = low, data.values[start + low], data.values[start + high]
    node.threshold = below if rules.c45 else middle
    if data.decimal[node.column]:
        # Between two neighbours in the whole table, so that every training row keeps its side.
        leeway = LEEWAY * (above - below)
        down = min(leeway, max(node.threshold - below, 0.0))
        short = shortest(node.threshold, down, leeway)
        node.threshold = short if below <= short < above else node.threshold


@kernel
def breadth_first(
    nodes: NDArray[Any], sizes: NDArray[np.int64], order: NDArray[Any], children: NDArray[Any]
) -> int:
    """List the living nodes so that siblings are adjacent, with NONE for an empty branch."""
    order[0], listed, at = 0, 1, 0
    while at < listed:
        first = listed
        if order[at] != NONE and nodes[order[at]].first_child != NONE:
            node = nodes[order[at]]
            child = node.first_child
            while child != NONE:
                order[listed], child = child, nodes[child].next_sibling
                listed += 1
            if node.cut == NONE and listed - first < sizes[node.column]:
                order[listed] = NONE
                listed += 1
        children[at] = listed - first
        at += 1
    return listed
