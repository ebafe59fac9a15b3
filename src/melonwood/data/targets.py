"""Checking and encoding what comes with a table: the target, row weights and groups."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import column_or_1d

from melonwood import limits
from melonwood._errors import InputError, InputTypeError
from melonwood.data.names import Index, locate

# Whole numbers that are all above this are taken for amounts, not for counts of rows.
_MOST_FOR_LIGHTEST = 10
# Fractions that average more multiples of the lightest than this are only rounded, not counts.
_MOST_MEAN_REPEATS = 5
_MOST_COUNTED = 256  # Classes that are whole numbers below this
_ONE_AT_A_TIME = (
    "Pass one target at a time; scikit-learn's MultiOutputRegressor and MultiOutputClassifier do "
    "that for a model. Decision trees, forests and their bagging learn several at once, in memory."
)


def require_few_rows(rows: int) -> None:
    """Refuse a table past the limit, before anything is made for each of its rows."""
    limits.require_within(rows, limits.MAX_ROWS, "rows", "Fit on a sample, or on a cluster.")


def as_cells(values: Any, rows: int | None, what: str = "y") -> pd.Series:
    """One value for each of `rows` rows (None: any number), with none missing."""
    if values is None:
        raise InputError(f"This requires {what} to be passed, but the target {what} is None.")
    if isinstance(values, str):
        raise InputTypeError(
            f"{what} takes a column's values, as in table[{values!r}], not a name."
        )
    if issparse(values):
        raise InputTypeError(f"Only X may be sparse. Pass {what}.toarray() instead.")
    require_few_rows(rows or (len(values) if isinstance(values, np.ndarray | pd.Series) else 0))
    name = getattr(values, "name", None)
    if not isinstance(values, pd.Series | pd.Categorical):
        # As objects, since NumPy would turn a NaN among strings into the text "nan".
        array = np.asarray(values, object if isinstance(values, list | tuple) else None)
        if array.ndim == 2 and array.shape[1] > 1:
            remedy = _ONE_AT_A_TIME if what == "y" else "Pass one value for each row."
            raise InputError(f"{what} has {array.shape[1]} columns, but this takes one. {remedy}")
        values = array if array.ndim == 1 else column_or_1d(array, warn=True)
    cells = pd.Series(values, name=name, copy=False).infer_objects()
    if rows is not None and len(cells) != rows:
        raise InputError(f"X has {rows:,} rows but {what} has {len(cells):,}. They must match.")
    if cells.hasnans:
        raise InputError(
            f"{what} has a missing value (NaN) in row {cells.isna().argmax()}, counting from 0. "
            "Fill it in, or leave the row out."
        )
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported, but {what} holds it.")
    return cells


def _plain(values: Any, rows: int | None, kinds: str) -> NDArray[Any] | None:
    """`values`, if NumPy holds one of these `kinds` for each row. That spares pandas' checks."""
    dtype = values.dtype if type(values) in (np.ndarray, pd.Series) else None
    if not (isinstance(dtype, np.dtype) and dtype.kind in kinds and values.ndim == 1):
        return None
    is_whole = rows in (None, len(values)) and 0 < len(values) <= limits.MAX_ROWS
    return (values if type(values) is np.ndarray else values.to_numpy()) if is_whole else None


def target_name(y: Any) -> str | None:
    """The name that a model keeps of its target, if that has one."""
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def encode_classes(y: Any, rows: int | None) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted classes that occur in `y`, and each row's position among them."""
    if (values := _plain(y, rows, "biu")) is not None:  # Small whole numbers need no hashing.
        low, high = values.min(), values.max()
        if int(high) - int(low) == 1:
            return np.array([low, high]), (values == high).astype(np.int32)
        if 0 <= low < high < _MOST_COUNTED:
            places = values.astype(np.intp, copy=False)
            occurs = np.bincount(places) > 0
            if np.count_nonzero(occurs) <= limits.MAX_CLASSES:
                positions = occurs.cumsum(dtype=np.int32) - 1
                return occurs.nonzero()[0].astype(values.dtype), positions.take(places)
    codes, labels = as_cells(y, rows).factorize()
    found = np.asarray(labels)
    if found.dtype.kind == "f" and (odd := found[(found != found.round()) | np.isinf(found)]).size:
        raise InputError(
            f"Unknown label type: y is continuous, with values such as {odd[0]}. "
            "Use a regressor, or pass the classes as text."
        )
    remedy = "Check that this is the target, and not an identifier or a quantity."
    limits.require_within(len(found), limits.MAX_CLASSES, "classes", remedy)
    try:
        classes, positions = np.unique(found, return_inverse=True)
    except TypeError:
        raise InputError("Unknown label type: y mixes text and numbers. Use one kind.") from None
    return classes, positions.astype(np.int32)[codes]


def encode_numbers(values: Any, rows: int | None, what: str = "y") -> NDArray[np.float64]:
    """A finite number for each row, in an array of our own."""
    if (plain := _plain(values, rows, "biuf")) is not None:
        numbers = plain.astype(np.float64)
        if np.isfinite(numbers).all():
            return numbers
    cells = as_cells(values, rows, what)
    if cells.dtype.kind in "mM":
        raise InputError(
            f"{what} holds dates or durations. Convert them to a number, such as days."
        )
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, copy=True)
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise InputError(
            f"{what} must hold finite numbers, but row {row} (counting from 0) holds "
            f"{cells.iloc[row : row + 1].item()!r}."
        )
    return numbers


def require_counts(y: NDArray[Any], parameter: str) -> None:
    """Refuse a target that has no Poisson deviance."""
    if y.min() < 0 or not y.any(axis=0).all():
        found = f"holds {y.min()}" if y.min() < 0 else "is 0 in every row"
        raise InputError(
            f'{parameter}="poisson" needs a target of 0 or more that is not all 0, but y {found}. '
            f'Use {parameter}="squared_error".'
        )


def encode_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    """A weight for each row: 1 if none is given."""
    require_few_rows(rows)
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = encode_numbers(sample_weight, rows, "sample_weight")
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        raise InputError(
            f"sample_weight is {weights[row]} in row {row}, counting from 0. Negative values "
            "have no meaning as weights: use 0 to leave a row out."
        )
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def in_rows(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights as numbers of rows, free of the unit that they came in.

    Counts are put in their lowest terms, and stand for repeated rows. Any others get a mean of 1.
    """
    present, relative = weights[weights > 0], weights / weights.max()
    lightest, mean = present.min(), relative[weights > 0].mean()
    if present.max() < 2**53 and not (present % 1).any():
        unit = np.gcd.reduce(present.astype(np.int64))
        if lightest <= _MOST_FOR_LIGHTEST * unit:
            return weights / unit
    elif mean * present.max() / _MOST_MEAN_REPEATS <= lightest:
        repeats = weights / lightest
        if np.allclose(repeats, repeats.round(), rtol=1e-6, atol=0):
            return repeats.round()
    return relative / mean


def encode_groups(groups: Any, rows: int) -> NDArray[np.int32]:
    """Each row's group, numbered from 0 in order of appearance."""
    return as_cells(groups, rows, "groups").factorize()[0].astype(np.int32)


def find_class(classes: list[Any], label: Any) -> int | None:
    """The position of `label`. True and 1 are one class, as they are to NumPy."""
    return classes.index(label) if label in classes else Index(classes).find(label)


def for_each_class(class_weight: Mapping[Any, Any], classes: list[Any]) -> dict[Any, float]:
    """`class_weight` with a key for each of `classes`, in their order, and no other.

    A spare key is a class that these rows lack, unless a class has no key: then it may be misspelt.
    """
    if not all(isinstance(weight, Real) for weight in class_weight.values()):
        raise InputError(f"class_weight must give each class a number: {class_weight}")
    positions = {key: find_class(classes, key) for key in class_weight}
    found = {at: class_weight[key] for key, at in positions.items() if at is not None}
    spare = [key for key, at in positions.items() if at is None]
    if spare and len(found) < len(classes):
        try:
            locate(spare, classes, "class")
        except InputError as error:
            raise InputError(
                f"{error} If class_weight names a class that these rows lack, name all the others."
            ) from None
    return {label: found.get(at, 1.0) for at, label in enumerate(classes)}


def class_weights(
    class_weight: Any, classes: NDArray[Any], codes: NDArray[np.int32], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The factor for each class that `class_weight` (None, "balanced" or a mapping) asks for."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        factors[:] = list(for_each_class(class_weight, classes.tolist()).values())
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors[codes] @ weights > 0):
            raise InputError(
                f"class_weight must be finite, not negative and not all 0: {class_weight}"
            )
    elif class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=factors, where=totals > 0)
    elif class_weight is not None:
        raise InputError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    return factors
