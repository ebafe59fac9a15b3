"""What `sampling_strategy` asks for: the number of rows that each class is to have."""

import numbers
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError, check_choice
from melonwood._model.parameters import Fraction, Range, check
from melonwood.data.names import locate


def wanted_counts(
    strategy: Any, classes: list[Any], counts: NDArray[np.int64], adding: bool
) -> NDArray[np.int64]:
    """The size of each class after rows are added or, without `adding`, removed."""
    if len(classes) < 2:
        raise InputError(f"Resampling needs two classes or more, but y has one class: {classes}.")
    if isinstance(strategy, Mapping):
        wanted = _as_listed(strategy, classes, counts, adding)
    elif isinstance(strategy, numbers.Real):
        wanted = _by_ratio(float(strategy), counts, adding)
    else:
        level = counts.max() if adding else counts.min()
        wanted = np.where(_named_classes(strategy, counts), level, counts)
    remedy = "Ask for fewer with sampling_strategy, or under-sample."
    limits.require_within(int(wanted.sum()), limits.MAX_ROWS, "rows after resampling", remedy)
    return wanted


def _named_classes(strategy: Any, counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    positions = np.arange(len(counts))
    minority, majority = positions == counts.argmin(), positions == counts.argmax()
    choices = {
        "auto": positions >= 0,
        "all": positions >= 0,
        "minority": minority,
        "not minority": ~minority,
        "majority": majority,
        "not majority": ~majority,
    }
    check_choice("sampling_strategy, unless it is a ratio or a dict,", strategy, choices)
    return choices[strategy]


def _by_ratio(ratio: float, counts: NDArray[np.int64], adding: bool) -> NDArray[np.int64]:
    check("sampling_strategy, the smallest class's size over the largest's,", ratio, Fraction)
    if adding:
        return np.maximum(counts, round(counts.max() * ratio))
    return np.minimum(counts, round(min(counts.min() / ratio, counts.max())))


def _as_listed(
    sizes: Mapping[Any, Any], classes: list[Any], counts: NDArray[np.int64], adding: bool
) -> NDArray[np.int64]:
    wanted = counts.copy()
    for code, size in zip(locate(sizes, classes, "class"), sizes.values(), strict=True):
        name = f"sampling_strategy[{classes[code]!r}]"
        check(name, size, Annotated[int, Range(0, limits.MAX_ROWS)])
        if size < counts[code] if adding else size > counts[code]:
            raise InputError(
                f"{name} is {size:,}, but the class has {counts[code]:,} rows and this sampler "
                f"only {'adds' if adding else 'removes'} rows."
            )
        wanted[code] = size
    return wanted
