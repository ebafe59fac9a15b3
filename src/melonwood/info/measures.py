"""Measures of samples of values (`x`, `y`) and of distributions (`p`, `q`)."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr, rel_entr, xlogy

from melonwood._errors import InputError, InputTypeError
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_numbers, encode_weights

_ONE_AMONG_ZEROS = (
    "One 1.0 among zeros could be labels or shares, and is read as labels. To be clear, pass "
    "labels as whole numbers, or shares as a dict: dict(enumerate(shares))."
)
_LIKE_COUNTS = (
    "This looks like the result of value_counts, but is read as one label for each row. "
    "Pass counts as a dict, counts.to_dict(), or pass the column itself."
)
# Shares copied from a page are rounded: three of 0.33 stand for thirds.
_ROUNDING_OF_SHARES = 0.025


def entropy(x: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(X) = −Σ p log p, over the shares of the values in `x`.

    Parameters
    ----------
    x : array-like, table or dict
        One value for each row. A gap counts as a value, and a table's rows as joint values.
        Fractions that add up to about 1, given without weights, are the shares themselves. A dict
        gives each value's share or count.
    sample_weight : array-like, optional
        How much each row counts.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.
    """
    return float(entr(_shares(x, sample_weight)).sum() / nats_per_unit(base))


def joint_entropy(x: Any, y: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(X, Y), the entropy of the pairs of values. The parameters are those of `entropy`."""
    return entropy(_pairs(_codes(x), _codes(y)), sample_weight=sample_weight, base=base)


def conditional_entropy(y: Any, given: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(Y | X) = H(X, Y) − H(X): what is still unknown about `y` once `given` is known."""
    known = _codes(given)
    both = joint_entropy(known, y, sample_weight=sample_weight, base=base)
    return max(0.0, both - entropy(known, sample_weight=sample_weight, base=base))


def mutual_information(x: Any, y: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """I(X; Y) = H(Y) − H(Y | X): what either sample says about the other."""
    target = _codes(y)
    left = conditional_entropy(target, x, sample_weight=sample_weight, base=base)
    return max(0.0, entropy(target, sample_weight=sample_weight, base=base) - left)


def gini(y: Any, *, sample_weight: Any = None) -> float:
    """1 − Σ p²: the chance that two rows drawn from `y` differ. `y` is read as in `entropy`."""
    shares = _shares(y, sample_weight)
    return float(shares @ (1 - shares))


def kl_divergence(p: Any, q: Any, *, base: float = 2) -> float:
    """D(p ‖ q) = Σ p log(p / q). It is infinite if `q` rules out something that `p` allows.

    Parameters
    ----------
    p, q : array-like, Series or dict
        Probabilities, or counts, which are scaled to add up to 1. Two Series or dicts are matched
        by label, and a label that one lacks has probability 0 there.
    base : float, default=2
        Of the logarithm.
    """
    return max(0.0, float(rel_entr(*_distributions(p, q)).sum())) / nats_per_unit(base)


def cross_entropy(p: Any, q: Any, *, base: float = 2) -> float:
    """H(p, q) = −Σ p log q = H(p) + D(p ‖ q). The parameters are those of `kl_divergence`."""
    return abs(float(xlogy(*_distributions(p, q)).sum())) / nats_per_unit(base)


def nats_per_unit(base: float) -> float:
    if not 1 < base < math.inf:
        raise InputError(f"base must be above 1, such as 2 for bits, not {base!r}.")
    return math.log(base)


def _shares(sample: Any, sample_weight: Any) -> NDArray[np.float64]:
    if isinstance(sample, Mapping) and sample_weight is None:
        return _distribution(list(sample.values()), "The dict")
    if isinstance(sample, pd.Series) and sample.name == "count" and sample.is_monotonic_decreasing:
        warnings.warn(_LIKE_COUNTS, stacklevel=3)
    table = _as_frame(sample)
    if sample_weight is None and table.shape[1] == 1 and table.dtypes.iloc[0].kind == "f":
        cells = table.iloc[:, 0].to_numpy(np.float64, na_value=np.nan)
        if cells.min() >= 0 and abs(cells.sum() - 1) < _ROUNDING_OF_SHARES:
            if np.count_nonzero(cells) > 1 or cells.max() != 1:
                return cells / cells.sum()
            if len(cells) > 1:
                warnings.warn(_ONE_AMONG_ZEROS, stacklevel=3)
    totals = np.bincount(_codes(table), encode_weights(sample_weight, len(table)))
    return totals / totals.sum()


def _as_frame(sample: Any) -> pd.DataFrame:
    if isinstance(sample, list | tuple):  # NumPy would turn a NaN among strings into text.
        sample = np.array(sample, object)
    if np.ndim(sample) == 0:
        raise InputTypeError(f"A sample must hold one value for each row, not be {sample!r}.")
    table = pd.DataFrame(pd.Series(sample) if np.ndim(sample) == 1 else as_table(sample))
    if table.empty:
        raise InputError("The sample is empty.")
    return table.infer_objects()


def _codes(sample: Any) -> NDArray[np.int64]:
    """A number for each row, the same for equal rows."""
    codes, *others = (
        cells.factorize(use_na_sentinel=False)[0] for _, cells in _as_frame(sample).items()
    )
    for other in others:
        codes = _pairs(codes, other)
    return codes


def _pairs(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    if len(first) != len(second):
        raise InputError(f"The samples have {len(first):,} and {len(second):,} rows: they differ.")
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _distributions(p: Any, q: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if isinstance(p, Mapping | pd.Series) and isinstance(q, Mapping | pd.Series):
        p, q = pd.Series(p).align(pd.Series(q), fill_value=0)
    if np.shape(p) != np.shape(q):
        raise InputError(f"p and q must have one shape, not {np.shape(p)} and {np.shape(q)}.")
    return _distribution(p, "p"), _distribution(q, "q")


def _distribution(masses: Any, name: str) -> NDArray[np.float64]:
    numbers = encode_numbers(np.ravel(masses), None, name)
    if (numbers < 0).any() or not numbers.any():
        raise InputError(f"{name} must hold probabilities or counts: none negative, and not all 0.")
    return numbers / numbers.sum()
