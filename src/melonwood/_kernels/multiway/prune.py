"""C4.5's pruning by estimated errors, with subtree raising."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.generic import generic_kernel
from melonwood._kernels.jit import inline
from melonwood._kernels.multiway.rows import (
    NONE,
    OUT_OF_ROOM,
    Buffers,
    CodedTable,
    enter,
    hand_down,
    insert_leaf,
    next_child,
    sort_by_branch,
    weigh,
)

# A simpler tree wins even if it is estimated to make this many more errors.
_MARGIN = 0.1 + 1e-6


class Pessimism(NamedTuple):
    confidence: float
    z: float  # The normal quantile at 1 - confidence.
    raising: bool


@generic_kernel
def prune(
    data: CodedTable,
    pessimism: Pessimism,
    buffers: Buffers,
    frames: NDArray[Any],
    nodes: NDArray[Any],
    used: int,
    stop: NDArray[np.bool_],
) -> int:
    """Prune the tree from `frames[0]`, bottom-up. Returns the nodes used, or OUT_OF_ROOM.

    When a node's children are done, all its rows go down the heaviest one as a trial. That is the
    same walk, but it only adds up errors: from depth `trial` on, the tree is left as it is.
    """
    depth, trial, trial_errors = 0, NONE, math.nan
    while depth >= 0 and not stop[0]:
        frame = frames[depth]
        if frame.cursor == NONE:
            weigh(data, buffers, frame)
            frame.errors_as_leaf += frame.price * extra_errors(
                frame.weight, frame.misses, pessimism
            )
            if frame.node == NONE or nodes[frame.node].first_child == NONE:
                frame.errors_below = frame.errors_as_leaf
            elif _was_pruned_with_these_rows(nodes[frame.node], frame):
                frame.errors_below = nodes[frame.node].errors
            else:
                sort_by_branch(data, buffers, frame, nodes[frame.node])

        if frame.cursor < frame.known_end:
            depth += 1
            code = hand_down(data, buffers, frame, nodes[frame.node], frames[depth])
            if code == OUT_OF_ROOM or used == len(nodes):
                return OUT_OF_ROOM
            child = next_child(nodes, frame)
            if child != NONE and nodes[child].code == code:
                frame.child = frames[depth].node = child
            elif trial == NONE:  # Raising has brought rows to a branch that was empty.
                insert_leaf(nodes, frame, used, code)
                frame.child = frames[depth].node = used
                used += 1
            continue

        if trial == NONE and frame.cursor != NONE:
            if pessimism.raising and math.isnan(trial_errors):
                trial = depth = depth + 1
                enter(frames[depth], _heaviest(nodes, frame), frame.begin, frame.end, frame.free)
                continue
            raised = _simplify(nodes, frame, trial_errors if pessimism.raising else math.inf)
            trial_errors = math.nan
            if raised:
                enter(frame, frame.node, frame.begin, frame.end, frame.free)
                continue

        if trial == NONE:
            node = nodes[frame.node]
            node.weight, node.size = frame.weight, frame.end - frame.begin
            node.errors = frame.errors_below
        if depth == trial:
            trial, trial_errors = NONE, frame.errors_below
        elif depth:
            frames[depth - 1].errors_below += frame.errors_below
        depth -= 1
    return used


@inline
def _was_pruned_with_these_rows(node: Any, frame: Any) -> bool:
    # Raising only ever adds rows. Without this shortcut a chain would take cubic time.
    same_weight = abs(node.weight - frame.weight) <= 1e-12 * frame.weight
    return same_weight and node.size == frame.end - frame.begin


@inline
def _heaviest(nodes: NDArray[Any], frame: Any) -> int:
    """The heaviest child, and the last on ties."""
    heaviest = child = nodes[frame.node].first_child
    while child != NONE:
        if nodes[child].weight > nodes[heaviest].weight - 1e-6:
            heaviest = child
        child = nodes[child].next_sibling
    return heaviest


@inline
def _simplify(nodes: NDArray[Any], frame: Any, errors_if_raised: float) -> bool:
    """Make the node a leaf, or put its heaviest child in its place, and say if it was that."""
    node = nodes[frame.node]
    if frame.errors_as_leaf <= min(frame.errors_below, errors_if_raised) + _MARGIN:
        node.first_child, frame.errors_below = NONE, frame.errors_as_leaf
    elif errors_if_raised <= frame.errors_below + _MARGIN:
        child = nodes[_heaviest(nodes, frame)]
        node.column, node.cut, node.first_child = child.column, child.cut, child.first_child
        node.threshold = child.threshold
        return True
    return False


@inline
def extra_errors(weight: float, errors: float, pessimism: Pessimism) -> float:
    """How many more errors than `errors` the upper confidence limit allows a leaf."""
    if weight < 1e-6:
        return 0.0
    whole, z = max(errors, 1.0), pessimism.z
    if whole + 0.5 >= weight:
        extra = max(weight - whole, 0.0)
    else:
        rate = (whole + 0.5) / weight
        spread = z * math.sqrt(rate * (1 - rate) / weight + (z / (2 * weight)) ** 2)
        extra = (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight) * weight - whole
    if errors >= 1:
        return extra
    if_none = weight * (1 - pessimism.confidence ** (1 / weight))
    return if_none + errors * (extra - if_none)
