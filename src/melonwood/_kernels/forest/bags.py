"""Drawing a tree's rows."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, kernel
from melonwood._kernels.random import below, start


@inline
def draw(
    random: NDArray[np.uint64], seed: int, draws: int, replace: bool, counts: NDArray[np.int32]
) -> None:
    """Start `random` from `seed`, and count how often each unit comes up in `draws` draws."""
    start(random, seed)
    units = len(counts)
    everything = not replace and draws == units
    for unit in range(units):
        counts[unit] = everything
    if replace:
        for _ in range(draws):
            counts[below(random, units)] += 1
    elif not everything:
        for unit in range(units):  # Knuth's selection sampling
            counts[unit] = i64(below(random, units - unit)) < draws
            draws -= counts[unit]


@kernel
def draw_bags(
    seeds: NDArray[np.int64],
    draws: int,
    replace: bool,
    random: NDArray[np.uint64],
    counts: NDArray[np.int32],
) -> None:
    for tree in range(len(seeds)):
        draw(random, seeds[tree], draws, replace, counts[tree])
