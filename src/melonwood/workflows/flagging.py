"""Flagging the highest rows of a stream of results, which wait on disk until the cut is known."""

import logging
import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import is_regressor

from melonwood._errors import InputError
from melonwood._wording import counted, decimals_for, figure, listed
from melonwood.insight.contributions import Explainer
from melonwood.insight.inspected import stated_positive
from melonwood.metrics.budget import Budget
from melonwood.metrics.labels import affirmative, choose_positive

FLAGGED = "flagged"

_DIGIT_BITS = 16
_KEYS_AT_ONCE = 1 << 18
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flagging:
    """Which column of results ranks the rows, and how many are to be flagged."""

    budget: Budget
    column: str
    position: int | None  # Of the class to flag

    @classmethod
    def of(cls, model: Any, top: Any, positive: Any) -> "Flagging":
        budget = Budget.read(top)
        if is_regressor(model) and getattr(model, "n_outputs_", 1) == 1:
            if positive is not None:
                raise InputError("--positive is for classes, but this model predicts a number.")
            return cls(budget, "prediction", None)
        if not hasattr(model, "predict_proba") or getattr(model, "n_outputs_", 1) > 1:
            raise InputError(
                "--top needs a model of one target that gives probabilities or numbers. For the "
                "oddest rows of a file, use melonwood outliers --top."
            )
        classes = model.classes_.tolist()
        label = _class_to_flag(model, classes, positive)
        return cls(budget, f"p_{label}", classes.index(label))

    def apply(self, blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The blocks with `flagged` after `prediction`. Of tied rows, the earlier come first."""
        with tempfile.TemporaryFile() as tables, tempfile.TemporaryFile() as keys:
            count = rows = 0
            for block in blocks:
                with pa.ipc.new_stream(tables, block.schema) as writer:
                    writer.write_table(block)
                keys.write(self._keys(block).tobytes())
                count, rows = count + 1, rows + len(block)
            # A budget is never overspent, though 0.29 × 100 comes out just under 29.
            wanted = min(math.floor(self.budget.among(rows) + 1e-6), rows)
            cut, above, tied = _kth_highest(keys, wanted)
            tables.seek(0)
            spare = wanted - above
            for _ in range(count):
                block = pa.ipc.open_stream(tables).read_all()
                own = self._keys(block)
                at_cut = np.flatnonzero(own == cut)[:spare]
                flagged = own > cut
                flagged[at_cut], spare = True, spare - len(at_cut)
                after = block.column_names.index("prediction") + 1
                yield block.add_column(after, FLAGGED, pa.array(flagged))
        note = f"Flagged {wanted:,} of {counted(rows, 'row')}"
        least = figure(_value(cut), decimals_for(_value(cut), 4))
        _log.info(note + (f": {self.column} is at least {least}." if wanted else "."))
        if wanted and tied > wanted - above:
            _log.warning(
                f"{tied:,} rows tie at the cut, and only the first {wanted - above:,} of them in "
                "the file are flagged."
            )

    def _keys(self, block: pa.Table) -> NDArray[np.uint64]:
        """Integers in the order of the scores."""
        bits = (block[self.column].cast(pa.float64()).to_numpy() + 0.0).view(np.uint64)
        return np.where(bits >> np.uint64(63), ~bits, bits | np.uint64(1 << 63))


def _class_to_flag(model: Any, classes: list[Any], positive: Any) -> Any:
    """It must not depend on the rows at hand, or two batches would flag different classes."""
    stated = stated_positive(model) if positive is None else positive
    if stated is not None or affirmative(classes) is not None:
        label = choose_positive(classes, stated)
    elif len(classes) != 2:
        label = None
    elif hasattr(model, "class_prior_"):
        label = choose_positive(classes, None, model.class_prior_)
    else:
        try:
            label = classes[Explainer(model).positive or 0]
        except InputError:
            label = None
    if label not in classes:
        names = listed(map(repr, classes), "or")
        raise InputError(f"Say which class --top is to flag, with --positive: {names}.")
    return label


def _kth_highest(keys: IO[bytes], k: int) -> tuple[np.uint64, int, int]:
    """The k-th highest key in a file, how many lie above it, and how many equal it.

    Each pass counts one digit of the keys that share the digits so far, so memory is fixed.
    """
    found = above = 0
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        keys.seek(0)
        while chunk := keys.read(8 * _KEYS_AT_ONCE):
            heads = np.frombuffer(chunk, np.uint64) >> np.uint64(shift)
            digits = heads[heads >> np.uint64(_DIGIT_BITS) == found].astype(np.uint16)
            counts += np.bincount(digits, minlength=len(counts))
        digit = len(counts) - 1 - int(counts[::-1].cumsum().searchsorted(k - above))
        found, above = found << _DIGIT_BITS | digit, above + int(counts[digit + 1 :].sum())
    return np.uint64(found), above, int(counts[digit])


def _value(key: np.uint64) -> float:
    bits = key ^ np.uint64(1 << 63) if key >> np.uint64(63) else ~key
    return float(bits.view(np.float64))
