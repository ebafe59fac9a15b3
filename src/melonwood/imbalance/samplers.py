"""What all samplers share, and the two that only pick rows."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags

from melonwood._errors import check_random_state
from melonwood._model.estimator import TableEstimator
from melonwood._model.parameters import check_parameters, parameters
from melonwood._model.wrapper import take_as_given
from melonwood.data.schema import Schema
from melonwood.data.tables import Table, as_table
from melonwood.data.targets import encode_classes
from melonwood.imbalance.strategy import wanted_counts

Positions = NDArray[np.int64]


@parameters
class _Parameters:
    sampling_strategy: Any = "auto"
    _: KW_ONLY
    random_state: Any = None


class Sampler(_Parameters, TableEstimator):
    """Changes how many rows each class has. Every resulting row has an original as its source."""

    _adds: ClassVar[bool] = True

    sample_indices_: Positions

    def fit(self, X: Any, y: Any) -> Self:
        """Draw the sample without returning it. `fit_resample` is the usual call.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            The classes.

        Returns
        -------
        self
        """
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Resample a table and its classes.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n_rows, n_columns)
            The rows, which may hold text, dates and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.

        Returns
        -------
        X, y
            Of the same kinds and dtypes. Original rows keep their order, and new rows come last.
            A pandas index is kept by under-sampling, and numbered afresh where rows repeat. A
            SciPy matrix comes back in the CSR format.
        """
        check_parameters(self)
        table = as_table(X, sparse=True)
        self.schema_ = Schema.learn(table, getattr(self, "categorical_features", None))
        classes, codes = encode_classes(y, len(table))
        counts = np.bincount(codes)
        strategy = self.sampling_strategy
        strategy = strategy(y) if callable(strategy) else strategy
        wanted = wanted_counts(strategy, classes.tolist(), counts, self._adds)
        members = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
        changes = [
            (label, rows, size)
            for label, rows, size in zip(classes.tolist(), members, wanted.tolist(), strict=True)
            if size != len(rows)
        ]
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        self.sample_indices_, resampled = self._resample(X, table, changes, random)
        return resampled, take(y, self.sample_indices_)

    def _resample(
        self, X: Any, table: Table, changes: "Changes", random: np.random.Generator
    ) -> tuple[Positions, Any]:
        """The source of each resulting row, and the resulting table."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def check_state(self) -> None:
        """Nothing to check: a sampler starts afresh on each call."""


# For each class that changes size: its label, its rows, and how many it is to have.
Changes = list[tuple[Any, Positions, int]]


@parameters
class RandomUnderSampler(Sampler):
    """Leaves out random rows of the common classes.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        "auto" or "all" brings every class down to the size of the smallest; "majority",
        "not majority" and "not minority" bring only those down. A float is the wanted size of the
        smallest class over that of the largest. A dict gives the number of rows for some classes,
        and a callable makes such a dict from `y`.
    random_state : int, RandomState or None, default=None
        The seed.
    replacement : bool, default=False
        Whether a row may be drawn more than once.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_resulting_rows,)
        The position in `X` of each row that was kept.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [2], [3], [8], [9]], ["a", "a", "a", "a", "b", "b"]
    >>> mw.RandomUnderSampler().fit_resample(X, y)[1].tolist()
    ['a', 'a', 'b', 'b']
    """

    _adds = False

    _: KW_ONLY
    replacement: bool = False

    def _resample(
        self, X: Any, table: Table, changes: Changes, random: np.random.Generator
    ) -> tuple[Positions, Any]:
        copies = np.ones(len(table), np.int64)
        for _, rows, size in changes:
            drawn = random.choice(len(rows), size, bool(self.replacement), shuffle=False)
            copies[rows] = np.bincount(drawn, minlength=len(rows))
        sources = np.repeat(np.arange(len(table)), copies)
        return sources, take(X, sources)


class RandomOverSampler(Sampler):
    """Repeats random rows of the rare classes.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        "auto" or "all" brings every class up to the size of the largest; "minority",
        "not minority" and "not majority" bring only those up. A float is the wanted size of the
        smallest class over that of the largest. A dict gives the number of rows for some classes,
        and a callable makes such a dict from `y`.
    random_state : int, RandomState or None, default=None
        The seed.

    Attributes
    ----------
    sample_indices_ : ndarray of shape (n_resulting_rows,)
        The position in `X` of each resulting row.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [2], [3], [8], [9]], ["a", "a", "a", "a", "b", "b"]
    >>> mw.RandomOverSampler().fit_resample(X, y)[1].tolist()
    ['a', 'a', 'a', 'a', 'b', 'b', 'b', 'b']
    """

    def _resample(
        self, X: Any, table: Table, changes: Changes, random: np.random.Generator
    ) -> tuple[Positions, Any]:
        repeats = [random.choice(rows, size - len(rows)) for _, rows, size in changes]
        sources = np.concatenate([np.arange(len(table)), *repeats])
        return sources, take(X, sources)


def take(values: Any, rows: Positions) -> Any:
    """Those rows of a table or a column, in its own library and dtypes."""
    taken = take_as_given(values.tocsr() if issparse(values) else values, rows)
    repeats = isinstance(taken, pd.DataFrame | pd.Series) and (np.diff(rows) <= 0).any()
    return taken.reset_index(drop=True) if repeats else taken
