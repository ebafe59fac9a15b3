"""Small pieces of English that messages, notes and verdicts share."""

import math
from collections.abc import Iterable


def listed(items: Iterable[str], conjunction: str = "and", most: int = 8) -> str:
    """ "a", "a and b", "a, b and c"; past `most` items, the rest are counted."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def quoted(value: object) -> str:
    """A name or a cell as a message shows it."""
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def counted(count: int, noun: str) -> str:
    """ "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def decimals_for(size: float, digits: int) -> int:
    """How many decimals show `digits` significant digits of a number of this size."""
    if not size or not math.isfinite(size):
        return digits
    decimals = digits - 1 - math.floor(math.log10(abs(size)))
    # Whole numbers are shown in full until they are long, and then rounded to a negative place.
    return decimals if decimals >= 0 or abs(size) >= 1e6 else 0


def figure(value: float, decimals: int) -> str:
    """`value` to `decimals` places. An undefined value is a dash."""
    if math.isnan(value):
        return "–"
    if not -12 <= decimals <= 8:
        return f"{value:.3g}"
    return f"{round(value, decimals):z,.{max(decimals, 0)}f}"
