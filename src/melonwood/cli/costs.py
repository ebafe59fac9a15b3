"""Reading `--cost`."""

import re

from melonwood._errors import InputError
from melonwood.metrics import Costs

_COST = re.compile(r"(fn|fp)\s*=\s*(-?[\d.]+(?:e[-+]?\d+)?)")


def parse_costs(text: str | None, positive: str | None) -> Costs | None:
    """The costs in a text such as "fn=5,fp=1". One that is not given is 1."""
    if text is None:
        return None
    found = [_COST.fullmatch(part.strip()) for part in text.lower().split(",")]
    try:
        costs = {match[1]: float(match[2]) for match in found if match}
    except ValueError:
        costs = {}
    if len(costs) < len(found):
        raise InputError(
            "--cost takes what a miss (fn) and a false alarm (fp) cost, as in --cost fn=5,fp=0.5, "
            f"not {text!r}."
        )
    return Costs(costs.get("fn", 1), costs.get("fp", 1), positive)
