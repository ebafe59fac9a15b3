"""The isolation forest: odd rows are those that few random cuts set apart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from melonwood import limits
from melonwood._errors import InputError, warn
from melonwood._kernels.isolation.grow import Sampling
from melonwood._model.links import Identity, Numbers
from melonwood._model.parameters import Count, Fraction, Range, check_parameters, parameters
from melonwood._model.seeds import draw_seeds
from melonwood._model.summary import Moments
from melonwood._progress import printed_if, track
from melonwood._threads import slices, thread_count, thread_map
from melonwood.data.calendar import has_quiet_times
from melonwood.data.schema import Matrix, Schema
from melonwood.data.sparse import SparseMatrix, dense
from melonwood.ensemble.common.bags import columns_to_draw
from melonwood.ensemble.common.warm_start import NothingToAdd, Resumable
from melonwood.ensemble.isolation.rarity import Rarity
from melonwood.ensemble.isolation.trees import IsolationTrees, drawn
from melonwood.tree.ensemble import TreeEnsemble, TreeList
from melonwood.tree.parameters import count_of

# A thread scores this much at once: little enough for Ctrl-C, and to be read from memory once.
_STEPS_AT_ONCE = 4_000_000
_BYTES_AT_ONCE = 1 << 21
_STEPS_WORTH_THREADS = 200_000
_ROWS_FOR_THE_THRESHOLD = 1024


@parameters
class _Parameters:
    _: KW_ONLY
    n_estimators: Count = 100
    max_samples: Literal["auto"] | Count | Fraction = "auto"
    contamination: Literal["auto"] | Annotated[float, Range(0, 0.5, above=True)] = "auto"
    max_features: Count | Fraction = 1.0
    bootstrap: bool = False
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False


class IsolationForest(_Parameters, OutlierMixin, Resumable):
    """Finds odd rows in a table without labels, and says which columns make them odd.

    A category that was rare or absent in training counts as odd, as does a far-out number.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        The rows for each tree, as a number or a fraction. "auto" is 256, or all if fewer.
    contamination : "auto" or float, default="auto"
        The fraction of the training rows that `predict` is to call outliers, up to 0.5. With
        "auto", it calls those whose `anomaly_score` stands well apart from the bulk of the training
        rows', which may be none.
    max_features : int or float, default=1.0
        The columns for each tree, as a number or a fraction.
    bootstrap : bool, default=False
        Whether a tree may draw a row more than once.
    categorical_features : list of names or positions, or a mask, default=None
        Columns of numbers that are codes. Text and categorical columns need no mention.
    n_jobs : int, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        Whether to print the progress of scoring.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are, and adds to them up to `n_estimators`.

    Attributes
    ----------
    estimators_ : sequence of DecisionTreeRegressor
        The trees. Each predicts the length of a row's path, from its own columns.
    estimators_samples_, estimators_features_ : list of ndarray
        The positions of each tree's rows, and of its columns.
    max_samples_ : int
        The number of rows for each tree.
    offset_ : float
        `decision_function` is `score_samples` minus this. Rows whose `anomaly_score` is above
        `-offset_` are outliers.

    References
    ----------
    .. [1] F. T. Liu, K. M. Ting and Z.-H. Zhou, "Isolation Forest", ICDM 2008.

    Examples
    --------
    >>> import melonwood as mw
    >>> X = [[row % 10, row % 7] for row in range(200)]
    >>> forest = mw.IsolationForest(random_state=0).fit(X)
    >>> forest.predict([[5, 3], [5, 900]]).tolist()
    [1, -1]
    """

    _is_supervised = False

    trees_: IsolationTrees
    rarity_: Rarity
    max_samples_: int
    offset_: float
    # For each tree: its seed, the table's rows, how many features it drew, and whether it drew
    # rows with replacement. Older files lack it.
    draws_: NDArray[np.int64] | None = None

    @property
    def estimators_(self) -> Sequence[Any]:
        """The trees, as single ones that predict the length of a row's path."""
        # A fit need not load CART.
        from melonwood.ensemble.isolation.tree_views import isolation_member

        return self._views(isolation_member)

    @property
    def estimator_(self) -> Any:
        """An unfitted single tree of the depth that the trees may have."""
        from melonwood.ensemble.isolation.tree_views import isolation_template

        return isolation_template(self)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The positions of each tree's rows, in the table of the fit that grew it."""
        return [self._drawn(number)[0] for number in range(len(self.trees_))]

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """The positions of each tree's columns."""
        return [self._columns_of(number) for number in range(len(self.trees_))]

    def _columns_of(self, number: int) -> NDArray[np.intp]:
        if self.draws_ is None:
            return np.arange(self.n_features_in_)
        return np.unique(self.schema_.sources[self._drawn(number)[1]])

    def _drawn(self, number: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        if self.draws_ is None:
            raise AttributeError("This forest was saved without its trees' rows. Refit it.")
        seed, rows, features, replaced = self.draws_[number].tolist()
        sampling = Sampling(self.max_samples_, features, bool(replaced), self.trees_.depth)
        return drawn(seed, (rows, len(self.schema_.sources)), sampling)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_columns)
            The training rows, which may hold text, dates and missing values.
        y : None, default=None
            Not used.

        Returns
        -------
        self
        """
        check_parameters(self)
        limits.require_within(self.n_estimators, limits.MAX_TREES, "trees", "Lower n_estimators.")
        matrix = _contiguous(self._learn_table(X, self.categorical_features))
        sampling = self._sampling(*matrix.shape)
        seed = draw_seeds(self.random_state, 2**31)
        self._grow(matrix, sampling, seed)
        self.max_samples_ = sampling.rows
        if self.contamination == "auto":
            scores = self._scores(_some_rows(matrix, seed))
            self.offset_ = -self._threshold(scores)
        else:
            scores = self._scores(matrix)
            self.offset_ = float(np.quantile(-scores, self.contamination))
        self.summary_ = self.summary_ and replace(self.summary_, predictions=Moments.of(scores))
        return self

    def _grow(self, matrix: Matrix, sampling: Sampling, seed: int) -> None:
        """Grow the trees that are lacking. What is rare is settled by the first fit."""
        earlier, levels = self._earlier, self.schema_.level_counts
        threads = thread_count(self.n_jobs)
        seeds = (seed << 32) + np.arange(len(earlier) if earlier else 0, self.n_estimators)
        if not len(seeds):
            raise NothingToAdd
        if earlier:  # Paths in trees of other sizes are on other scales.
            self._require_like_earlier("max_samples_", sampling.rows == earlier.max_samples_)
        trees = IsolationTrees.grow(
            matrix, levels > 0, sampling, len(seeds), int(seeds[0]), threads
        )
        recipe = len(matrix), sampling.columns, sampling.replace
        draws = np.column_stack(np.broadcast_arrays(seeds, *recipe))
        if earlier:
            self.trees_, self.rarity_ = earlier.trees_.then(trees), earlier.rarity_
            self.draws_ = None if earlier.draws_ is None else np.vstack([earlier.draws_, draws])
        else:
            self.trees_, self.draws_ = trees, draws
            self.rarity_ = Rarity.learn(matrix, levels, sampling.rows, seed, threads)

    def _choose_date_features(self, matrix: Matrix, y: Any, sample_weight: Any) -> Schema:
        """Only an hour or a weekday can be odd, and only where some are much rarer than others."""
        columns = list(self.schema_.with_calendar(matrix).columns)
        for position in self.schema_.dates:
            date = columns[position]
            cycles = [cycle for cycle in date.parts if cycle in ("hour", "weekday")]
            uneven = (c for c in cycles if has_quiet_times(matrix[:, position], date.zone, c))
            columns[position] = replace(date, parts=tuple(uneven))
        return replace(self.schema_, columns=tuple(columns))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    def anomaly_score(self, X: Any) -> Numbers:
        """How odd each row is, in (0, 1]. Ordinary rows score about 0.5 or less.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._scores(_contiguous(self.encode(X)))

    def reasons(self, X: Any) -> pd.DataFrame:
        """How much each column is to blame for each row's score.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_columns)
            The rows to explain.

        Returns
        -------
        DataFrame of shape (n_rows, n_columns)
            It has the index of `X`, if that has one. A positive cell makes its row
            odder and a negative one more ordinary: `anomaly_score` is `2 ** (row's sum - 1)`.
        """
        matrix = _contiguous(dense(self.encode(X), "Ask for the reasons of the oddest rows only."))
        savings = self._in_parts(self._contributions, matrix, np.empty(matrix.shape))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self.schema_.by_column(savings), index, self.schema_.names, copy=False)

    def score_samples(self, X: Any) -> Numbers:
        """Minus `anomaly_score`, as in scikit-learn: lower is odder.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Numbers:
        """Negative for outliers.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """-1 for an outlier and 1 for any other row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def as_trees(self) -> TreeEnsemble:
        """The trees in the form that all tree models share. They give a row's mean path length.

        `anomaly_score` is 2 to the power of minus that length over the usual one. It also shortens
        the path of a row with a rare cell, which is no part of the trees.
        """
        self._require_fitted()
        trees = self.trees_.unpacked(self.max_samples_)
        return TreeEnsemble(TreeList(trees, self.schema_.level_counts), Identity())

    def _threshold(self, scores: Numbers) -> float:
        """The score above which a row is an outlier: Tukey's fence on the training rows' scores."""
        ranks = np.array([0.25, 0.75, 1]) * (len(scores) - 1)  # np.quantile is slow to set up.
        lower, upper, highest = np.interp(ranks, np.arange(len(scores)), np.sort(scores))
        # The fence is low where most rows score alike, yet the edge of even normal numbers scores
        # high: the more so, the fewer columns a score is averaged over.
        edge = 0.56 + 0.14 / self.trees_.effective_columns
        return float(max(edge, min(upper + 1.5 * (upper - lower), highest)))

    def _scores(self, matrix: Matrix) -> Numbers:
        if self.trees_.usual_path == 0:  # One row was nothing to compare with.
            return np.full(len(matrix), 0.5)
        return self._in_parts(self._score, matrix, np.empty(len(matrix)))

    def _score(self, matrix: Matrix, rows: slice) -> Numbers:
        paths = self.rarity_.of_rows(matrix, rows) * self.trees_.paths(matrix, rows)
        # Rounded, so that an error in the last bit cannot lift identical rows above 0.5.
        return np.exp2(-(paths / self.trees_.usual_path).round(12))

    def _contributions(self, matrix: Matrix, rows: slice) -> Numbers:
        rarity = 1 - self.rarity_.of_cells(matrix, rows)
        savings = self.trees_.savings(matrix, rows)
        # What rare cells take off the path is shared by how rare they are.
        taken = (self.trees_.usual_path - savings.sum(axis=1)) * rarity.max(axis=1)
        savings += rarity * (taken / np.maximum(rarity.sum(axis=1), 1e-300))[:, None]
        return savings / (self.trees_.usual_path or 1)

    def _in_parts(
        self, work: Callable[[Matrix, slice], Numbers], matrix: Matrix, out: Numbers
    ) -> Numbers:
        """Fill `out` with `work` for all the rows."""
        steps = len(self.trees_.roots) * (self.trees_.depth + 1)
        row_bytes = matrix.dtype.itemsize * max(1, matrix.size // max(1, len(out)))
        most = min(_STEPS_AT_ONCE // steps, _BYTES_AT_ONCE // row_bytes)
        threads = thread_count(self.n_jobs) if len(out) * steps > _STEPS_WORTH_THREADS else 1
        with printed_if(self.verbose), track("Scoring", len(out)) as advance:

            def fill(rows: slice) -> None:
                out[rows] = work(matrix, rows)
                advance(rows.stop - rows.start)

            thread_map(fill, slices(len(out), max(64, most), threads), threads)
        return out

    def _sampling(self, rows: int, columns: int) -> Sampling:
        wanted = min(256, rows) if self.max_samples == "auto" else self.max_samples
        sampled = count_of("max_samples", wanted, rows, 1, math.floor)
        if sampled > rows:
            warn(f"max_samples is {wanted}, but X has only {rows} rows.")
        sampled, drawn = min(sampled, rows), columns_to_draw(self.max_features, columns)
        # Rows that are still together at the depth of a balanced tree are not the odd ones.
        return Sampling(sampled, drawn, bool(self.bootstrap), (sampled - 1).bit_length())

    def check_state(self) -> None:
        thread_count(self.n_jobs)
        if self.trees_.cuts["column"].max() >= len(self.schema_.sources):
            raise InputError("an isolation tree cuts a column that does not exist")
        self.rarity_.check(self.schema_.level_counts)
        if (draws := self.draws_) is not None:
            least, most = (0, self.max_samples_, 1, 0), (limits.MAX_ROWS, len(self.schema_.sources))
            shaped = draws.shape == (len(self.trees_), 4) and self.max_samples_ > 0
            if not (shaped and (draws >= least).all() and (draws[:, 1:3] <= most).all()):
                raise InputError("the isolation trees' draws do not match them")


def _some_rows(matrix: Matrix, seed: int) -> Matrix:
    if len(matrix) <= _ROWS_FOR_THE_THRESHOLD:
        return matrix
    rows = np.random.default_rng(seed).choice(len(matrix), _ROWS_FOR_THE_THRESHOLD, False)
    return _contiguous(matrix[np.sort(rows)])


def _contiguous(matrix: Matrix) -> Matrix:
    """By rows or by columns, and read-only, which bounds the variants that Numba compiles."""
    if isinstance(matrix, SparseMatrix):
        return matrix
    if not matrix.flags.forc:
        matrix = matrix.copy()
    matrix.setflags(write=False)
    return matrix
