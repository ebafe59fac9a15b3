"""Measures of samples of values (`x`, `y`) and of distributions (`p`, `q`)."""

import math
import warnings
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr, rel_entr, xlogy

from melonwood._errors import InputError, InputTypeError
from melonwood._model.parameters import Range, check
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_numbers, encode_weights

_ONE_AMONG_ZEROS = (
    "One 1.0 among zeros could be labels or probabilities, and is read as labels. To be clear, "
    "pass labels as whole numbers, or probabilities as a dict: dict(enumerate(probabilities))."
)
_LIKE_COUNTS = (
    "This looks like the result of value_counts, but is read as one label for each row. "
    "Pass counts as a dict, counts.to_dict(), or pass the column itself."
)
# Probabilities copied from a page are rounded: three of 0.33 stand for thirds.
_ROUNDING_OF_PROBABILITIES = 0.025


def entropy(x: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(X) = −Σ p log p, over the probabilities of the values in `x`.

    Parameters
    ----------
    x : array-like of shape (n_rows,), table or dict
        One value for each row. A missing value counts as a value, and a table's rows as joint
        values. Fractions that add up to about 1, given without weights, are the probabilities
        themselves. A dict gives each value's probability or count.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    References
    ----------
    C. E. Shannon, "A Mathematical Theory of Communication", Bell System Technical Journal 27,
    379-423, 1948.

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.entropy(["a", "a", "b", "c"]), 3)
    1.5
    """
    return float(entr(_probabilities(x, sample_weight)).sum() / nats_per_unit(base))


def joint_entropy(x: Any, y: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(X, Y), the entropy of the pairs of values.

    Parameters
    ----------
    x, y : array-like of shape (n_rows,) or table
        Two samples of the same rows. A missing value counts as a value, and a table's rows as
        joint values.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.joint_entropy([0, 0, 1, 1], [0, 1, 0, 1]), 3)
    2.0
    """
    return entropy(_pairs(_codes(x), _codes(y)), sample_weight=sample_weight, base=base)


def conditional_entropy(y: Any, given: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """H(Y | X) = H(X, Y) − H(X): what is still unknown about `y` once `given` is known.

    Parameters
    ----------
    y, given : array-like of shape (n_rows,) or table
        Two samples of the same rows. A missing value counts as a value, and a table's rows as
        joint values.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.conditional_entropy([0, 0, 0, 1], given=["a", "a", "b", "b"]), 3)
    0.5
    """
    known = _codes(given)
    both = joint_entropy(known, y, sample_weight=sample_weight, base=base)
    return max(0.0, both - entropy(known, sample_weight=sample_weight, base=base))


def mutual_information(x: Any, y: Any, *, sample_weight: Any = None, base: float = 2) -> float:
    """I(X; Y) = H(Y) − H(Y | X): what either sample says about the other.

    Parameters
    ----------
    x, y : array-like of shape (n_rows,) or table
        Two samples of the same rows. A missing value counts as a value, and a table's rows as
        joint values.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.mutual_information(["a", "a", "b", "b"], [0, 0, 0, 1]), 3)
    0.311
    """
    target = _codes(y)
    left = conditional_entropy(target, x, sample_weight=sample_weight, base=base)
    return max(0.0, entropy(target, sample_weight=sample_weight, base=base) - left)


def gini(y: Any, *, sample_weight: Any = None) -> float:
    """1 − Σ p²: the chance that two rows drawn from `y` differ.

    Parameters
    ----------
    y : array-like of shape (n_rows,), table or dict
        One value for each row. A missing value counts as a value, and a table's rows as joint
        values. Fractions that add up to about 1, given without weights, are the probabilities
        themselves. A dict gives each value's probability or count.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts. None counts each once.

    Returns
    -------
    float

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.info.gini({"yes": 1, "no": 3})
    0.375
    """
    probabilities = _probabilities(y, sample_weight)
    return float(probabilities @ (1 - probabilities))


def kl_divergence(p: Any, q: Any, *, base: float = 2) -> float:
    """D(p ‖ q) = Σ p log(p / q). It is infinite if `q` rules out something that `p` allows.

    Parameters
    ----------
    p, q : array-like of shape (n_values,), Series or dict
        Probabilities, or counts, which are scaled to add up to 1. Two Series or dicts are matched
        by label, and a label that one lacks has probability 0 there.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    References
    ----------
    S. Kullback and R. A. Leibler, "On Information and Sufficiency", Annals of Mathematical
    Statistics 22(1), 79-86, 1951.

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.kl_divergence([0.5, 0.5], [0.25, 0.75]), 3)
    0.208
    """
    return max(0.0, float(rel_entr(*_distributions(p, q)).sum())) / nats_per_unit(base)


def cross_entropy(p: Any, q: Any, *, base: float = 2) -> float:
    """H(p, q) = −Σ p log q = H(p) + D(p ‖ q).

    Parameters
    ----------
    p, q : array-like of shape (n_values,), Series or dict
        Probabilities, or counts, which are scaled to add up to 1. Two Series or dicts are matched
        by label, and a label that one lacks has probability 0 there.
    base : float, default=2
        Of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float

    Examples
    --------
    >>> import melonwood as mw
    >>> round(mw.info.cross_entropy([0.5, 0.5], [0.25, 0.75]), 3)
    1.208
    """
    return abs(float(xlogy(*_distributions(p, q)).sum())) / nats_per_unit(base)


def nats_per_unit(base: float) -> float:
    check("base", base, Annotated[float, Range(1, above=True)])
    return math.log(base)


def _probabilities(sample: Any, sample_weight: Any) -> NDArray[np.float64]:
    if isinstance(sample, Mapping) and sample_weight is None:
        return _distribution(list(sample.values()), "The dict")
    if isinstance(sample, pd.Series) and sample.name == "count" and sample.is_monotonic_decreasing:
        warnings.warn(_LIKE_COUNTS, stacklevel=3)
    table = _as_frame(sample)
    if sample_weight is None and table.shape[1] == 1 and table.dtypes.iloc[0].kind == "f":
        cells = table.iloc[:, 0].to_numpy(np.float64, na_value=np.nan)
        if cells.min() >= 0 and abs(cells.sum() - 1) < _ROUNDING_OF_PROBABILITIES:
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
