"""scikit-learn's size controls: as a model declares them, and as a grower takes them."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from melonwood._kernels.binary.layout import ENTROPY, GINI, SQUARED_ERROR, Growth
from melonwood._kernels.binary.poisson import PoissonGrowth
from melonwood._model.links import Numbers
from melonwood._model.monotone import Directions, directions
from melonwood._model.parameters import (
    Count,
    Fraction,
    Lacking,
    NonNegative,
    Range,
    TwoOrMore,
    check,
    parameters,
)
from melonwood.data.targets import require_counts

_UNLIMITED = 2**31 - 1

ClassCriterion = Literal["gini", "entropy", "log_loss"]
_MEDIANS = 'To predict medians, use melonwood.GradientBoostingRegressor(loss="absolute_error").'
NumberCriterion = Annotated[
    Literal["squared_error", "friedman_mse", "poisson"], Lacking("absolute_error", _MEDIANS)
]
MaxFeatures = Count | Fraction | Literal["auto", "sqrt", "log2"] | None


@parameters
class BinaryTreeParameters:
    """The parameters that CART and the forests share, apart from `criterion`."""

    _: KW_ONLY
    max_depth: Count | None = None
    min_samples_split: TwoOrMore | Fraction = 2
    min_samples_leaf: Count | Fraction = 1
    min_weight_fraction_leaf: Annotated[float, Range(0, 0.5)] = 0.0
    max_features: MaxFeatures = None
    max_leaf_nodes: TwoOrMore | None = None
    min_impurity_decrease: NonNegative = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None


# A cut on a limited column binds the leaves on its two sides, even where they meet far from any
# row. A forest's deep trees pay most for that, so there it must score twice what a free cut does.
_FOREST_HANDICAP = 2


@dataclass(frozen=True)
class GrowthParameters:
    """How a binary tree scores its splits and when it stops, with fractions turned into counts."""

    entropy: bool
    max_features: int
    max_depth: int
    max_leaves: int | None
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float
    min_gain_share: float
    poisson: bool = False
    random: bool = False  # Whether each column offers one cut, drawn at random
    directions: Directions | None = None  # Of the monotonic constraints

    @classmethod
    def of(
        cls, estimator: Any, rows: int, columns: int, limits: Directions | None = None
    ) -> "GrowthParameters":
        """The rules that `estimator`'s checked parameters give for a table of this size."""
        min_leaf_rows = count_of("min_samples_leaf", estimator.min_samples_leaf, rows, least=1)
        min_split_rows = count_of("min_samples_split", estimator.min_samples_split, rows, least=2)
        if limits is not None and hasattr(estimator, "n_estimators"):
            limits = limits * np.int8(_FOREST_HANDICAP)
        return cls(
            entropy=estimator.criterion in ("entropy", "log_loss"),
            max_features=_max_features(estimator.max_features, columns),
            max_depth=min(int(estimator.max_depth or _UNLIMITED), _UNLIMITED),
            max_leaves=min(int(estimator.max_leaf_nodes or 0), _UNLIMITED) or None,
            min_split_rows=max(min_split_rows, 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_leaf_share=float(estimator.min_weight_fraction_leaf),
            min_gain_share=float(estimator.min_impurity_decrease),
            poisson=estimator.criterion == "poisson",
            random=getattr(estimator, "splitter", None) == "random",
            directions=limits,
        )

    @classmethod
    def for_fit(cls, estimator: Any, target: NDArray[Any]) -> "GrowthParameters":
        """The same for an estimator that has learnt its columns and classes, and must suit them."""
        if estimator.criterion == "poisson":
            require_counts(target, "criterion")
        return cls.of(estimator, len(target), len(estimator.schema_.features), limits_of(estimator))

    def limits(self, n_classes: int, target_unit: float) -> Growth:
        """These rules in the grower's terms. `n_classes` is 0 for regression."""
        return (PoissonGrowth if self.poisson else Growth)(
            criterion=ENTROPY if self.entropy else GINI if n_classes > 2 else SQUARED_ERROR,
            max_features=self.max_features,
            max_depth=self.max_depth,
            max_leaves=self.max_leaves or 0,
            min_split_rows=self.min_split_rows,
            min_leaf_rows=self.min_leaf_rows,
            min_leaf_share=self.min_leaf_share,
            min_gain_share=self.min_gain_share
            / self.impurity_unit(n_classes)
            / target_unit
            / (1 if self.poisson else target_unit),
            directions=np.array(() if self.directions is None else self.directions, np.int8),
        )

    def impurity_unit(self, n_classes: int) -> float:
        """Two classes are grown as regression on 0 and 1, whose variance is half the Gini index."""
        return 2.0 if 0 < n_classes <= 2 and not self.entropy else 1.0


def limits_of(model: Any) -> Directions | None:
    """Any monotonic constraints of a model that has learnt its columns and classes."""
    if model.monotonic_cst is None:
        return None
    classes, targets = len(getattr(model, "classes_", ())), len(model.target_names_ or [None])
    found = directions(model.monotonic_cst, model.schema_, classes, targets)
    return found if found.any() else None


def count_of(name: str, value: Any, total: int, least: int, rounded: Any = math.ceil) -> int:
    """A parameter that is a count or, as a float, a fraction of `total`."""
    if not isinstance(value, Integral):
        return max(least, rounded(value * total))
    check(name, value, Annotated[int, Range(least)])  # A whole 1 is a count, and no fraction.
    return min(int(value), _UNLIMITED // 2)


def _max_features(value: Any, columns: int) -> int:
    if value is None:
        return columns
    if isinstance(value, str):
        root = math.sqrt(columns)
        named = {"auto": min(2 * root, (columns + 1) / 2), "sqrt": root, "log2": math.log2(columns)}
        return max(1, int(named[value]))
    return min(columns, count_of("max_features", value, columns, least=1, rounded=int))


def class_impurity(probabilities: Numbers, criterion: ClassCriterion) -> Numbers:
    """The Gini index of each row of `probabilities`, or its entropy in bits."""
    p = probabilities
    terms = p * (1 - p) if criterion == "gini" else entr(p) / np.log(2)
    return terms.sum(axis=1)
