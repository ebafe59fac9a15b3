"""The parts of a date as arithmetic on its seconds, for ONNX, which knows no dates."""

from functools import cached_property

from melonwood.data.calendar import DAY, Part, offset_changes
from melonwood.tree.export.formula import Formula, call

_FROM_YEAR_0 = 719_468  # The days from 1 March of year 0 to 1970


class Calendar:
    """The codes that `part_codes` gives, for one column. A missing date has missing parts."""

    def __init__(self, seconds: Formula, any_part: Part) -> None:
        self._local = call("floor", seconds)
        if any_part.zone:
            moments, offsets = (values.tolist() for values in offset_changes(any_part))
            later = list(zip(moments, offsets[1:], strict=True))[::-1]
            cases = [part for moment, offset in later for part in (seconds >= moment, offset)]
            self._local += call("case", *cases, offsets[0]) if cases else offsets[0]
        self._days = self._local // DAY

    def code(self, part: Part) -> Formula:
        if part.cycle == "hour":
            return (self._local - self._days * DAY) // 3600
        if part.cycle == "weekday":
            return (self._days + 3) % 7
        since_march, month, day = self._date
        if part.cycle == "day":
            tomorrow = _date(self._days + 1)[2]
            return call("case", tomorrow <= 0, 30, day)
        return (month + 2) % 12 if part.cycle == "month" else (since_march + 60) % 366

    @cached_property
    def _date(self) -> tuple[Formula, Formula, Formula]:
        return _date(self._days)


def _date(days: Formula) -> tuple[Formula, Formula, Formula]:
    """The day of the year, the month and the day of the month, from 0, in years from March.

    Such a year ends with its leap day, and its months' lengths repeat every 153 days.
    """
    in_era = (days + _FROM_YEAR_0) % 146_097
    year = (in_era - in_era // 1460 + in_era // 36_524 - in_era // 146_096) // 365
    since_march = in_era - (year * 365 + year // 4 - year // 100)
    month = (since_march * 5 + 2) // 153
    return since_march, month, since_march - (month * 153 + 2) // 5
