"""Joining arrays as they arrive, so that a forest is never in memory twice."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GrowableArray:
    """Flat arrays of one dtype, end to end."""

    def __init__(self, dtype: DTypeLike) -> None:
        # Held as bytes, since NumPy would copy records field by field.
        self._dtype, self._bytes, self._used = dtype, np.empty(0, np.uint8), 0

    def add(self, part: NDArray[Any], done: float) -> None:
        """Append `part`, after which about the share `done` of the whole is here."""
        end = self._used + part.nbytes
        if end > len(self._bytes):
            # Room that is never written to costs no memory, so the guess can be generous.
            room = np.empty(end + int(1.25 * (end / done - end)), np.uint8)
            room[: self._used] = self._bytes[: self._used]
            self._bytes = room
        self._bytes[self._used : end] = part.ravel().view(np.uint8)
        self._used = end

    def whole(self) -> NDArray[Any]:
        return self._bytes[: self._used].view(self._dtype)
