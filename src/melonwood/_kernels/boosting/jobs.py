"""The steps of a round that threads share, each taking a shard of the rows or some groups."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.calls import call, dereference
from melonwood._kernels.boosting.derivatives import CompiledLoss, derive
from melonwood._kernels.boosting.histogram import Histogram, accumulate, clear, combine
from melonwood._kernels.boosting.layout import (
    APPLY,
    BLOCK,
    BUILD,
    DERIVE,
    PANEL,
    PARTITION,
    SAMPLE,
    SEARCH,
    BinnedTable,
    GrownTrees,
    RowState,
    TreeRules,
    Workspace,
)
from melonwood._kernels.boosting.route import find_leaves
from melonwood._kernels.boosting.rows import partition, sample
from melonwood._kernels.boosting.search import Searched, SplitRules, find_splits
from melonwood._kernels.boosting.team import Board, post, take_back
from melonwood._kernels.jit import Record, Records, i64, inline, kernel, shared, u64

# A leaf's weight is counted in several places, so that a run of rows in it need not take turns.
TALLIES = 4


class BoosterState(NamedTuple):
    """All that a thread needs in order to boost."""

    table: BinnedTable  # Or a `SparseTable`
    rows: RowState
    loss: CompiledLoss
    growth: TreeRules
    work: Workspace
    trees: GrownTrees
    board: Board
    perform: int  # The address of that kernel


class Team(NamedTuple):
    """What it takes to start a job. Unlike a `BoosterState`, it is small enough to pass around."""

    board: Board
    perform: int
    fit: Any  # A reference


@shared
def share(team: Team, job: int, parts: int, helped: bool) -> None:
    """Do every part of a job. With `helped`, each helper is offered one."""
    for part in range(1, parts * helped):
        post(team.board, part, job)
    for part in range(parts):
        if part == 0 or not helped or take_back(team.board, part, job):
            call(team.perform, (team.fit, job, part, parts))


@kernel
def perform(reference: Any, job: int, part: int, parts: int) -> None:
    """Do one part of a job."""
    fit: BoosterState = dereference(reference)
    work, blocks = fit.work, len(fit.rows.scores)
    plan, first, last = work.plan[0], blocks * part // parts, blocks * (part + 1) // parts
    if job == PARTITION:
        feature = fit.trees.nodes[plan["tree"], plan["node"]]["feature"]
        divide(fit, fit.table.by_feature[feature], part)
    elif job == BUILD:
        for position in range(fit.table.groups.shape[1]):
            group = fit.table.groups[plan["output"], position]
            _build(fit, group, plan["node"], part, part + 1, work.partials[part, position])
    elif job == SEARCH:
        for position in range(part, fit.table.groups.shape[1], parts):
            _search(fit, position)
    elif job == APPLY:
        _apply(fit, part, first, last)
    else:
        prepare_rows(fit, job, part, first, last)


@inline
def prepare_rows(fit: BoosterState, job: int, shard: int, first: int, last: int) -> None:
    """The jobs that do not read the table, for the blocks from `first` to `last`."""
    work, plan = fit.work, fit.work.plan[0]
    if job == DERIVE:
        derive(fit.loss, fit.rows, first, last, work.block[shard])
    elif job == SAMPLE:
        end, work.sums[shard, 0] = sample(fit.rows, fit.growth, plan, first, last, work.rows)
        work.ranges[shard, 0, 0], work.ranges[shard, 0, 1] = first * BLOCK, end


@inline
def divide(fit: BoosterState, bins: NDArray[np.uint8], shard: int) -> None:
    """Hand a shard's rows of the plan's node to its children. `bins` are its feature's."""
    work, plan = fit.work, fit.work.plan[0]
    node, ranges = fit.trees.nodes[plan["tree"], plan["node"]], work.ranges[shard]
    start, end = i64(ranges[plan["node"], 0]), i64(ranges[plan["node"], 1])
    middle = partition(bins, node, work.rows, work.spare_rows, start, end)
    left = plan["node"] + node["jump"]
    ranges[left, 0], ranges[left, 1] = start, middle
    ranges[left + 1, 0], ranges[left + 1, 1] = middle, end


@inline
def _build(
    fit: BoosterState, group: Record, node: int, first: int, last: int, into: Histogram
) -> None:
    """A group's histogram of the node's rows in the shards from `first` to `last`."""
    work, pairs = fit.work, fit.rows.pairs[fit.work.plan[0]["output"]]
    bins = fit.table.by_row[group["first"] * len(pairs) :]
    clear(into, group)
    for shard in range(first, last):
        start, end = i64(work.ranges[shard, node, 0]), i64(work.ranges[shard, node, 1])
        accumulate(into, bins, group["width"], pairs, work.rows, start, end)


@inline
def _search(fit: BoosterState, position: int) -> None:
    """Find one group's best split for the plan's node, and for its sibling."""
    work, plan = fit.work, fit.work.plan[0]
    group, nodes = fit.table.groups[plan["output"], position], fit.trees.nodes[plan["tree"]]
    node, sibling = nodes[plan["node"]], nodes[plan["sibling"]]
    own = work.histograms[node["histogram"], position]
    other = work.histograms[sibling["histogram"], position]
    if plan["built"]:
        clear(own, group)
        for shard in range(len(work.partials)):
            combine(own, work.partials[shard, position], False, group)
    for side in range(plan["built"], 2 - (plan["subtract"] or plan["node"] == 0)):
        index, histogram = (plan["sibling"], other) if side else (plan["node"], own)
        _build(fit, group, index, i64(0), len(work.ranges), histogram)
    if plan["subtract"]:
        combine(other, own, True, group)

    rules, best = split_rules(fit.growth, plan), work.candidates[position]
    best[0]["value"] = best[1]["value"] = 0
    for panel in range(1 + (group["width"] > PANEL)):
        find_splits(
            Searched(own[0, panel], own[-1, panel], node["total"]),
            Searched(other[0, panel], other[-1, panel], sibling["total"]),
            group["bins"][panel],
            rules,
            group["first"] + panel * PANEL,
            fit.table.monotone,
            work.drawn[2 * position + panel],
            best,
        )


@inline
def split_rules(growth: TreeRules, plan: Record) -> SplitRules:
    l2, least = growth.l2 * plan["hessian_scale"], growth.min_leaf_hessian * plan["hessian_scale"]
    least = min(max(least, 1.0), 2.0**31 - 1 - l2)
    return SplitRules(i64(l2), i64(least), growth.min_leaf_rows, growth.random_cuts)


@inline
def _apply(fit: BoosterState, shard: int, first: int, last: int) -> None:
    """Add the plan's tree to the scores of some blocks, and sum the weight in each leaf."""
    rows, plan, tallies = fit.rows, fit.work.plan[0], fit.work.sums[shard]
    nodes = fit.trees.nodes[plan["tree"]][: fit.trees.sizes[plan["tree"]]]
    leaves = fit.work.block[shard, 0, 0].view(np.uint32)
    spare = fit.work.block[shard, 1, 0].view(np.uint8)
    for i in range(TALLIES * len(nodes)):
        tallies[i] = 0
    for block in range(first, last):
        find_leaves(nodes, fit.table.by_feature, block * BLOCK, leaves, spare)
        add_leaves(rows, plan["output"], nodes, leaves, block, tallies)


@inline
def add_leaves(
    rows: RowState,
    output: int,
    nodes: Records,
    leaves: NDArray[np.uint32],
    block: int,
    tallies: NDArray[np.int64],
) -> None:
    """Add each of a block's `leaves` to its row's score, and the row's weight to the leaf."""
    scores, weights = rows.scores[block, output], rows.weight[block * BLOCK :]
    for i in range(BLOCK):
        scores[i] += np.float32(nodes[leaves[i]]["value"])
    if rows.weight_scale:
        for i in range(BLOCK):
            place = u64(i64(leaves[i]) * TALLIES + i % TALLIES)
            tallies[place] += i64(weights[i] * np.float32(rows.weight_scale))
