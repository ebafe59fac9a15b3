"""What ID3's and C4.5's kernels share: the data, the nodes, and handing rows to branches.

The rows at a node are a range of `Buffers.rows`, each with a weight, which is a fraction of the
row's own once a split has met its missing value. Frames stand in for recursion, so depth has no
limit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u32, u64

NONE = -1
OUT_OF_ROOM = -2
RADIX_BITS = 11

# Children are a linked list in order of code, since raising a subtree can fill an empty branch.
LINKED_NODE = np.dtype(
    [
        ("weight", np.float64),
        ("errors", np.float64),  # Of its subtree, as estimated by pruning.
        ("size", np.int64),  # How many rows it had when it was last pruned.
        ("column", np.int64),
        ("cut", np.int64),  # The highest code on the left; NONE for a branch for each code.
        ("threshold", np.float64),
        ("code", np.int64),  # The branch that leads here.
        ("first_child", np.int64),
        ("next_sibling", np.int64),
    ]
)

FRAME = np.dtype(
    [
        ("node", np.int64),
        ("begin", np.int64),
        ("known_end", np.int64),  # Sorted by branch, the rows with a missing value start here.
        ("end", np.int64),
        ("cursor", np.int64),  # The first row not yet handed to a branch; NONE before sorting.
        ("free", np.int64),  # Rows from here on belong to no frame.
        ("child", np.int64),  # The one visited last.
        ("weight", np.float64),
        ("known_weight", np.float64),
        ("misses", np.float64),  # The weight outside the class that it would predict as a leaf.
        ("price", np.float64),  # Of one more such miss.
        ("errors_as_leaf", np.float64),  # This and the next are costs, if there are any.
        ("errors_below", np.float64),
    ]
)


class CodedTable(NamedTuple):
    codes: NDArray[np.int32]  # Columns by rows: a level, a number's rank, or `sizes` if missing.
    sizes: NDArray[np.int64]
    values: NDArray[np.float64]  # Each number column's distinct values, from `value_start` on.
    value_start: NDArray[np.int64]  # NONE for a category.
    decimal: NDArray[np.bool_]  # The columns whose thresholds are shortened.
    classes: NDArray[np.int32]
    # Both are empty if all mistakes cost the same.
    costs: NDArray[np.float64]  # True classes by predicted ones
    prices: NDArray[np.float64]  # For each predicted class, the mean cost of a mistake.


class Buffers(NamedTuple):
    rows: NDArray[np.uint32]
    weights: NDArray[np.float64]
    # A key is a code in its upper half and a position in its lower.
    keys: NDArray[np.int64]  # Two rows: a sort moves keys from one to the other.
    spare_weights: NDArray[np.float64]
    bins: NDArray[np.int64]
    totals: NDArray[np.float64]  # For each class; all zero between uses.


@inline
def enter(frame: Any, node: int, begin: int, end: int, free: int) -> None:
    frame.node, frame.begin, frame.end, frame.free = node, begin, end, free
    frame.cursor = frame.known_end = frame.child = NONE
    frame.errors_below = 0.0


@inline
def rows_of(buffers: Buffers, frame: Any) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    return buffers.rows[frame.begin : frame.end], buffers.weights[frame.begin : frame.end]


@inline
def weigh(data: CodedTable, buffers: Buffers, frame: Any) -> None:
    """Set the frame's weight, and the errors that it would make as a leaf."""
    rows, weights = rows_of(buffers, frame)
    weight = largest = 0.0
    for i in range(len(rows)):
        buffers.totals[u32(data.classes[rows[i]])] += weights[i]
        weight += weights[i]
    if len(data.prices):
        frame.weight = weight
        _decide_by_cost(data, buffers.totals, frame)
        return
    # The totals are reached by class or by row, whichever there are fewer of.
    for i in range(min(len(rows), len(buffers.totals))):
        label = u32(data.classes[rows[i]] if len(rows) < len(buffers.totals) else i)
        largest = max(largest, buffers.totals[label])
        buffers.totals[label] = 0
    frame.weight, frame.price = weight, 1.0
    frame.misses = frame.errors_as_leaf = weight - largest


@inline
def _decide_by_cost(data: CodedTable, totals: NDArray[np.float64], frame: Any) -> None:
    frame.errors_as_leaf = np.inf
    for predicted in range(len(totals)):
        cost = 0.0
        for truth in range(len(totals)):
            cost += totals[truth] * data.costs[truth, predicted]
        if cost < frame.errors_as_leaf:
            frame.errors_as_leaf, frame.price = cost, data.prices[predicted]
            frame.misses = frame.weight - totals[predicted]
    for truth in range(len(totals)):
        totals[truth] = 0


@inline
def sort_keys(keys: NDArray[np.int64], bins: NDArray[np.int64], count: int, highest: int) -> int:
    """Sort `keys[0, :count]` by code, keeping ties in order. Returns the row that holds them."""
    if count <= 24:
        for i in range(1, count):
            key, j = keys[0, i], i
            while j and keys[0, j - 1] >> 32 > key >> 32:
                keys[0, j] = keys[0, j - 1]
                j -= 1
            keys[0, j] = key
        return 0
    bits = RADIX_BITS if count > 1000 else 8 if count > 100 else 6
    mask, side, shift = (1 << bits) - 1, 0, 32
    while highest:
        source, target, digits = keys[side], keys[1 - side], min(highest, mask) + 1
        for digit in range(digits):
            bins[digit] = 0
        for i in range(count):
            bins[u64(source[i] >> shift & mask)] += 1
        start = 0
        for digit in range(digits):
            bins[digit], start = start, start + bins[digit]
        for i in range(count):
            key = source[i]
            place = u64(key >> shift & mask)
            target[u64(bins[place])] = key
            bins[place] += 1
        side, shift, highest = 1 - side, shift + bits, highest >> bits
    return side


@generic
def code_of(data: CodedTable, column: int, row: int) -> int:
    return i64(data.codes[u64(column), row])


@inline
def _branch_of(data: CodedTable, node: Any, row: int) -> int:
    """The code of a row's branch. A missing value's is higher than any other."""
    code = code_of(data, node.column, row)
    if node.cut == NONE:
        return code
    return (code > node.cut) + (code == data.sizes[u64(node.column)])


@inline
def sort_by_branch(data: CodedTable, buffers: Buffers, frame: Any, node: Any) -> None:
    """Order the frame's rows by their branch at `node`, with missing values last."""
    rows, weights = rows_of(buffers, frame)
    missing = data.sizes[node.column] if node.cut == NONE else 2
    for i in range(len(rows)):
        buffers.keys[0, i] = _branch_of(data, node, rows[i]) << 32 | i
    side = sort_keys(buffers.keys, buffers.bins, len(rows), missing)
    keys, spare_rows = buffers.keys[side], buffers.keys[1 - side]
    for i in range(len(rows)):
        spare_rows[i], buffers.spare_weights[i] = rows[i], weights[i]
    known, known_weight = 0, 0.0
    for i in range(len(rows)):
        place = u32(keys[i])
        rows[i], weights[i] = spare_rows[place], buffers.spare_weights[place]
        if keys[i] >> 32 != missing:
            known += 1
            known_weight += weights[i]
    frame.cursor, frame.known_end, frame.known_weight = (
        frame.begin,
        frame.begin + known,
        known_weight,
    )


@inline
def hand_down(data: CodedTable, buffers: Buffers, frame: Any, node: Any, below: Any) -> int:
    """Give the next branch's rows to the frame `below`. Returns its code, or OUT_OF_ROOM."""
    begin = end = frame.cursor
    code, weight = _branch_of(data, node, buffers.rows[begin]), 0.0
    while end < frame.known_end and _branch_of(data, node, buffers.rows[u64(end)]) == code:
        weight += buffers.weights[u64(end)]
        end += 1
    frame.cursor = end
    free = frame.free
    if frame.known_end < frame.end:
        # Every branch gets a fraction of each row with a missing value, so its rows are a copy.
        if free + end - begin + frame.end - frame.known_end > len(buffers.rows):
            return OUT_OF_ROOM
        for i in range(begin, end):
            buffers.rows[free], buffers.weights[free] = buffers.rows[i], buffers.weights[i]
            free += 1
        fraction = weight / frame.known_weight
        for i in range(frame.known_end, frame.end):
            buffers.rows[free], buffers.weights[free] = (
                buffers.rows[i],
                buffers.weights[i] * fraction,
            )
            free += 1
        begin, end = frame.free, free
    enter(below, i64(NONE), begin, end, free)
    return code


@inline
def next_child(nodes: NDArray[Any], frame: Any) -> int:
    if frame.child == NONE:
        return nodes[frame.node].first_child
    return nodes[frame.child].next_sibling


@inline
def insert_leaf(nodes: NDArray[Any], frame: Any, place: int, code: int) -> None:
    """Make `place` a leaf, and the frame's next child."""
    leaf = nodes[place]
    leaf.code, leaf.next_sibling = code, next_child(nodes, frame)
    leaf.first_child = leaf.size = NONE
    if frame.child == NONE:
        nodes[frame.node].first_child = place
    else:
        nodes[frame.child].next_sibling = place
