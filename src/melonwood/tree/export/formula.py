"""Arithmetic on a row's values, written once and then spelt by each format."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Formula:
    """A double for each row, or a truth. An argument is a formula or a float.

    | `op` | Value |
    | --- | --- |
    | `+ - * / >= and exp log floor max` | As usual. `>=` does not hold for a missing value |
    | `case` | The value after the first condition that holds, or else the last argument |
    | `dot` | The sum of the arguments, each times its weight in `data` |
    | `lookup` | The entry of `data` at the argument |
    | `column` | The feature at position `data`, as the schema encodes it |
    | `trees` | Output `data` of the sum of the trees, whose features are the arguments |
    | `class` | The class at position `data` |
    """

    op: str
    args: tuple[Any, ...] = ()
    data: Any = None

    def __add__(self, other: Any) -> "Formula":
        return self if other == 0 else Formula("+", (self, other))

    def __sub__(self, other: Any) -> "Formula":
        return self if other == 0 else Formula("-", (self, other))

    def __rsub__(self, other: float) -> "Formula":
        return Formula("-", (other, self))

    def __mul__(self, other: Any) -> "Formula":
        return self if other == 1 else Formula("*", (self, other))

    def __truediv__(self, other: Any) -> "Formula":
        return self if other == 1 else Formula("/", (self, other))

    def __floordiv__(self, other: float) -> "Formula":
        return call("floor", self / other)

    def __mod__(self, other: float) -> "Formula":
        return self - self // other * other

    def __ge__(self, other: Any) -> "Formula":
        return Formula(">=", (self, other))

    def __le__(self, other: Any) -> "Formula":
        return Formula(">=", (other, self))

    def __and__(self, other: "Formula") -> "Formula":
        return Formula("and", (self, other))


def call(op: str, *args: Any) -> Formula:
    return Formula(op, args)


def dot(terms: list[Any], weights: Any = None) -> Formula:
    """The sum of `terms`, each times its weight if there are any."""
    return Formula("dot", tuple(terms), [1.0] * len(terms) if weights is None else list(weights))
