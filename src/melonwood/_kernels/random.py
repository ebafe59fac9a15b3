"""Random numbers from a one-word state, so that a tree depends on its seed alone."""

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import i64, inline, u64


@inline
def start(state: NDArray[np.uint64], seed: int) -> None:
    """Begin the sequence for `seed`. Near seeds give unrelated sequences (SplitMix64's mixing)."""
    word = u64(seed) + u64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> u64(27))) * u64(0x94D049BB133111EB)
    state[0] = word ^ (word >> u64(31))


@inline
def below(state: NDArray[np.uint64], bound: int) -> int:
    """A whole number in [0, bound), for a bound under 2³²."""
    # Knuth's linear congruential generator, of which only the upper half is random enough.
    word = state[0] * u64(6364136223846793005) + u64(1442695040888963407)
    state[0] = word
    return ((word >> u64(32)) * u64(bound)) >> u64(32)


@inline
def fraction(state: NDArray[np.uint64]) -> float:
    """A number in [0, 1)."""
    return i64(below(state, 1 << 31)) / (1 << 31)
