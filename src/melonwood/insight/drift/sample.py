"""A random sample of new rows, drawn as they pass, so that any number of them takes little room."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_outlier_detector

from melonwood._model.links import Numbers
from melonwood._routing import learner_of
from melonwood.data.histograms import Histograms
from melonwood.data.schema import Matrix
from melonwood.data.tables import Table, take_rows

# Far more rows than the summary was made from would tell no more.
_LEAST_ROWS, _GLANCE_ROWS, _MOST_ROWS, _CELLS = 1_000, 2_000, 20_000, 1 << 21
_LEAST_TO_ENCODE = 256  # Fewer may not show what a column means.


class Sample:
    """The rows with the least random keys, which do not depend on how the table is cut up."""

    def __init__(self, model: Any, glance: bool = False) -> None:
        """A `glance` takes few rows, and does not predict them."""
        self._model, self._predicts = model, not glance
        room = max(_CELLS // len(model.schema_.columns), _LEAST_ROWS)
        self.size = min(room, _GLANCE_ROWS if glance else _MOST_ROWS)
        self.rows = 0
        """How many have passed."""
        self._random, self._highest = np.random.default_rng(0), 1.0
        self._parts: list[tuple[Numbers, Any, Numbers]] = []

    def add(self, table: Table, matrix: Matrix | None = None) -> None:
        """Let some rows pass. `matrix` spares encoding them again."""
        keys = self._random.random(int(table.shape[0]))
        self.rows += len(keys)
        wanted = np.clip(np.count_nonzero(keys < self._highest), _LEAST_TO_ENCODE, self.size)
        if not len(rows := _least(keys, int(wanted))):
            return
        if matrix is None or self._predicts:
            table = take_rows(table, rows)
        matrix = self._model.schema_.encode(table) if matrix is None else matrix[rows]
        predictions = self._predict(table, matrix) if self._predicts else np.empty((len(rows), 0))
        self._parts.append((keys[rows], matrix, predictions))
        if sum(len(part[0]) for part in self._parts) > 2 * self.size:
            self._highest = self._joined()[0].max()

    def histograms(self) -> Histograms:
        return Histograms.of(self._joined()[1][:, : len(self._model.schema_.columns)])

    def predictions(self) -> Numbers:
        """Rows by classes or targets."""
        return self._joined()[2]

    def _predict(self, table: Table, matrix: Matrix) -> Numbers:
        model = self._model
        if is_outlier_detector(model):
            return model.anomaly_score(table)[:, None]
        if not hasattr(model, "link"):  # A baseline, whose predictions cannot change
            return np.empty((matrix.shape[0], 0))
        reads_table = not getattr(learner_of(model), "shares_encoding_", True)
        found = model.link.apply(model.raw_score(model.encode(table) if reads_table else matrix))
        return found.reshape(len(found), -1)

    def _joined(self) -> tuple[Numbers, Any, Numbers]:
        if len(self._parts) > 1:
            keys, matrices, predictions = zip(*self._parts, strict=True)
            stack: Any = sparse.vstack if sparse.issparse(matrices[0]) else np.concatenate
            rows = _least(all_keys := np.concatenate(keys), self.size)
            self._parts = [(all_keys[rows], stack(matrices)[rows], np.vstack(predictions)[rows])]
        return self._parts[0]


def _least(keys: Numbers, count: int) -> NDArray[np.intp]:
    """The positions of the least keys, in order."""
    return np.sort(keys.argpartition(count)[:count]) if count < len(keys) else np.arange(len(keys))
