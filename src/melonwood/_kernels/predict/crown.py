"""A tree's crown: the few splits near its root that many rows pass.

Testing a row that does not pass a split costs a twentieth of fetching the split for one that does.
So every row is tested at every split of the crown, straight from the block's columns.
"""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import Record, Records, i64, inline, u32, u64
from melonwood._kernels.lanes import WIDTH, Lanes, convert, full, load, where
from melonwood._kernels.predict.block import Block

MOST_SPLITS = 96
# The share of the training rows that must pass a split, for each byte of a cell
_LEAST_SHARE = 0.0125
_LEAST_ROWS = 12  # So many more must pass it, to repay listing it.
# A split, by the bytes of a cell. Integers of the same width share a cell's lanes.
SPLIT = {
    size: np.dtype(  # type: ignore[call-overload]
        {
            "threshold": (f"f{size}", 0),
            "bits": (f"i{size}", 0),  # The threshold's
            "node": (f"i{size}", size),
            "right": (f"i{size}", 2 * size),
            "start": (f"u{size}", 3 * size),  # Of its column in the block
        }
    )
    for size in (4, 8)
}


@inline
def find_crown(
    nodes: Records, weight: NDArray[np.float32], block: Block, rows: int, crown: Records
) -> tuple[int, bool]:
    """List a tree's crown, parents first. Returns its size, and whether most rows end in it."""
    least = weight[0] * (_LEAST_SHARE * block.values.itemsize + _LEAST_ROWS / rows)
    size, done, ended = i64(nodes[0]["jump"] > 0), 0, 0.0
    while done < size:
        split = crown[u64(done)]
        node = nodes[u32(split["node"])]
        split["right"] = split["node"] + node["jump"] + 1
        split["start"] = (node["slot"] >> u32(block.shift)) * block.stride
        split["threshold"] = node["value"]
        # A float32 that was rounded up must step down, to part the same cells.
        bits = split["bits"]
        split["bits"] = bits - (split["threshold"] > node["value"]) * (1 if bits >= 0 else -1)
        for child in u32(split["right"] - 1), u32(split["right"]):
            crown[u64(size)]["node"], goes_on = child, nodes[child]["jump"] > 0
            size += goes_on & (weight[child] > least) & (size < MOST_SPLITS)
            ended += weight[child] * (not goes_on)
        done += 1
    return size, ended > weight[0] / 2


@inline
def pass_crown(crown: Records, size: int, block: Block, row: int) -> tuple[Lanes, Lanes]:
    """The nodes at which two lanes of rows, from `row` on, leave the crown."""
    first = second = full(crown[0]["node"])
    for i in range(size):
        first = _pass_split(crown[i], block, row, first)
        second = _pass_split(crown[i], block, row + WIDTH, second)
    return convert(first, np.int32), convert(second, np.int32)


@inline
def _pass_split(split: Record, block: Block, row: int, at: Lanes) -> Lanes:
    goes_left = load(block.values, i64(split["start"]) + row) <= split["threshold"]
    return where(at == split["node"], full(split["right"]) - goes_left, at)
