"""The seeds that a model draws from its `random_state`."""

import threading
from typing import Any

import numpy as np

from melonwood._errors import check_random_state


class _OwnGenerator(threading.local):
    """One for each thread. Making a generator takes ten times as long as seeding it again."""

    def __init__(self) -> None:
        self.generator = np.random.RandomState()


_own = _OwnGenerator()


def draw_seeds(random_state: Any, bound: int, count: int | None = None) -> Any:
    """What `check_random_state(random_state).randint` gives: a seed below `bound`, or so many."""
    if type(random_state) is int and 0 <= random_state < 2**32:
        generator = _own.generator
        generator.seed(random_state)
    else:
        generator = check_random_state(random_state)
    seeds = generator.randint(bound, size=count, dtype=np.int64)
    return int(seeds) if count is None else seeds
