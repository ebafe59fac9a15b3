"""Reading a `y` that may hold several targets, one in each column.

Several targets are encoded as a matrix of rows by targets, and their classes are a list of arrays.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from melonwood._dask import is_lazy
from melonwood._errors import InputError
from melonwood._wording import counted, quoted
from melonwood.data.tables import foreign_frame
from melonwood.data.targets import class_weights, encode_classes, encode_numbers

Item = TypeVar("Item")

if TYPE_CHECKING:  # Nearly all code has one target, and is spared the other case.
    ByTarget: TypeAlias = Annotated[Item, "or a list of these, one for each of several targets"]
else:
    ByTarget = Item | list[Item]


def as_targets(y: Any) -> pd.DataFrame | None:
    """`y` as a table with a named column for each target; None unless it has several."""
    is_list = isinstance(y, list | tuple)
    if isinstance(y, pd.Series) or issparse(y) or is_lazy(y):
        return None
    if is_list and not (y and isinstance(y[0], list | tuple | np.ndarray)):
        return None
    if not is_list and (frame := foreign_frame(y)) is not None:
        y = frame.to_pandas()
    elif not isinstance(y, pd.DataFrame):
        y = np.asarray(y, object if is_list else None)  # Numbers beside text stay numbers.
    if y.ndim != 2 or y.shape[1] < 2:
        return None
    table = pd.DataFrame(y, copy=False)
    if all(isinstance(name, str) for name in table.columns):
        return table
    return table.set_axis(unnamed(table.shape[1]), axis=1)


def unnamed(count: int) -> list[str]:
    """What targets without names are called."""
    return [f"y{position}" for position in range(count)]


def in_fitted_order(y: Any, names: list[str]) -> pd.DataFrame:
    """The targets of a model that was fitted on `names`: by name where they have those names."""
    targets = as_targets(y)
    count = 1 if targets is None else targets.shape[1]
    if targets is None or count != len(names):
        raise InputError(
            f"The model has {len(names)} targets, but y has {counted(count, 'column')}."
        )
    is_shuffled = targets.columns.is_unique and set(targets.columns) == set(names)
    return targets[names] if is_shuffled else targets


def for_each_target(read: Callable[[int, pd.Series], Item], targets: pd.DataFrame) -> list[Item]:
    """`read(position, column)` of each target. An error says which one it is about."""
    results = []
    for position, (name, column) in enumerate(targets.items()):
        try:
            results.append(read(position, column))
        except InputError as error:
            raise type(error)(f"Target {quoted(name)}: {error}") from None
    return results


def read_classes(y: Any, rows: int) -> tuple[ByTarget[NDArray[Any]], NDArray[np.int32]]:
    """`encode_classes`, for one target or several."""
    if (targets := as_targets(y)) is None:
        return encode_classes(y, rows)
    found = for_each_target(lambda _, column: encode_classes(column, rows), targets)
    classes: Any = [known for known, _ in found]
    return classes, np.column_stack([codes for _, codes in found])


def read_numbers(y: Any, rows: int) -> NDArray[np.float64]:
    """`encode_numbers`, for one target or several."""
    if (targets := as_targets(y)) is None:
        return encode_numbers(y, rows)
    return np.column_stack(for_each_target(lambda _, column: encode_numbers(column, rows), targets))


def weigh_rows(
    class_weight: Any, classes: Any, codes: NDArray[np.int32], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """`weights`, times the factor that `class_weight` gives each row's class in each target."""
    if codes.ndim == 1:
        return weights * class_weights(class_weight, classes, codes, weights)[codes]
    if class_weight is None:
        return weights
    is_list = isinstance(class_weight, list | tuple)
    if isinstance(class_weight, Mapping) or (is_list and len(class_weight) != len(classes)):
        raise InputError(
            f'With {len(classes)} targets, class_weight must be "balanced" or a list of '
            f"{len(classes)} dicts, one for each column of y, not {class_weight!r}."
        )
    product = weights.copy()
    for position, (known, own) in enumerate(zip(classes, codes.T, strict=True)):
        asked = class_weight[position] if is_list else class_weight
        product *= class_weights(asked, known, own, weights)[own]
    if not (np.isfinite(product).all() and product.any()):
        raise InputError(
            "A row's class weights are multiplied over the targets, which leaves no usable "
            "weights here. Give milder ones, or pass sample_weight instead."
        )
    return product


def labels_of(classes: Any, codes: NDArray[Any]) -> NDArray[Any]:
    """The classes that `codes` stand for. Targets of different kinds make an array of objects."""
    if codes.ndim == 1:
        return classes[codes]
    is_mixed = len({known.dtype.kind for known in classes}) > 1
    labels = np.empty(codes.shape, object if is_mixed else np.concatenate(classes).dtype)
    for position, known in enumerate(classes):
        labels[:, position] = known[codes[:, position]]
    return labels


def one_hot(labels: NDArray[Any], classes: Any) -> NDArray[np.float64]:
    """Rows by classes: 1 for each row's label, in one target or in each of several."""
    if isinstance(classes, list):
        return np.hstack(list(map(one_hot, labels.T, classes)))
    return (labels.reshape(-1, 1) == classes).astype(np.float64)


def split_by_target(columns: NDArray[Any], classes: Any) -> list[NDArray[Any]]:
    """A matrix with all the targets' classes side by side, as one matrix for each target."""
    return np.split(columns, np.cumsum([len(known) for known in classes[:-1]]), axis=1)


def likeliest(probabilities: NDArray[np.float64], classes: Any) -> NDArray[np.intp]:
    """Rows by targets: the code of the most probable class, and of the first if they tie."""
    parts = split_by_target(probabilities.round(9), classes)
    return np.column_stack([part.argmax(axis=1) for part in parts])
