"""How a model declares its parameters: once each, with an annotation that is also the check.

    @parameters
    class Model(Base):
        n_estimators: Count = 100
        _: KW_ONLY
        max_depth: Count | None = None
        rate: Annotated[float, Range(0, 1, above=True)] | Literal["auto"] = "auto"

Such a class declares nothing but parameters, and inherits those of its bases. Fitted attributes
belong in an undecorated base or subclass. `fit` starts with `check_parameters(self)`.
"""

import functools
import inspect
import math
import typing
from collections.abc import Callable
from dataclasses import KW_ONLY, MISSING, dataclass, field, make_dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np

from melonwood._errors import InputError

Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Range:
    """The finite numbers from `least` to `most`. `above` and `below` leave those ends out."""

    least: float
    most: float = math.inf
    above: bool = False
    below: bool = False

    def __contains__(self, value: Any) -> bool:
        left_out = (self.above and value == self.least) or (self.below and value == self.most)
        return self.least <= value <= self.most and abs(value) != math.inf and not left_out

    def __str__(self) -> str:
        low = f"above {self.least:,}" if self.above else f"of at least {self.least:,}"
        high = f"below {self.most:,}" if self.below else f"at most {self.most:,}"
        return low if self.most == math.inf else f"{low} and {high}"


@dataclass(frozen=True)
class Lacking:
    """A choice that users know from elsewhere, and what to do without it."""

    value: str
    remedy: str


Count = Annotated[int, Range(1)]
TwoOrMore = Annotated[int, Range(2)]
Whole = Annotated[int, Range(0)]
NonNegative = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, above=True)]
Fraction = Annotated[float, Range(0, 1, above=True)]


@dataclass_transform(eq_default=False)
def parameters(cls: Class) -> Class:
    """Give `cls` the constructor that a dataclass would have.

    It does not become one, since Dask and pandas take a dataclass to be no more than its fields,
    and would lose what a model has learnt.
    """
    own, keyword_only = {}, False
    for name, annotation in inspect.get_annotations(cls).items():
        if annotation is KW_ONLY:
            keyword_only = True
        else:
            own[name] = annotation, keyword_only
    cls.__annotations__.pop("_", None)  # It would pass for a fitted attribute.
    cls._own_parameters = own  # type: ignore[attr-defined]
    fields = []
    for name, (annotation, keyword_only) in _declared(cls).items():
        default = {"default": getattr(cls, name)} if hasattr(cls, name) else {}
        fields.append((name, annotation, field(**default, kw_only=keyword_only)))
    init = make_dataclass(cls.__name__, fields, repr=False, eq=False).__init__  # type: ignore[misc]
    init.__annotations__ = typing.get_type_hints(init)  # Without the ranges, for `help`.
    cls.__init__ = init  # type: ignore[misc]
    return cls


def check_parameters(model: Any) -> None:
    """Refuse a model that has a parameter which its annotation does not allow."""
    kind: type = type(model)
    for name, annotation, default in _with_defaults(kind):
        if (value := getattr(model, name)) is not default:
            check(name, value, annotation)


def check(name: str, value: Any, annotation: Any) -> None:
    """Refuse a value that `annotation` does not allow."""
    choices = _choices(annotation)
    if not any(allows(value) for _, allows in choices):
        *others, last = (words for words, _ in choices)
        allowed = f"{', '.join(others)} or {last}" if others else last
        lacking = (note for note in get_args(annotation) if isinstance(note, Lacking))
        remedy = "".join(f" {note.remedy}" for note in lacking if _equals(note.value, value))
        raise InputError(f"{name} must be {allowed}, not {value!r}.{remedy}")


def _declared(cls: type) -> dict[str, tuple[Any, bool]]:
    """Each parameter's annotation, and whether it is keyword-only."""
    owns = (vars(base).get("_own_parameters", {}) for base in reversed(cls.__mro__))
    return {name: declaration for own in owns for name, declaration in own.items()}


@functools.cache
def _with_defaults(cls: type) -> list[tuple[str, Any, Any]]:
    """Each parameter's name, annotation and default, which needs no check."""
    return [(name, hint, getattr(cls, name, MISSING)) for name, (hint, _) in _declared(cls).items()]


@functools.cache
def _choices(annotation: Any) -> list[tuple[str, Callable[[Any], bool]]]:
    """The words and the test for each kind of value that `annotation` allows."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [choice for part in parts for choice in _choices(part)]
    if annotation is Any:
        return [("anything", lambda value: True)]
    if annotation in (None, NoneType):
        return [("None", lambda value: value is None)]
    if origin is Literal or annotation is bool:
        return [(repr(part), functools.partial(_equals, part)) for part in parts or (True, False)]
    if origin is Annotated and isinstance(parts[1], Lacking):
        return _choices(parts[0])
    if origin is Annotated:
        ((words, allows),) = _choices(parts[0])
        return [(f"{words} {parts[1]}", lambda value: allows(value) and value in parts[1])]
    kind = origin or annotation
    named = {int: ("a whole number", Integral), float: ("a number", Real)}
    words, kind = named.get(kind, (f"a {kind.__name__}", kind))
    return [(words, lambda value: isinstance(value, kind))]


def _equals(choice: Any, value: Any) -> bool:
    return isinstance(value, str | Real | np.bool_) and bool(value == choice)
