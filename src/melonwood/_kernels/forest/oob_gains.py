"""What each column's splits gain on rows that the tree did not see."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import (
    FEW_OUTPUTS,
    TreeWork,
    children,
    fill_means,
    open_tree,
)
from melonwood._kernels.jit import kernel, u32, u64
from melonwood._kernels.predict.layout import Packed


@kernel
def add_oob_gains(
    forest: Packed,
    node_weight: NDArray[np.float32],
    leaves: NDArray[np.int32],
    by_class: NDArray[np.uint32],
    target: NDArray[np.float64],
    weights: NDArray[np.float64],
    scale: float,
    work: TreeWork,
    rows: NDArray[np.uint32],
    oob: NDArray[np.float64],
    gains: NDArray[np.float64],
) -> None:
    """Add to `gains[tree, column]`, from the pairs with `leaves[tree, row] >= 0`.

    A split gains w_left · w_right / w times the square of the difference of its sides' means.
    Here one factor of that square comes from the out-of-bag rows, so noise gains nothing on average
    (Zhou and Hooker 2021). `by_class` is all the rows, sorted by class if leaves hold classes.
    """
    outputs, means = len(work.first_holding), work.means
    sums, totals, factors = oob[0], oob[1], oob[2]  # By node
    for tree in range(len(leaves)):
        first, reached = forest.node_start[tree], leaves[tree]
        weight, (splits, leaf_count) = node_weight[first:], open_tree(forest, tree, work)
        count = 0
        for row in by_class:  # Listed first, which spares a branch.
            rows[u64(count)] = row
            count += reached[row] >= 0
        for node in range(splits + leaf_count):
            sums[node] = totals[node] = 0
        for row in rows[:count]:
            totals[u32(reached[row])] += weights[row]
        for i in range(splits):
            node = work.listed[0, u64(splits - 1 - i)]
            left, right = children(forest, tree, node)
            totals[node] = totals[left] + totals[right]
            balance, both = np.float64(weight[left]) * weight[right], totals[left] * totals[right]
            factors[node] = balance * (both > 0) / max(weight[node] * both, 1e-300)

        done = 0
        for output in range(outputs if splits else 0):
            held = work.held[: fill_means(forest, tree, weight, output, work)]
            while done < count and (outputs == 1 or target[rows[u64(done)]] == output):
                row = rows[u64(done)]
                node, done = u32(reached[row]), done + 1
                while outputs > FEW_OUTPUTS and work.mark[work.parent[node]] != output + 1:
                    node = work.parent[node]  # No split that lacks the class gains anything by it.
                sums[node] += weights[row] * (target[row] - means[0] if outputs == 1 else 1.0)
            for i in range(len(held)):
                node = held[u64(len(held) - 1 - i)]
                left, right = children(forest, tree, node)
                difference = (sums[left] * totals[right] - sums[right] * totals[left]) * scale
                agreement = (means[left] - means[right]) * scale * difference
                column = (forest.nodes[u64(first + node)]["slot"] >> 1) - 1
                gains[tree, u64(column)] += agreement * factors[node]
                sums[node] = sums[left] + sums[right]
                sums[left] = sums[right] = 0
