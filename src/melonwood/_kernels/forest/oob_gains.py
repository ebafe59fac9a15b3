"""What each column's splits gain on rows that the tree did not see."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.forest.node_means import children, fill_means
from melonwood._kernels.jit import kernel, u32, u64
from melonwood._kernels.predict.layout import Packed


@kernel
def add_oob_gains(
    forest: Packed,
    node_weight: NDArray[np.float32],
    leaves: NDArray[np.int32],
    target: NDArray[np.float64],
    weights: NDArray[np.float64],
    scale: float,
    rows: NDArray[np.int32],
    listed: NDArray[np.uint32],
    means: NDArray[np.float64],
    oob: NDArray[np.float64],
    gains: NDArray[np.float64],
) -> None:
    """Add to `gains[tree, column]`, from the pairs with `leaves[tree, row] >= 0`.

    A split gains w_left · w_right / w times the square of the difference of its sides' means.
    Here one factor of that square comes from the out-of-bag rows, so noise gains nothing on average
    (Zhou and Hooker 2021). `oob[node]` holds those rows' sums and then their weight.
    """
    outputs = means.shape[1]
    for tree in range(len(leaves)):
        weight = node_weight[forest.node_start[tree] :]
        splits, leaf_count = fill_means(forest, tree, weight, listed, means)
        cleared = oob[: splits + leaf_count]
        for place in range(cleared.size):
            cleared.flat[place] = 0
        count = 0
        for row in range(len(target)):  # Listed first, which spares a branch.
            rows[u64(count)] = row
            count += leaves[tree, row] >= 0
        for i in range(count):
            row = u32(rows[i])
            leaf, row_weight = u32(leaves[tree, row]), weights[row]
            oob[leaf, outputs] += row_weight
            if outputs == 1:
                oob[leaf, 0] += row_weight * (target[row] - means[0, 0])
            else:
                oob[leaf, u32(target[row])] += row_weight

        for i in range(splits):
            node = listed[0, u64(splits - 1 - i)]
            left, right = children(forest, tree, node)
            left_weight, right_weight = oob[left, outputs], oob[right, outputs]
            agreement = 0.0
            for output in range(outputs):
                difference = oob[left, output] * right_weight - oob[right, output] * left_weight
                agreement += (
                    (means[left, output] - means[right, output]) * scale * (difference * scale)
                )
                oob[node, output] = oob[left, output] + oob[right, output]
            oob[node, outputs] = left_weight + right_weight
            balance = np.float64(weight[left]) * weight[right]
            column = (forest.nodes[u64(forest.node_start[tree] + node)]["slot"] >> 1) - 1
            gains[tree, u64(column)] += (
                agreement * balance / max(weight[node] * left_weight * right_weight, 1e-300)
            )
