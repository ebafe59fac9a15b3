"""Two ways to split rows that scikit-learn lacks. Both are scikit-learn splitters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import indexable
from sklearn.utils.multiclass import type_of_target

from melonwood._errors import InputError, check_random_state
from melonwood._model.parameters import Count, check
from melonwood.data.targets import as_cells, encode_groups

__all__ = ["Bootstrap", "FiveByTwo"]

Rows = NDArray[np.intp]


@dataclass
class Bootstrap:
    """Train on rows drawn with replacement, and test on the 36.8% that were never drawn.

    With `groups`, whole groups are drawn. A draw that leaves nothing to test is made again.

    Parameters
    ----------
    n_splits : int, default=50
        The number of draws.
    random_state : int, RandomState or None, default=None
        Seeds the splits. A number gives the same ones on every call.

    References
    ----------
    .. [1] Efron and Tibshirani (1997). Improvements on cross-validation: the .632+ bootstrap
       method. JASA 92.

    Examples
    --------
    >>> import melonwood as mw
    >>> draws = mw.splits.Bootstrap(1, random_state=0).split(range(6))
    >>> [(train.tolist(), test.tolist()) for train, test in draws]
    [([0, 3, 3, 3, 4, 5], [1, 2])]
    """

    n_splits: int = 50
    random_state: Any = None

    def __post_init__(self) -> None:
        check("n_splits", self.n_splits, Count)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits.

        Parameters
        ----------
        X, y, groups : object, optional
            Ignored.

        Returns
        -------
        int
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        """Yield the positions of the training rows, with repeats, and of the test rows.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Only its number of rows is used.
        y : array-like of shape (n_rows,), optional
            Ignored.
        groups : array-like of shape (n_rows,), optional
            Rows that share a value stay in one fold.

        Yields
        ------
        train, test : ndarray of int
            Positions in `X`.
        """
        units = _units(X, groups)
        count = units.max() + 1
        random = check_random_state(self.random_state)
        for _ in range(self.n_splits):
            draws = np.ones(count, np.intp)
            while draws.all():
                draws = np.bincount(random.randint(count, size=count), minlength=count)
            yield np.repeat(np.arange(len(units)), draws[units]), np.flatnonzero(draws[units] == 0)


@dataclass
class FiveByTwo:
    """Halve the rows five times; each half is the training part once (Dietterich's 5×2cv).

    The halves are stratified if `y` holds classes. With `groups`, each group stays whole. The ten
    scores, reshaped to 5 × 2, are what `melonwood.stats.five_by_two_test` takes.

    Parameters
    ----------
    random_state : int, RandomState or None, default=None
        Seeds the splits. A number gives the same ones on every call.

    References
    ----------
    .. [1] Dietterich (1998). Approximate statistical tests for comparing supervised
       classification learning algorithms. Neural Computation 10.

    Examples
    --------
    >>> import melonwood as mw
    >>> [len(test) for _, test in mw.splits.FiveByTwo(0).split(range(8))]
    [4, 4, 4, 4, 4, 4, 4, 4, 4, 4]
    """

    random_state: Any = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits.

        Parameters
        ----------
        X, y, groups : object, optional
            Ignored.

        Returns
        -------
        int
        """
        return 10

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        """Yield the positions of the training rows and of the test rows.

        Parameters
        ----------
        X : table or array-like of shape (n_rows, n_columns)
            Only its number of rows is used.
        y : array-like of shape (n_rows,), optional
            Classes, if it holds any, are spread evenly over the halves.
        groups : array-like of shape (n_rows,), optional
            Rows that share a value stay in one fold.

        Yields
        ------
        train, test : ndarray of int
            Positions in `X`.
        """
        units = _units(X, groups)
        strata = np.zeros(len(units), np.intp)
        if y is not None:
            codes, labels = as_cells(y, len(units)).factorize()
            if len(labels) <= len(units) / 2 and type_of_target(np.asarray(labels)) != "continuous":
                strata = codes
        random = check_random_state(self.random_state)
        for _ in range(5):
            yield from deal_folds(units, strata, 2, random)


def deal_folds(
    groups: NDArray[Any], strata: NDArray[Any], folds: int, random: np.random.RandomState
) -> Iterator[tuple[Rows, Rows]]:
    """One k-fold split that keeps groups (numbered from 0) whole and spreads each stratum evenly.

    Groups are lined up by stratum and size, and each run of k is dealt out in a random order.
    scikit-learn's StratifiedGroupKFold loops over groups in Python, which is too slow where
    nearly every row is a group of its own.
    """
    sizes = np.bincount(groups)
    # A group counts for the rarest stratum that it holds, since that is the one a fold may lack.
    rarity = np.bincount(strata).argsort(kind="stable").argsort()
    stratum = np.full(len(sizes), len(rarity))
    np.minimum.at(stratum, groups, rarity[strata])
    line = np.lexsort((random.random_sample(len(sizes)), -sizes, stratum))
    deals = random.random_sample((-(-len(sizes) // folds), folds)).argsort(axis=1)
    fold_of_group = np.empty(len(sizes), np.intp)
    fold_of_group[line] = deals.ravel()[: len(sizes)]
    fold_of_row = fold_of_group[groups]
    for fold in range(folds):
        yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)


def count_rows(X: Any) -> int:
    """The number of rows in anything that scikit-learn can split."""
    (X,) = indexable(X)
    return X.shape[0] if hasattr(X, "shape") else len(X)


def _units(X: Any, groups: Any) -> NDArray[Any]:
    """What is drawn as a whole: each row's group, or the row itself."""
    rows = count_rows(X)
    units = np.arange(rows) if groups is None else encode_groups(groups, rows)
    if not units.any():
        raise InputError(f"Splitting needs at least 2 {'rows' if groups is None else 'groups'}.")
    return units
