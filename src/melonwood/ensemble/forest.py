"""Random forests."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from melonwood._dask import is_lazy
from melonwood._errors import InputError
from melonwood._model.estimator import check_choice
from melonwood._model.links import Completion, Identity, Link
from melonwood.data.targets import class_weights, encode_classes, encode_numbers, encode_weights
from melonwood.ensemble.forest_base import Forest
from melonwood.ensemble.growing import Training


class RandomForestClassifier(ClassifierMixin, Forest):
    """A random forest for classes, on a table that may hold text, dates and gaps.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}
        What splits reduce. The last two are the same.
    max_depth, max_leaf_nodes : int or None
        Bounds on each tree. With `max_leaf_nodes`, the best splits are made first.
    min_samples_split, min_samples_leaf : int or float
        The fewest distinct rows that a node needs to be split, and to be a leaf. A float is a
        fraction of the table.
    min_weight_fraction_leaf : float
        The least share of the tree's weight that a leaf needs.
    min_impurity_decrease : float
        The least fall in impurity, times the node's share of the weight, that a split needs.
    max_features : {"auto", "sqrt", "log2"}, int, float or None
        How many columns are drawn at each node. "auto" is twice the square root of their number,
        but no more than half of them.
    bootstrap : bool
        Whether a tree's rows are drawn with replacement.
    max_samples : int, float or None
        How many rows (with `groups`, groups) are drawn for each tree. None: as many as there are.
    smoothing : "auto" or float
        Each step down a tree counts for n / (n + smoothing), n being the rows above it. "auto"
        picks the best on out-of-bag rows; it is 0, Breiman's forest, without a bootstrap or with
        hard voting.
    oob_score : "auto", bool or callable
        Whether to make the out-of-bag pass. "auto": if there is a bootstrap. A callable
        `metric(y, predicted)` replaces accuracy.
    voting : {"soft", "hard"}
        Average the leaves' class shares, or count one vote for each tree.
    class_weight : None, "balanced", "balanced_subsample" or dict
        Factors for the rows' weights. They do not change which rows are drawn.
    categorical_features : names, positions or a mask, optional
        Columns whose numbers are codes. Text and categorical columns need no mention.
    n_jobs : int or None
        Threads. None: the cores that the process may use. The result is the same for any number.
    random_state : int, RandomState or None
        The seed.
    verbose : int
        Above 0, a fit reports its progress on standard error.
    warm_start, ccp_alpha, monotonic_cst
        scikit-learn's defaults are taken, and anything else is refused.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    smoothing_ : float
        The strength that was used.
    oob_score_, oob_decision_function_, oob_coverage_, oob_class_coverage_
        Accuracy and probabilities out of bag, and the share of the rows that have them.
    feature_importances_ : ndarray
        Each column's share of the gain on out-of-bag rows, where noise gains nothing. Without the
        out-of-bag pass it is `impurity_importances_`.
    impurity_importances_ : ndarray
        Each column's share of the gain within the bags, as scikit-learn reports it. This favours
        columns with many values.
    """

    classes_: NDArray[Any]
    class_prior_: NDArray[np.float64]

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        smoothing: Literal["auto"] | float = "auto",
        oob_score: Literal["auto"] | bool | Callable[[Any, Any], float] = "auto",
        voting: Literal["soft", "hard"] = "soft",
        class_weight: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.smoothing = smoothing
        self.oob_score = oob_score
        self.voting = voting
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest. With `groups`, whole groups are drawn, so out of bag means unseen."""
        check_choice("voting", self.voting, ["soft", "hard"])
        if is_lazy(X):
            return self._on_partitions().fit(self, X, y, sample_weight, groups)
        matrix = self._learn_table(X, self.categorical_features, y)
        self.classes_, codes = encode_classes(y, len(matrix))
        weights = encode_weights(sample_weight, len(matrix))
        per_bag = isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"
        factors = class_weights(
            "balanced" if per_bag else self.class_weight, self.classes_, codes, weights
        )
        data = Training.of(
            matrix, self.schema_, codes, weights * factors[codes], len(self.classes_)
        )
        self.class_prior_ = data.class_shares
        self._fit_encoded(data, weights, groups, balance=per_bag)
        return self

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        if is_lazy(X):
            return self._on_partitions().predict(self, X)
        likeliest = self._predict_average(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Rows by classes: the probabilities, in the order of `classes_`."""
        return self._predict_average(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._predict_average(X))

    @property
    def link(self) -> Link:
        """The step from `raw_score` to probabilities."""
        return Completion(self.class_prior_)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        (classes,) = self.classes_.shape
        fits = self.trees_.outputs == classes or (self.trees_.outputs, classes) == (1, 2)
        shares = self.class_prior_
        if not (
            fits and shares.shape == (classes,) and np.all((shares >= 0) & (shares <= 1 + 1e-9))
        ):
            raise InputError("The trees do not match the classes.")


class RandomForestRegressor(RegressorMixin, Forest):
    """A random forest for numbers, on a table that may hold text, dates and gaps.

    The parameters and attributes are those of `RandomForestClassifier` that do not concern
    classes. `criterion` is "squared_error", `oob_score_` is R², and `oob_prediction_` holds the
    out-of-bag predictions.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = 0.67,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        smoothing: Literal["auto"] | float = "auto",
        oob_score: Literal["auto"] | bool | Callable[[Any, Any], float] = "auto",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.smoothing = smoothing
        self.oob_score = oob_score
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest. With `groups`, whole groups are drawn, so out of bag means unseen."""
        if is_lazy(X):
            return self._on_partitions().fit(self, X, y, sample_weight, groups)
        matrix = self._learn_table(X, self.categorical_features, y)
        target, weights = encode_numbers(y, len(matrix)), encode_weights(sample_weight, len(matrix))
        self._fit_encoded(Training.of(matrix, self.schema_, target, weights, 0), weights, groups)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' predictions for each row."""
        return self._predict_average(X)

    @property
    def link(self) -> Link:
        """The step from `raw_score` to predictions."""
        return Identity()

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.trees_.outputs != 1:
            raise InputError("The trees hold classes, not numbers.")
