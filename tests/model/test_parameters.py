import dataclasses
import inspect
import math
import pickle
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import melonwood as mw
from melonwood._model.parameters import Count, Fraction, Range, check, check_parameters, parameters


@parameters
class Base(BaseEstimator):
    _: KW_ONLY
    depth: Count | None = None
    rate: Fraction | Literal["auto"] = "auto"


@parameters
class Child(Base):
    members: Count = 10
    _: KW_ONLY
    depth: Count = 3


def test_a_subclass_adds_positional_parameters_and_changes_defaults():
    assert Child(5).get_params() == {"members": 5, "depth": 3, "rate": "auto"}
    assert Base().get_params() == {"depth": None, "rate": "auto"}
    assert inspect.signature(Child).parameters["members"].annotation is int
    with pytest.raises(TypeError):
        Child(5, 3)


def test_a_model_is_cloned_and_pickled_and_is_no_dataclass():
    model = pickle.loads(pickle.dumps(clone(Child(5, rate=0.5))))
    assert repr(model) == "Child(members=5, rate=0.5)"
    assert not dataclasses.is_dataclass(model)


def test_inherited_and_changed_parameters_are_checked():
    check_parameters(Base(depth=None))
    with pytest.raises(mw.InputError, match="depth must be a whole number of at least 1, not None"):
        check_parameters(Child(depth=None))
    with pytest.raises(mw.InputError, match="rate must be a number above 0 and at most 1 or 'a"):
        check_parameters(Child(rate=2))


@pytest.mark.parametrize(
    ("annotation", "allowed", "refused"),
    [
        (Count, [1, np.int8(3), 10**400], [0, 1.0, "1", None]),
        (Fraction, [1, 1e-9, np.float32(0.5)], [0, 1.01, math.nan]),
        (Annotated[float, Range(0)], [0, 1e300], [-1, math.inf, math.nan]),
        (Annotated[float, Range(0, 1, below=True)], [0], [1]),
        (bool, [True, np.False_], ["yes", None, 2]),
        (Literal["a"] | None, ["a", None], ["b", ["a"], np.array(["a", "a"])]),
        (Callable[[Any], float] | mw.Costs, [len, mw.Costs(fn=2, fp=1)], [{"fn": 2}]),
    ],
)
def test_what_an_annotation_allows(annotation, allowed, refused):
    for value in allowed:
        check("x", value, annotation)
    for value in refused:
        with pytest.raises(mw.InputError, match="x must be"):
            check("x", value, annotation)
