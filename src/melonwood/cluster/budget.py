"""How much of a table the workers have room for."""

import warnings
from dataclasses import dataclass
from typing import Any

from distributed import get_client
from distributed.system import MEMORY_LIMIT

from melonwood._errors import InputError
from melonwood._threads import thread_count
from melonwood.cluster.survey import Survey
from melonwood.tree.parameters import count_of

# Full trees grow with their rows, and the merged forest has to fit in one process.
_SAMPLE_ROWS, _SAMPLE_CELLS = 500_000, 50_000_000
# What a worker needs for the libraries, the compiler and the partitions that it is reading.
_BASE_BYTES = 600e6
# Bytes, as upper estimates: for a cell and for a row while trees grow, and for a row in one tree.
_CELL, _ROW, _TREE_ROW = 20, 250, 50
TASK_TREES = 5


@dataclass(frozen=True)
class Budget:
    """The memory that a fit may use, on the cluster or else on this machine."""

    threads: int
    per_thread: float  # Bytes, on the tightest worker

    @classmethod
    def find(cls) -> "Budget":
        try:
            workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
        except ValueError:  # No cluster: Dask runs on this machine's threads.
            workers = []
        sizes = [(w["nthreads"], w["memory_limit"] or MEMORY_LIMIT) for w in workers]
        sizes = sizes or [(thread_count(None), MEMORY_LIMIT)]
        return cls(sum(n for n, _ in sizes), min(_usable(memory) / n for n, memory in sizes))

    def sample_size(self, survey: Survey, max_samples: Any, row_bytes: int = 0) -> tuple[int, Any]:
        """The rows in a sample, and the `max_samples` that a tree draws from it.

        `row_bytes` is what the model needs for each row beyond what a forest does.
        """
        columns = len(survey.schema.features)
        row_bytes += columns * _CELL + _ROW + TASK_TREES * _TREE_ROW
        room = max(1, int(self.per_thread / row_bytes))
        usual = min(survey.rows, _SAMPLE_ROWS, _SAMPLE_CELLS // columns)
        rows = min(usual, room)
        if max_samples is not None and rows < survey.rows and not survey.grouped:
            draws = count_of("max_samples", max_samples, survey.rows, least=1, rounded=int)
            if min(draws, survey.rows) > room:
                raise InputError(
                    f"max_samples asks for {draws:,} rows a tree, but a worker has room for about "
                    f"{room:,}. Ask for fewer, or give each thread more memory."
                )
            return min(max(rows, draws), survey.rows), draws
        if rows < usual:
            warnings.warn(
                f"The workers' memory limits each tree to a sample of {rows:,} rows. With more "
                f"memory for each thread it would be {usual:,}.",
                stacklevel=2,
            )
        return rows, max_samples

    def samples_at_once(self, rows: int, columns: int, trees: int) -> int:
        """How many samples of this size the workers can hold, each with so many trees."""
        size = rows * (columns * _CELL + trees * _TREE_ROW)
        return max(1, int(self.threads * self.per_thread / size))


def _usable(memory: float) -> float:
    """The part of a worker's memory for samples and trees. Dask pauses a worker at 80%."""
    return max(0.05 * memory, min(0.25 * memory, 0.8 * memory - _BASE_BYTES))
