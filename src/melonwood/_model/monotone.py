"""Reading `monotonic_cst`, which every model that keeps monotonic constraints takes alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.parameters import check
from melonwood.data.names import locate
from melonwood.data.schema import Schema

Directions = NDArray[np.int8]


def directions(
    monotonic_cst: Any, schema: Schema, n_classes: int = 0, n_targets: int = 1
) -> Directions:
    """For each feature: 1 if the score may never fall along it, -1 if it may never rise, or 0."""
    found = np.zeros(len(schema.columns), object)
    if isinstance(monotonic_cst, Mapping):
        found[locate(monotonic_cst, schema.names)] = list(monotonic_cst.values())
    elif monotonic_cst is not None:
        if np.shape(monotonic_cst) != found.shape:
            raise InputError(
                f"monotonic_cst must be a dict by column name, or a list with an item for each of "
                f"the {len(found)} columns, not {monotonic_cst!r:.200}."
            )
        found[:] = monotonic_cst
    for position in np.flatnonzero(found != 0):
        name = schema.names[position]
        check(f"monotonic_cst for {name!r}", found[position], Literal[1, -1, 0])
        if n_targets > 1:
            raise InputError("monotonic_cst needs one target. Fit a model for each.")
        if n_classes > 2:
            raise InputError(
                "monotonic_cst needs a number or two classes to predict. More have no order."
            )
        if schema.level_counts[position]:
            raise InputError(
                f"monotonic_cst limits {name!r}, whose categories have no order. Make it an "
                "ordered Categorical, or give it 0."
            )
    return found.astype(np.int8)[schema.sources]


def without_seasons(schema: Schema, monotonic_cst: Any) -> Schema:
    """A date along which the score may never fall, or rise, is learnt as the running date alone."""
    if monotonic_cst is None:
        return schema
    limited = np.flatnonzero(directions(monotonic_cst, schema))
    columns = (
        replace(column, parts=(), running=True) if at in limited and at in schema.dates else column
        for at, column in enumerate(schema.columns)
    )
    return replace(schema, columns=tuple(columns))
