"""The binary grower, which serves CART and the forests, for classes and numbers alike."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.binary.exact import tolerance
from melonwood._kernels.binary.layout import NO_COLUMN, Growth, Ranked, Work
from melonwood._kernels.binary.split import choose_split, divide
from melonwood._kernels.binary.splitter import Splitter, describe
from melonwood._kernels.binary.summary import weights_at
from melonwood._kernels.jit import Record, Records, i64, inline, u32, u64
from melonwood._kernels.lanes import WIDTH, added, convert


@inline
def grow(
    splitter: Splitter, table: Ranked, limits: Growth, work: Work, size: int, nodes: Records
) -> int:
    """Grow a tree on the first `size` of `work.rows`, and return its number of nodes."""
    tree_weight = _weight_of(work, i64(0), size)
    for column in range(len(work.columns)):
        work.columns[column] = column
    best_first = limits.max_leaves > 0
    most_nodes = 2 * (limits.max_leaves if best_first else size) - 1

    open_node(nodes[0], 0, size, 0)
    count, visited, waiting = 1, 0, 0
    while not work.stop[0]:
        if visited < count:
            if _visit(splitter, table, limits, work, nodes[u64(visited)], tree_weight):
                work.frontier[u64(waiting)] = visited
                waiting += 1
                if best_first:
                    _sift_up(work.frontier, waiting - 1, nodes)
            visited += 1
        elif waiting and count < most_nodes:
            waiting -= 1
            if best_first:
                _move_best_to_end(work.frontier, waiting, nodes)
            index = u32(work.frontier[u64(waiting)])
            parent = nodes[index]
            parent["jump"], depth = count - index, parent["depth"] + 1
            open_node(nodes[u64(count)], parent["start"], parent["middle"], depth)
            open_node(nodes[u64(count + 1)], parent["middle"], parent["end"], depth)
            count += 2
        else:
            break
    return count


@inline
def open_node(node: Record, start: int, end: int, depth: int) -> None:
    node["start"], node["end"], node["depth"], node["jump"] = start, end, depth, 0
    node["place"] = 0.5


@inline
def _visit(
    splitter: Splitter,
    table: Ranked,
    limits: Growth,
    work: Work,
    node: Record,
    tree_weight: float,
) -> bool:
    """Describe a node and, if it can be split, divide its rows. Returns whether it can."""
    first, last = work.rows[u32(node["start"])], work.rows[u32(node["end"] - 1)]
    if table.is_sorted & (table.target[u32(first)] == table.target[u32(last)]):
        node["weight"] = _weight_of(work, i64(node["start"]), i64(node["end"]))
        node["mean"], node["impurity"] = table.target[u32(first)], 0.0
        return False
    summary = describe(splitter, table, limits, work, node, limits.min_leaf_share * tree_weight)
    is_pure = (not table.is_sorted) & (summary.total == 0) & (summary.impurity == 0)
    if is_pure | (summary.size < limits.min_split_rows) | (node["depth"] >= limits.max_depth):
        return False
    cut = choose_split(splitter, table, limits, work, node, summary)
    if node["column"] == NO_COLUMN:
        return False
    divide(splitter, table, limits, work, node, summary, cut)
    # A split that gains nothing is made too, since its children may gain: think of XOR.
    least_gain = limits.min_gain_share * tree_weight
    gain, factor = node["gain"], summary.unit * summary.unit
    node["gain"] = gain * factor
    return least_gain == 0 or (gain + tolerance(limits, summary)) * factor >= least_gain


@inline
def _weight_of(work: Work, start: int, end: int) -> float:
    total = convert(weights_at(work, start, end), np.float64)
    for i in range(start + WIDTH, end, WIDTH):
        total += convert(weights_at(work, i, end), np.float64)
    return added(total)


@inline
def _sift_up(heap: NDArray[np.int32], place: int, nodes: Records) -> None:
    while place and nodes[heap[place]]["gain"] > nodes[heap[(place - 1) >> 1]]["gain"]:
        parent = (place - 1) >> 1
        heap[place], heap[parent], place = heap[parent], heap[place], parent


@inline
def _move_best_to_end(heap: NDArray[np.int32], last: int, nodes: Records) -> None:
    heap[0], heap[last] = heap[last], heap[0]
    place = 0
    while 2 * place + 1 < last:
        child = 2 * place + 1
        if child + 1 < last and nodes[heap[child + 1]]["gain"] > nodes[heap[child]]["gain"]:
            child += 1
        if nodes[heap[child]]["gain"] <= nodes[heap[place]]["gain"]:
            break
        heap[place], heap[child], place = heap[child], heap[place], child
