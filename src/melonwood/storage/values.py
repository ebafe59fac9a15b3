"""Models as JSON and back. What JSON lacks is written as `{"kind": content}`."""

import dataclasses
import datetime
import decimal
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from melonwood._errors import InputError, InputTypeError
from melonwood._model.fitted import not_fitted
from melonwood.storage import classes

Arrays = list[NDArray[Any]]


def _random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):  # NumPy trusts this position.
        raise InputError("a random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _timestamp(moment: np.datetime64, zone: str | None) -> pd.Timestamp:
    if zone is None:
        return pd.Timestamp(moment)
    if zone.startswith("dateutil/"):  # pandas would open the rest as a path.
        raise InputError(f"there is no time zone {zone!r}")
    return pd.Timestamp(moment, tz="UTC").tz_convert(zone)


def _zone_name(moment: pd.Timestamp) -> str | None:
    if moment.tz is None:
        return None
    return getattr(moment.tz, "key", None) or str(datetime.timezone(moment.utcoffset()))


def _frame(index: pd.Index, names: pd.Index, columns: list[NDArray[Any]]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


# Each kind's type, how to take a value apart, and how to put the parts together again.
# A subclass comes before its base.
_KINDS: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "scalar": (np.generic, lambda value: [np.array([value])], lambda array: array.reshape(1)[0]),
    "float": (float, lambda value: [str(value)], float),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set | frozenset, lambda items: sorted(items, key=repr), lambda *items: set(items)),
    "range": (range, lambda value: [value.start, value.stop, value.step], range),
    "dict": (Mapping, lambda value: [*map(list, value.items())], lambda *pairs: dict(pairs)),
    "bytes": (bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": (decimal.Decimal, lambda value: [str(value)], decimal.Decimal),
    "timestamp": (pd.Timestamp, lambda value: [value.asm8, _zone_name(value)], _timestamp),
    "datetime": (datetime.datetime, lambda value: [str(value)], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda value: [str(value)], datetime.date.fromisoformat),
    "time": (datetime.time, lambda value: [str(value)], datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda value: [pd.Timedelta(value).asm8], pd.Timedelta),
    "period": (pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": (pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "index": (
        pd.Index,
        lambda index: [index.to_numpy(), index.name],
        lambda labels, name: pd.Index(np.asarray(labels), name=name),
    ),
    "series": (
        pd.Series,
        lambda series: [series.to_numpy(), series.index, series.name],
        lambda cells, index, name: pd.Series(np.asarray(cells), index, name=name),
    ),
    "frame": (
        pd.DataFrame,
        lambda frame: [frame.index, frame.columns, [c.to_numpy() for _, c in frame.items()]],
        _frame,
    ),
    "random_state": (np.random.RandomState, lambda value: [value.get_state()], _random_state),
}
_JSON_TYPES = {type(None), bool, int, str}


def describe_model(model: Any, arrays: Arrays) -> Any:
    """A fitted estimator in JSON's types. Its arrays are appended to `arrays`."""
    if not isinstance(model, BaseEstimator):
        raise InputTypeError(
            f"Only a fitted melonwood model can be saved, not {_full_name(model)}."
        )
    description = _describe(model, arrays)
    if not description["estimator"]["fitted"]:
        raise not_fitted(model)
    return description


def build_model(description: Any, arrays: Arrays) -> Any:
    """The estimator that `describe_model` described, checked throughout."""
    return _build_estimator(dict(enumerate(arrays)), True, **description["estimator"])


def _describe(value: Any, arrays: Arrays) -> Any:
    kind: type = type(value)
    if kind in _JSON_TYPES or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [_describe(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "OSUT":
        cells = _describe(value.ravel().tolist(), arrays)
        return {"cells": {"kind": value.dtype.kind, "shape": value.shape, "cells": cells}}
    if isinstance(value, np.ndarray):
        arrays.append(value.astype(value.dtype.newbyteorder("<"), copy=False))
        return {"array": len(arrays) - 1}
    if classes.name_of(kind):
        return _describe_object(value, arrays)
    for name, (accepted, take_apart, _) in _KINDS.items():
        if isinstance(value, accepted):
            return {name: _describe(take_apart(value), arrays)}
    raise InputTypeError(
        f"Cannot save {_full_name(value)}: a model file holds only data and melonwood's own "
        "models, so that opening one is safe. Use one of those, or save with pickle or joblib."
    )


def _describe_object(value: Any, arrays: Arrays) -> Any:
    def each(state: dict[str, Any]) -> dict[str, Any]:
        return {name: _describe(item, arrays) for name, item in state.items()}

    kind: type = type(value)
    name = classes.name_of(kind)
    if dataclasses.is_dataclass(kind):
        state = {field: getattr(value, field) for field in classes.fields(kind)}
        classes.check_fields(kind, state)
        return {"record": {"name": name, "fields": each(state)}}
    parameters = each(value.get_params(deep=False))
    caches = set(dir(kind)) - set(classes.fields(kind))
    state = {key: item for key, item in vars(value).items() if key[-1] == "_" and key not in caches}
    fitted = each(state)
    if state:  # What could not be loaded is refused now, while the model still exists.
        classes.check_fields(kind, state)
        value.check_state()
    return {"estimator": {"name": name, "parameters": parameters, "fitted": fitted}}


def _full_name(value: Any) -> str:
    return f"a {type(value).__name__} from {type(value).__module__.partition('.')[0]}"


def _build(description: Any, unused: dict[int, NDArray[Any]], must_be_fitted: bool = True) -> Any:
    """The value that `_describe` described. Arrays leave `unused`, so that none is shared."""
    match description:
        case list():
            return [_build(item, unused, must_be_fitted) for item in description]
        case {"array": position}:
            return unused.pop(position)
        case {"cells": {"kind": kind, "shape": shape, "cells": cells}}:
            dtype: Any = {"O": object, "S": bytes, "U": str, "T": np.dtypes.StringDType()}[kind]
            return np.fromiter(_build(cells, unused), object).astype(dtype).reshape(shape)
        case {"record": {"name": name, "fields": fields}}:
            kind = classes.named(name, estimator=False)
            return kind(**_build_state(kind, fields, unused))
        case {"estimator": content}:
            return _build_estimator(unused, must_be_fitted, **content)
        case dict():
            ((kind, parts),) = description.items()
            return _KINDS[kind][2](*_build(parts, unused, must_be_fitted))
    return description


def _build_estimator(
    unused: dict[int, NDArray[Any]], must_be_fitted: bool, name: str, parameters: Any, fitted: Any
) -> Any:
    kind = classes.named(name, estimator=True)
    model = kind(**{key: _build(item, unused, False) for key, item in parameters.items()})
    if fitted or must_be_fitted:
        vars(model).update(_build_state(kind, fitted, unused))
        model.check_state()
    return model


def _build_state(kind: type, described: Any, unused: dict[int, NDArray[Any]]) -> dict[str, Any]:
    state = {name: _build(item, unused) for name, item in described.items()}
    classes.check_fields(kind, state)
    return state
