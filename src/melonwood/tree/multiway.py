"""ID3 and C4.5: trees with a branch for each category."""

import numbers
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputError, InputTypeError, check_scalar
from melonwood._kernels.multiway.grow import GAIN_SLACK
from melonwood._kernels.multiway.score import WEIGHT_TOLERANCE, Settings
from melonwood._model.estimator import check_choice
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_classes, encode_weights, in_rows
from melonwood.metrics.costs import Costs
from melonwood.tree.levels import MANY_LEVELS
from melonwood.tree.multiway_grower import MultiwayGrower
from melonwood.tree.pruning import splits_that_help_at_once
from melonwood.tree.routing import branch_counts
from melonwood.tree.tasks import TreeClassifier

_ANY_DEPTH = 2**62


class MultiwayClassifier(TreeClassifier):
    """What ID3 and C4.5 share. They differ in the grower's settings, and in pruning."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : table
        y : array-like
            The classes. If it is categorical, every declared value is a class, and their order
            breaks ties.
        sample_weight : array-like, optional
            Their unit does not matter. Whole multiples of the lightest count repeats of a row, and
            any others are scaled to a mean of 1.
        validation : (X_valid, y_valid), optional
            Pre-prune: keep a split only if it at once lowers the error on these rows.
        """
        self._check_parameters()
        if validation is not None and not (
            isinstance(validation, tuple | list) and len(validation) == 2
        ):
            raise InputTypeError("validation must be a pair, (X_valid, y_valid).")
        table = as_table(X)
        classes, tie_order, codes = _declared_classes(y, len(table))
        weights = self._read_weights(sample_weight, len(table))
        matrix, codes, weights = self._learn_rows(table, y, codes, weights)
        self._learn_classes(classes, y)
        settings = self._settings(weights.sum(), weights.min())
        sapling = self._sapling(matrix, codes, weights, settings)
        if validation is not None:
            held_out = self._with_labels(self.schema_.encode(validation[0]), validation[1], None)
            full = sapling.tree(tie_order)
            sapling.keep(splits_that_help_at_once(full, self._errors(full, *held_out)))
        self._prune(sapling)
        self.tree_ = sapling.tree(tie_order)
        return self

    def _sapling(
        self, matrix: Matrix, codes: NDArray[Any], weights: NDArray[np.float64], settings: Settings
    ) -> MultiwayGrower:
        threads, costs = thread_count(self.n_jobs), self._cost_matrix
        return MultiwayGrower(self.schema_, matrix, codes, weights, settings, threads, costs)

    def _read_weights(self, sample_weight: Any, rows: int) -> NDArray[np.float64]:
        return in_rows(encode_weights(sample_weight, rows))

    def _score_columns(
        self, matrix: Matrix, target: NDArray[Any], weights: NDArray[np.float64]
    ) -> pd.DataFrame:
        settings = self._settings(self.tree_.weight[0], weights.min())._replace(max_depth=1)
        scores = self._sapling(matrix, target, weights, settings).root_candidates()
        scores.insert(1, "gain_ratio", scores["gain"] / scores["intrinsic_value"])
        if settings.c45:
            average = scores["gain"][settings.averaged].mean()
            scores["enough_gain"] = scores["gain"] >= average - GAIN_SLACK
        return scores

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _settings(self, total_weight: float, lightest: float) -> Settings:
        raise NotImplementedError

    def _prune(self, sapling: MultiwayGrower) -> None:
        pass


class ID3Classifier(MultiwayClassifier):
    """Quinlan's ID3: split on the highest information gain until none is left.

    A category gets a branch for each value, and a branch that no row takes predicts as its parent
    does. Numbers are cut at midpoints, and a row with a gap goes down every branch in part, as in
    Zhou Zhihua's *Machine Learning*. The first of tied columns wins. The tree is not pruned unless
    you pass `validation` to `fit`, or call `prune_with`.

    Parameters
    ----------
    max_depth : int, optional
    costs : Costs, optional
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list, optional
        Columns of codes, by name or position.
    n_jobs : int, optional
        Threads for encoding and prediction. None uses the cores that the process is allowed.

    Attributes
    ----------
    classes_ : ndarray
        Sorted.
    tree_ : Tree
    pruning_ : PruningCurve or None
        How `prune_with` chose this tree.
    """

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        costs: Costs | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.costs = costs
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if self.max_depth is not None:
            check_scalar(self.max_depth, "max_depth", numbers.Integral, min_val=1)

    def _settings(self, total_weight: float, lightest: float) -> Settings:
        # Gaps leave crumbs of rows in every branch, and chasing those would never end.
        one_row = min(1.0, float(lightest))
        return Settings(
            c45=False,
            min_split=one_row * (1 + WEIGHT_TOLERANCE),
            min_branch=one_row / 100,
            max_depth=min(int(self.max_depth or _ANY_DEPTH), _ANY_DEPTH),
            max_copies=limits.MAX_GAP_COPIES,
            tolerance=1e-11,
            class_count=self.n_classes_,
            averaged=np.ones(self.n_features_in_, np.bool_),
            charged=self.schema_.level_counts > MANY_LEVELS,
        )


class C45Classifier(MultiwayClassifier):
    """Quinlan's C4.5, release 8. It grows and prunes the same trees as Weka's J48.

    Splits are chosen by gain ratio among the columns of at least average gain, cuts of numbers pay
    for the choice of cut, and a row with a gap goes down every branch in part.

    Parameters
    ----------
    confidence : float in (0, 0.5], default=0.25
        Of the error estimate. Smaller values prune more.
    min_cases : float, default=2
        At least two branches of a split must have this much weight.
    prune : bool, default=True
    subtree_raising : bool, default=True
        Let pruning put a node's heaviest branch in its place.
    costs : Costs, optional
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list, optional
        Columns of codes, by name or position.
    n_jobs : int, optional
        Threads for encoding and prediction. None uses the cores that the process is allowed.

    Attributes
    ----------
    classes_ : ndarray
        Sorted.
    tree_ : Tree
    pruning_ : PruningCurve or None
        How `prune_with` chose this tree.
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_cases: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        *,
        costs: Costs | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.prune = prune
        self.subtree_raising = subtree_raising
        self.costs = costs
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        if not 0 < check_scalar(self.confidence, "confidence", numbers.Real) <= 0.5:
            raise InputError(f"confidence must be above 0 and at most 0.5, not {self.confidence}.")
        if not 0 < check_scalar(self.min_cases, "min_cases", numbers.Real) < np.inf:
            raise InputError(f"min_cases must be above 0, not {self.min_cases}.")
        check_choice("prune", self.prune, [True, False])
        check_choice("subtree_raising", self.subtree_raising, [True, False])

    def _settings(self, total_weight: float, lightest: float) -> Settings:
        many_valued = branch_counts(self.schema_) >= 0.3 * total_weight - WEIGHT_TOLERANCE
        many_valued &= branch_counts(self.schema_) > 0
        slack = WEIGHT_TOLERANCE * min(1.0, float(self.min_cases))
        return Settings(
            c45=True,
            min_split=2 * float(self.min_cases) - slack,
            min_branch=float(self.min_cases) - slack,
            max_depth=_ANY_DEPTH,
            max_copies=limits.MAX_GAP_COPIES,
            tolerance=1e-6,
            class_count=self.n_classes_,
            averaged=~many_valued | many_valued.all(),
            charged=self.schema_.level_counts > MANY_LEVELS,
        )

    def _prune(self, sapling: MultiwayGrower) -> None:
        if self.prune:
            sapling.prune(self.confidence, self.subtree_raising)


def _declared_classes(
    y: Any, rows: int
) -> tuple[NDArray[Any], NDArray[np.int64] | None, NDArray[np.int32]]:
    """The sorted classes, their positions in any declared order, and each row's position."""
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype == nw.Enum:
        y = series.to_pandas()
    classes, codes = encode_classes(y, rows)
    if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return classes, None, codes
    declared, positions = encode_classes(y.dtype.categories, None)
    return declared, positions.astype(np.int64), positions[pd.Categorical(y).codes]
