"""Rounds of boosting: in each, the derivatives, and then a tree for each output.

Threads either share each tree, or, with many outputs, grow whole trees in workspaces of their own.
"""

import numpy as np

from melonwood._kernels.boosting.calls import call, reference_to
from melonwood._kernels.boosting.jobs import TALLIES, BoosterState, Team, share
from melonwood._kernels.boosting.layout import (
    APPLY,
    BUILD,
    DERIVE,
    GROW,
    LAST_BIN,
    NONE,
    PANEL,
    PARTITION,
    SAMPLE,
    SEARCH,
    TreeRules,
    Workspace,
)
from melonwood._kernels.boosting.leaves import enforce_monotone, residual_quantile
from melonwood._kernels.boosting.pairs import gradient_of, hessian_of
from melonwood._kernels.boosting.rows import units
from melonwood._kernels.boosting.team import next_job, post, take_back, take_ticket, team_size
from melonwood._kernels.jit import Record, Records, i64, inline, kernel, shared
from melonwood._kernels.random import below, fraction, start

# The least work that repays a hand-over to another thread.
_ROWS_TO_PARTITION = 2_000
_ROWS_TO_BUILD = 2_000


@kernel
def boost(fit: BoosterState, first_round: int, thread: int) -> None:
    """Fill `fit.trees` and update the scores. Thread 0 leads; the others help until dismissed."""
    outputs, threads = len(fit.rows.pairs), team_size(fit.board)
    helpers_grow, end = len(fit.work.ranges) < threads, 0
    team = Team(fit.board, fit.perform, reference_to(fit))
    while True:
        if thread:
            job = next_job(fit.board, thread)
            if not job:
                return
            if job < GROW:
                call(team.perform, (team.fit, job, thread, threads))
                continue
            end = job - GROW
        else:
            if end == len(fit.trees.sizes):
                return
            end += outputs
            share(team, i64(DERIVE), threads, threads > 1)
            for helper in range(1, threads * helpers_grow):
                post(fit.board, helper, GROW + end)
        tree = take_ticket(fit.board, end)
        while tree < end:
            _add_tree(fit, team, tree, first_round * outputs + tree)
            tree = take_ticket(fit.board, end)
        for helper in range(1, threads * (helpers_grow and not thread)):
            take_back(fit.board, helper, GROW + end)


@inline
def _add_tree(fit: BoosterState, team: Team, tree: int, number: int) -> None:
    """Grow the booster's tree of this number into `fit.trees.nodes[tree]`, and apply it."""
    work, growth, plan, shards = fit.work, fit.growth, fit.work.plan[0], len(fit.work.ranges)
    start(work.random, growth.seed + number)
    plan["tree"], plan["output"] = tree, tree % len(fit.rows.pairs)
    plan["seed"] = i64(below(work.random, 1 << 31)) << 24
    gradients = hessians = 1e-20
    for block in range(len(fit.rows.scores)):
        gradients += fit.rows.magnitudes[plan["output"], block, 0]
        hessians += fit.rows.magnitudes[plan["output"], block, 1]
    plan["gradient_scale"] = units(fit.rows, growth) / gradients
    # The search adds each child's penalty to the hessians.
    plan["hessian_scale"] = units(fit.rows, growth) / (hessians + 2 * growth.l2)
    share(team, i64(SAMPLE), shards, shards > 1)

    groups = fit.table.groups[plan["output"]]
    fit.trees.sizes[tree] = size = _grow(team, work, growth, groups, fit.trees.nodes[tree])
    nodes = fit.trees.nodes[tree][:size]
    for index in range(size):
        if not nodes[index]["jump"]:
            _make_leaf(fit, nodes[index], index)
    enforce_monotone(nodes, fit.table.monotone)

    share(team, i64(APPLY), shards, shards > 1)
    for index in range(size - 1, -1, -1):
        node, weight = nodes[index], 0
        if node["jump"]:
            weight = (
                nodes[index + node["jump"]]["weight"] + nodes[index + node["jump"] + 1]["weight"]
            )
        for shard in range(shards * (fit.rows.weight_scale > 0)):
            for place in range(index * TALLIES, (index + 1) * TALLIES):
                weight += work.sums[shard, place]
        node["weight"] = weight


@shared
def _grow(team: Team, work: Workspace, growth: TreeRules, groups: Records, nodes: Records) -> int:
    """Split nodes until none can or may be split, and return their number."""
    plan, shards = work.plan[0], len(work.ranges)
    total, size, waiting, free = 0, 1, 0, len(work.free)
    for shard in range(shards):
        total += work.sums[shard, 0]
    for place in range(free):
        work.free[place] = place
    _start_node(nodes[0], total, i64(0))
    plan["node"], plan["sibling"], plan["subtract"] = 0, 0, False
    searching = total != 0
    while True:
        if searching:
            sides = 2 if plan["node"] else 1
            for side in range(sides):
                node = nodes[plan["sibling"] if side else plan["node"]]
                if node["histogram"] == NONE:
                    free -= 1
                    node["histogram"] = work.free[free]
                _draw_features(work, groups, side, growth)
            plan["built"] = len(work.partials) and _count(work, plan["node"]) > _ROWS_TO_BUILD
            if plan["built"]:
                share(team, i64(BUILD), shards, shards > 1)
            share(team, i64(SEARCH), shards, len(groups) > 1)
            # The smaller child goes on top, so that few histograms wait at any time.
            for side in range(sides - 1, -1, -1):
                index = plan["sibling"] if side else plan["node"]
                node = nodes[index]
                _choose_split(work, side, node)
                work.frontier[waiting] = index
                waiting += node["gain"] > 0
                if node["gain"] <= 0 or free < 2:  # The next search may need two.
                    work.free[free], node["histogram"] = node["histogram"], NONE
                    free += 1
        if not waiting or size == 2 * growth.max_leaves - 1:
            return size

        best = waiting = waiting - 1
        for place in range(waiting * (growth.max_leaves > 0)):
            if nodes[work.frontier[place]]["gain"] > nodes[work.frontier[best]]["gain"]:
                best = place
        plan["node"], work.frontier[best] = work.frontier[best], work.frontier[waiting]
        parent, left, right = nodes[plan["node"]], size, size + 1
        parent["jump"], depth, size = left - plan["node"], parent["depth"] + 1, size + 2
        _start_node(nodes[left], parent["left_total"], depth)
        _start_node(nodes[right], parent["total"] - parent["left_total"], depth)
        searching = depth < growth.max_depth and size != 2 * growth.max_leaves - 1
        if searching or not np.isnan(growth.leaf_quantile):
            share(team, i64(PARTITION), shards, _count(work, plan["node"]) > _ROWS_TO_PARTITION)
        if searching:
            if _count(work, right) < _count(work, left):
                left, right = right, left
            plan["node"], plan["sibling"] = left, right
            plan["subtract"], nodes[right]["histogram"] = (
                parent["histogram"] != NONE,
                parent["histogram"],
            )
        elif parent["histogram"] != NONE:
            work.free[free] = parent["histogram"]
            free += 1


@inline
def _start_node(node: Record, total: int, depth: int) -> None:
    node["total"], node["depth"], node["jump"], node["histogram"] = total, depth, 0, NONE


@inline
def _count(work: Workspace, node: int) -> int:
    """The number of the node's rows."""
    count = 0
    for shard in range(len(work.ranges)):
        count += work.ranges[shard, node, 1] - work.ranges[shard, node, 0]
    return count


@inline
def _draw_features(work: Workspace, groups: Records, side: int, growth: TreeRules) -> None:
    """Draw features without replacement (Knuth's Algorithm S), and where their cuts start."""
    wanted, remaining = growth.max_features, 0
    for position in range(len(groups)):
        remaining += groups[position]["width"]
    for position in range(len(groups) * (wanted < remaining or growth.random_cuts > 0)):
        for feature in range(groups[position]["width"]):
            drawn = i64(below(work.random, remaining)) < wanted
            panel, lane = 2 * position + feature // PANEL, side * PANEL + feature % PANEL
            work.drawn[panel, 0, lane] = 1.0 if drawn else growth.undrawn_factor
            work.drawn[panel, 1, lane] = fraction(work.random)
            wanted, remaining = wanted - drawn, remaining - 1


@inline
def _choose_split(work: Workspace, side: int, node: Record) -> None:
    """Give the node the best of its groups' splits, or a gain of 0. Ties go to the first."""
    split, plan = work.candidates[0, side], work.plan[0]
    for position in range(1, len(work.candidates)):
        other = work.candidates[position, side]
        if (other["value"], split["feature"]) > (split["value"], other["feature"]):
            split = other
    unit = plan["hessian_scale"] / plan["gradient_scale"] ** 2
    node["gain"], node["left_total"] = (
        split["gain"] * unit * (split["value"] > 0),
        split["left_total"],
    )
    node["feature"] = split["feature"]
    node["cut"], node["missing_right"] = split["cut"], split["missing_right"]


@inline
def _make_leaf(fit: BoosterState, node: Record, index: int) -> None:
    growth, plan = fit.growth, fit.work.plan[0]
    if np.isnan(growth.leaf_quantile):
        hessian = max(hessian_of(node["total"]), 1) / plan["hessian_scale"]
        step = -gradient_of(node["total"]) / plan["gradient_scale"] / (hessian + growth.l2)
    else:
        step = residual_quantile(fit.rows, fit.work, index, growth.leaf_quantile)
    node["value"] = min(max(growth.learning_rate * step, -growth.max_step), growth.max_step)
    node["feature"], node["cut"], node["missing_right"], node["gain"] = 0, LAST_BIN, 0, 0
