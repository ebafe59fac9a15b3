"""Long work in short pieces: on threads, with progress, and open to Ctrl-C."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from melonwood._progress import track
from melonwood._threads import thread_map

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_order(
    label: str,
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    threads: int,
    use: Callable[[Item, Outcome], object],
) -> None:
    """Do `work` for each item on threads, and `use` the outcomes here, one by one and in order.

    So no result depends on the threads. Items go a few at a time, which bounds the memory.
    """
    with track(label, len(items)) as advance:
        for first in range(0, len(items), 4 * threads):
            batch = items[first : first + 4 * threads]
            for item, outcome in zip(batch, thread_map(work, batch, threads), strict=True):
                use(item, outcome)
            advance(len(batch))
