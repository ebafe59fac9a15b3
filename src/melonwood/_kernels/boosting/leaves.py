"""What the leaves of a grown tree add to the score."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import BLOCK, LAST_BIN, RowState, Workspace
from melonwood._kernels.boosting.pairs import hessian_of
from melonwood._kernels.jit import Records, inline, u32, u64


@inline
def residual_quantile(rows: RowState, work: Workspace, leaf: int, share: float) -> float:
    """The least of the leaf's residuals that has `share` of the weight at or below it."""
    values, weights, output = work.residuals[0], work.residuals[1], work.plan[0]["output"]
    count, wanted = 0, 0.0
    for shard in range(len(work.ranges)):
        for i in range(work.ranges[shard, leaf, 0], work.ranges[shard, leaf, 1]):
            row = u32(work.rows[u64(i)])
            score = rows.scores[row // u32(BLOCK), output, row % u32(BLOCK)]
            values[u64(count)], weights[u64(count)] = rows.target[row] - score, rows.weight[row]
            count, wanted = count + 1, wanted + rows.weight[row]
    wanted *= share
    pivot, turn = np.float32(0), 0
    while count:  # Quickselect, which keeps the side of the pivot that holds the answer
        turn += 1
        pivot, below, equal = values[u64(turn * 2654435761 % count)], 0.0, 0.0
        for i in range(count):
            below += weights[i] * np.float32(values[i] < pivot)
            equal += weights[i] * np.float32(values[i] == pivot)
        if below < wanted <= below + equal:
            break
        side = np.float32(-1 if wanted <= below else 1)
        wanted -= 0.0 if wanted <= below else below + equal
        kept = 0
        for i in range(count):
            value = values[i]
            values[u64(kept)], weights[u64(kept)] = value, weights[i]
            kept += side * value > side * pivot
        count = kept
    return float(pivot)


@inline
def enforce_monotone(nodes: Records, monotone: NDArray[np.float32]) -> None:
    """Clip the leaves, so that none on a monotone split's low side exceeds one on its high side.

    `low` and `high` first hold the range of the leaves under a node, and then their bounds.
    """
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node["low"] = node["high"] = node["value"]
        if node["jump"]:
            left, right = nodes[index + node["jump"]], nodes[index + node["jump"] + 1]
            share = hessian_of(left["total"]) / hessian_of(node["total"])
            node["value"] = share * left["value"] + (1 - share) * right["value"]
            node["low"], node["high"] = (
                min(left["low"], right["low"]),
                max(left["high"], right["high"]),
            )
    for index in range(len(nodes)):
        node = nodes[index]
        node["value"] = min(max(node["value"], node["low"]), node["high"])
        if node["jump"]:
            # A missing value is neither low nor high, so parting them from the rest has no order.
            direction = monotone[node["feature"]] * (node["cut"] < LAST_BIN)
            left = index + node["jump"]
            lower, upper = nodes[left + (direction < 0)], nodes[left + (direction >= 0)]
            # A border between the two ranges, or within their overlap, clips the least.
            border = min(
                max(node["value"], min(lower["high"], upper["low"])),
                max(lower["high"], upper["low"]),
            )
            border = min(max(border, node["low"]), node["high"])
            lower["low"], upper["high"] = node["low"], node["high"]
            lower["high"] = border if direction else node["high"]
            upper["low"] = border if direction else node["low"]
