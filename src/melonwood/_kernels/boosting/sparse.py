"""The steps of a round on a sparse table, which touch only the cells that are not 0.

A panel is as long as its features have bins. The panels are dealt out to *strips*, which are small
enough to be built, subtracted and searched within the cache, and which threads share out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.calls import dereference
from melonwood._kernels.boosting.histogram import Histogram
from melonwood._kernels.boosting.jobs import (
    TALLIES,
    add_leaves,
    divide,
    prepare_rows,
    split_rules,
)
from melonwood._kernels.boosting.layout import (
    APPLY,
    BLOCK,
    BUILD,
    MISSING,
    PANEL,
    PARTITION,
    SEARCH,
    Workspace,
)
from melonwood._kernels.boosting.pairs import PLACES, gradient_of, hessian_of, load_bin
from melonwood._kernels.boosting.route import goes_right
from melonwood._kernels.boosting.search import Searched, find_splits, sides
from melonwood._kernels.jit import Record, Records, i64, inline, kernel, shared, u32, u64
from melonwood._kernels.lanes import (
    WIDTH,
    Lanes,
    as_bits,
    convert,
    full,
    lane,
    load,
    multiply_add,
    positions,
    where,
)

_LEEWAY = 0.999  # For rounding

FEATURE = np.dtype(
    [
        ("start", "i8"),  # Its cells in `SparseTable.rows` and `bins`
        ("end", "i8"),
        ("zero", "u1"),  # The bin of 0
        ("whole", "i4"),  # Its place in `SparseTable.by_feature`, or -1
    ],
    align=True,
)
SPARSE_PANEL = np.dtype([("start", "i4"), ("bins", "i4"), ("zeros", "u2", PANEL)], align=True)


class SparseTable(NamedTuple):
    """What a `BinnedTable` is to dense rows."""

    by_feature: NDArray[np.uint8]  # Only the features that are seldom 0
    groups: Records  # The features that a node draws from. The pattern repeats over any others.
    monotone: NDArray[np.float32]
    features: Records
    rows: NDArray[np.int32]
    bins: NDArray[np.uint8]
    panels: Records  # Where each lies in its strip, and where its features' zero bins do
    strip_sizes: NDArray[np.int64]
    row_start: NDArray[np.int32]  # In `places`, for each row of one strip after another's
    places: NDArray[np.uint16]  # In the strip's histogram


@kernel
def perform_sparse(reference: Any, job: int, part: int, parts: int) -> None:
    """Do one part of a job. `reference` leads to a `BoosterState` with a `SparseTable`."""
    fit = dereference(reference)
    plan, blocks = fit.work.plan[0], len(fit.rows.scores)
    first, last = blocks * part // parts, blocks * (part + 1) // parts
    if job == PARTITION:
        feature = fit.trees.nodes[plan["tree"], plan["node"]]["feature"]
        divide(fit, _bins_of(fit, feature, first, last)[0], part)
    elif job == BUILD:
        for strip in range(len(fit.table.strip_sizes)):
            into = fit.work.partials[part, strip]
            _build(fit.table, fit.work, fit.rows.pairs, strip, plan["node"], part, part + 1, into)
    elif job == SEARCH:
        for strip in range(part, len(fit.table.strip_sizes), parts):
            _search(fit, strip)
    elif job == APPLY:
        _apply(fit, part, first, last)
    else:
        prepare_rows(fit, job, part, first, last)


@inline
def _bins_of(fit: Any, index: int, first: int, last: int) -> tuple[NDArray[np.uint8]]:
    """A feature's bin for each row, at least in the blocks from `first` to `last`."""
    table, bins = fit.table, fit.work.spare_bins
    feature = table.features[index]
    if feature["whole"] >= 0:
        bins = table.by_feature[feature["whole"]]
    else:
        _unpack(feature, table.rows, table.bins, first * BLOCK, last * BLOCK, bins)
    return (bins,)  # Without reference counts, Numba lets out an array only within a tuple.


@shared
def _unpack(
    feature: Record,
    rows: NDArray[np.int32],
    bins: NDArray[np.uint8],
    low: int,
    high: int,
    into: NDArray[np.uint8],
) -> None:
    own, zero = into[low:high], feature["zero"]
    for i in range(len(own)):
        own[i] = zero
    for i in range(feature["start"], feature["end"]):
        if low <= rows[u64(i)] < high:
            into[u32(rows[u64(i)])] = bins[u64(i)]


@shared
def _build(
    table: SparseTable,
    work: Workspace,
    pairs: NDArray[np.int64],
    strip: int,
    node: int,
    first: int,
    last: int,
    into: Histogram,
) -> None:
    """A strip's histogram of the node's rows in some shards. A zero bin gets what others leave."""
    own, places = pairs[work.plan[0]["output"]], table.places
    row_start = table.row_start[strip * len(own) :]
    for layer in range(len(into)):
        cells, total = into[layer, 0], 0
        for i in range(table.strip_sizes[strip]):
            cells[i] = 0
        for shard in range(first, last):
            for i in range(u64(work.ranges[shard, node, 0]), u64(work.ranges[shard, node, 1])):
                row = u64(u32(work.rows[i]))
                amount = 1 if layer else own[row]
                at, end = u64(u32(row_start[row])), u64(u32(row_start[row + u64(1)]))
                total += amount
                while at < end:
                    cells[places[at]] += amount
                    at += u64(1)
        for index in range(strip, len(table.panels), len(table.strip_sizes)):
            panel, sums = table.panels[index], full(0)
            size = panel["bins"] * PANEL
            for i in range(0, size, WIDTH):
                sums += where(positions() < size - i, load(cells, panel["start"] + i), 0)
            for feature in range(PANEL):
                stored = lane(sums, PLACES[feature]) + lane(sums, PLACES[feature] + PANEL)
                cells[panel["zeros"][feature]] += total - stored


@inline
def _search(fit: Any, strip: int) -> None:
    """Find one strip's best split for the plan's node, and for its sibling."""
    table, work, plan = fit.table, fit.work, fit.work.plan[0]
    nodes, size = fit.trees.nodes[plan["tree"]], table.strip_sizes[strip]
    node, sibling = nodes[plan["node"]], nodes[plan["sibling"]]
    own = work.histograms[node["histogram"], strip]
    other = work.histograms[sibling["histogram"], strip]
    for layer in range(len(own) * plan["built"]):
        for shard in range(len(work.partials)):
            cells, added = own[layer, 0], work.partials[shard, strip, layer, 0]
            for i in range(size):
                cells[i] = added[i] + (cells[i] if shard else 0)
    for side in range(plan["built"], 2 - (plan["subtract"] or plan["node"] == 0)):
        index, histogram = (plan["sibling"], other) if side else (plan["node"], own)
        _build(table, work, fit.rows.pairs, strip, index, i64(0), len(work.ranges), histogram)
    for layer in range(len(own) * plan["subtract"]):
        cells, taken = other[layer, 0], own[layer, 0]
        for i in range(size):
            cells[i] -= taken[i]

    rules, best = split_rules(fit.growth, plan), work.candidates[strip]
    best[0]["value"] = best[1]["value"] = 0
    gradient = convert(sides(gradient_of(node["total"]), gradient_of(sibling["total"])), np.float32)
    both = sides(hessian_of(node["total"]), hessian_of(sibling["total"])) + 2 * rules.l2
    slope, bar = (0 - gradient) / convert(both, np.float32), full(np.float32(0))
    for index in range(strip, len(table.panels), len(table.strip_sizes)):
        start, bins = i64(table.panels[index]["start"]), i64(table.panels[index]["bins"])
        if _may_pass(own[0, 0], other[0, 0], start, bins, rules.l2, both, slope, bar):
            find_splits(
                Searched(own[0, 0][start:], own[-1, 0][start:], node["total"]),
                Searched(other[0, 0][start:], other[-1, 0][start:], sibling["total"]),
                bins,
                rules,
                index * PANEL,
                table.monotone,
                work.drawn[u32(index) % u32(len(work.drawn))],
                best,
            )
            values = full(np.float32(best[0]["value"])), full(np.float32(best[1]["value"]))
            bar = (
                where(positions() < PANEL, values[0], values[1])
                * _LEEWAY
                / convert(both, np.float32)
            )


@inline
def _may_pass(
    own: NDArray[np.int64],
    other: NDArray[np.int64],
    start: int,
    bins: int,
    l2: int,
    both: Lanes,
    slope: Lanes,
    bar: Lanes,
) -> bool:
    """Whether `find_splits` may score a cut of the panel above `bar`. Few panels need its care."""
    passed = as_bits(load_bin(own, other, start + MISSING)[1] > 0)
    left_gradient, a = full(np.int32(0)), full(np.int32(l2))
    for cut in range(1, bins - 1):
        gradients, hessians = load_bin(own, other, start + cut * PANEL)
        left_gradient, a = left_gradient + gradients, a + hessians
        c, float_a = both - a, convert(a, np.float32)
        d = multiply_add(float_a, slope, convert(left_gradient, np.float32))
        square = where(where(a < c, a, c) > l2, d * d, 0)
        passed |= as_bits(square > bar * float_a * convert(c, np.float32))
    return passed != 0


@inline
def _apply(fit: Any, shard: int, first: int, last: int) -> None:
    """Add the plan's tree to the scores of some blocks, and sum the weight in each leaf."""
    work, plan = fit.work, fit.work.plan[0]
    nodes = fit.trees.nodes[plan["tree"]][: fit.trees.sizes[plan["tree"]]]
    leaves = work.spare_rows[first * BLOCK : last * BLOCK].view(np.uint32)
    for i in range(len(leaves)):
        leaves[i] = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if node["jump"]:
            bins = _bins_of(fit, node["feature"], first, last)[0]
            found, here, jump = bins[first * BLOCK :], u32(index), node["jump"]
            cut, missing_right = node["cut"], node["missing_right"]
            for i in range(len(leaves)):
                step = u32(jump + goes_right(found[i], cut, missing_right))
                leaves[i] = u32(leaves[i] + step * (leaves[i] == here))
    for i in range(TALLIES * len(nodes)):
        work.sums[shard, i] = 0
    for block in range(first, last):
        own = leaves[(block - first) * BLOCK :]
        add_leaves(fit.rows, plan["output"], nodes, own, block, work.sums[shard])
