"""Random samples that take their share of every class from every partition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood.cluster.partition import Partition
from melonwood.cluster.survey import Survey


@dataclass(frozen=True, eq=False)
class SampleSeries:
    """A series of samples, which each partition can contribute to without knowing the others.

    Successive samples share no row of a class until all of its rows have been used.
    """

    survey: Survey
    quotas: NDArray[np.int64]  # The rows of each class in one sample
    seed: int

    @classmethod
    def of(cls, survey: Survey, rows: int, seed: int, least: int = 1) -> "SampleSeries":
        """Samples of about so many `rows`, with `least` rows of each class that has as many."""
        totals = survey.counts.sum(axis=0)
        quotas = np.maximum(np.ceil(totals * (rows / survey.rows)).astype(np.int64), least)
        return cls(survey, np.minimum(quotas, totals), seed)

    @property
    def rows(self) -> int:
        return int(self.quotas.sum())

    @property
    def stands_for(self) -> NDArray[np.float64]:
        """For each class, how many of the table's rows one sampled row stands for."""
        return self.survey.counts.sum(axis=0) / self.quotas

    def choose(self, rows: Partition, partition: int, samples: range) -> list[NDArray[np.int64]]:
        """The positions, in order, of the partition's rows in each of these samples."""
        if rows.checksum() != self.survey.checksums[partition]:
            raise InputError(
                "The table gave other rows, or another order, when it was read again, as can "
                "happen after a shuffle or a merge. Call persist() on it, or write it to Parquet."
            )
        counts = self.survey.counts[partition]
        shuffled = np.random.default_rng([self.seed, 1, partition]).permutation(len(rows))
        classes = self.survey.target(rows)[1].astype(np.uint16)
        by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
        due = self._due(partition, samples.stop)
        used, chosen = due.cumsum(axis=0) - due, []
        for sample in samples:
            of = np.repeat(np.arange(len(counts)), due[sample])
            turn = np.arange(len(of)) + (used[sample] - _starts(due[sample]))[of]
            chosen.append(np.sort(by_class[_starts(counts)[of] + turn % counts[of]]))
        return chosen

    def units(self, rows: Partition, number: int, chosen: NDArray[np.int64]) -> NDArray[np.uint64]:
        """What a bag draws when it draws each chosen row: its group, or its number in the table."""
        if rows.groups is not None:
            return rows.groups[chosen]
        return (self.survey.counts[:number].sum() + chosen).astype(np.uint64)

    def _due(self, partition: int, samples: int) -> NDArray[np.int64]:
        """Samples by classes: the rows due from the partition. Fractions are rounded at random."""
        counts = self.survey.counts
        totals, before = counts.sum(axis=0), counts[:partition].sum(axis=0)
        random = np.random.default_rng([self.seed, 0])
        offsets = (random.random((samples, len(totals))) * totals).astype(np.int64)
        first, last = (
            (rows * self.quotas + offsets) // totals
            for rows in (before, before + counts[partition])
        )
        return last - first


def _starts(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return sizes.cumsum() - sizes
