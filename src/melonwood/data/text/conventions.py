"""One decimal mark and one order of dates for a table, whose cells may be read in several ways."""

from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from melonwood._errors import InputError
from melonwood._wording import listed
from melonwood.data.text.kinds import Request, Typed


class Conventions:
    """Where a column could be read in two ways, as 1,234 and 03/04/2026 can, the others decide."""

    def __init__(self, given: Mapping[str, str | None] | None = None) -> None:
        self.given = given or {}
        self._shown: defaultdict[str, set[str]] = defaultdict(set)

    def observe(self, typed: Typed) -> None:
        if len(typed.readings) == 1 and "" not in typed.readings:
            self._shown[typed.kind] |= typed.readings.keys()

    def of(self, kind: str) -> str | None:
        """The table's decimal mark or order of dates, if it has just one."""
        shown = self._shown[kind]
        return self.given.get(kind) or (next(iter(shown)) if len(shown) == 1 else None)

    def choose(self, typed: Typed, cells: pa.Array, request: Request, usual: str | None) -> str:
        """The key of the right reading. The `usual` one serves if no column shows any."""
        if len(typed.readings) == 1:
            return next(iter(typed.readings))
        key = self.of(typed.kind) or (None if self._shown[typed.kind] else usual)
        if key in typed.readings:
            return str(key)
        doubt, option = {
            "number": ("whether the mark is decimal or parts thousands", "--decimal"),
            "date": ("the order of day, month and year", "--dates"),
        }[typed.kind]
        options = listed((f"{option} {key}" for key in typed.readings), "or")
        raise InputError(
            f"Column {request.name!r} holds {request.cite(cells, doubtful_cell(typed))}, and "
            f"nothing in the table settles {doubt}. {request.remedy or f'Pass {options}'}"
        )


def doubtful_cell(typed: Typed) -> int:
    """The position of a cell on which the readings differ."""
    one, *_, other = typed.readings.values()
    return max(0, pc.index(pc.not_equal(one.cast(other.type, safe=False), other), True).as_py())
