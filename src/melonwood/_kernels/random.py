"""Random numbers from a one-word state, so that a tree depends on its seed alone."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline


@inline
def start(state: NDArray[np.uint64], seed: int) -> None:
    """Begin the sequence for `seed`. Near seeds give unrelated sequences (SplitMix64's mixing)."""
    word = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    state[0] = word ^ (word >> np.uint64(31))


@inline
def below(state: NDArray[np.uint64], bound: int) -> np.uint64:
    """A whole number in [0, bound), for a bound under 2³²."""
    # Knuth's linear congruential generator, of which only the upper half is random enough.
    word = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    state[0] = word
    return ((word >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@inline
def fraction(state: NDArray[np.uint64]) -> float:
    """A number in [0, 1)."""
    return np.int64(below(state, 1 << 31)) / (1 << 31)
