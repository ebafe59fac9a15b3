"""Random forests."""

from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._dask import is_lazy
from melonwood._errors import InputError
from melonwood._model.calibration import Sharpening
from melonwood._model.classifier import ProbabilityMixin
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Chain, Completion, Identity, Link
from melonwood._model.parameters import parameters
from melonwood._model.partitions import cluster_layer
from melonwood._model.several_targets import RegressionMixin
from melonwood.data.copies import find_copies
from melonwood.data.learnt import row_hashes
from melonwood.data.several_targets import ByTarget, read_classes, read_numbers, weigh_rows
from melonwood.data.targets import encode_weights
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest import several_targets
from melonwood.ensemble.forest.base import Forest, ForestParameters
from melonwood.ensemble.intervals.learning import out_of_bag_intervals
from melonwood.ensemble.trees.training import Training
from melonwood.tree.parameters import ClassCriterion, MaxFeatures, NumberCriterion

# Of a class's rows, beyond a handful.
_MOST_REPEATED, _FEW_ROWS = 0.25, 10


@parameters
class _ClassifierParameters(ForestParameters):
    _: KW_ONLY
    criterion: ClassCriterion = "gini"
    max_features: MaxFeatures = "auto"
    voting: Literal["soft", "hard"] = "soft"
    calibration: Literal["auto"] | None = "auto"
    class_weight: Any = None


class RandomForestClassifier(_ClassifierParameters, ProbabilityMixin, Forest):
    """A random forest for classes, on a table that may hold text, dates and missing values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        What splits reduce. The last two are the same.
    max_depth, max_leaf_nodes : int or None, default=None
        Bounds on each tree. With `max_leaf_nodes`, the best splits are made first.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a fraction of the table.
    min_samples_leaf : int or float, default=1
        The same for a leaf.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the tree's weight that a leaf needs.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's fraction of the weight, that a split needs.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
        How many columns are drawn at each node. "auto" is twice the square root of their number,
        but no more than half of them. A float is a fraction of them, and None is all.
    bootstrap : bool, default=True
        Whether a tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each tree. None: as many as there are.
    smoothing : "auto" or float, default="auto"
        Each step down a tree counts for n / (n + smoothing), n being the rows above it. "auto"
        picks the best on out-of-bag rows; it is 0, Breiman's forest, without a bootstrap or with
        hard voting.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the members that did not see it. "auto": if there is a
        bootstrap. A callable `metric(y, predicted)` replaces accuracy.
    voting : {"soft", "hard"}, default="soft"
        Average the leaves' probabilities, or count one vote for each tree.
    calibration : "auto" or None, default="auto"
        Whether to correct the probabilities, which an average of trees leaves too timid, by the
        out-of-bag rows. Two classes keep their ranking. It is off without the out-of-bag pass and
        with hard voting.
    class_weight : {"balanced", "balanced_subsample"}, dict, list of dicts or None, default=None
        Factors for the rows' weights. They do not change which rows are drawn. Several targets
        take a dict each, and their factors are multiplied.
    categorical_features : list of names or positions, or a mask, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    n_jobs : int or None, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        Above 0, progress is reported on standard error.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are, and adds to them up to `n_estimators`.
    ccp_alpha : float, default=0.0
        The price of a leaf, in impurity per row, at which each tree is pruned before smoothing.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the probability of `classes_[1]` may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    estimators_ : sequence of single trees
        Views of the trees, with their smoothed leaves. `len`, indexing and iteration use them.
    estimators_samples_ : list of ndarray
        The positions of each tree's rows, as often as they were drawn.
    target_names_ : list of str or None
        The names of several targets. See `select_target` for what is learnt of each.
    smoothing_ : float
        The strength that was used.
    calibration_ : Sharpening or None
        The correction, with its `slope`, `floor` and `offsets`. None if none was made.
    oob_score_ : float
        Accuracy out of bag.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's probabilities out of bag; NaN if it was in every bag.
    oob_coverage_ : float
        The fraction of the training rows that have them.
    oob_class_coverage_ : ndarray of shape (n_classes,)
        That fraction within each class.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the gain on out-of-bag rows, where noise gains nothing. Without
        the out-of-bag pass it is `impurity_importances_`.
    impurity_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the gain within the bags, as scikit-learn reports it. This favours
        columns with many values.

    References
    ----------
    .. [1] L. Breiman, "Random Forests", Machine Learning 45, 2001.
    .. [2] A. Agarwal, Y. S. Tan, O. Ronen, C. Singh and B. Yu, "Hierarchical Shrinkage", ICML 2022.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, ["low", "low", "high", "high"] * 10
    >>> model = mw.RandomForestClassifier(n_estimators=20, random_state=0).fit(X, y)
    >>> model.predict([[0], [9]]).tolist()
    ['low', 'high']
    """

    classes_: ByTarget[NDArray[Any]]
    class_prior_: ByTarget[NDArray[np.float64]]
    calibration_: ByTarget[Sharpening | None] = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The class of each row.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights do not change the odds of being drawn, but a row of weight 0 never is.
        groups : array-like of shape (n_rows,), default=None
            Whole groups are drawn, so that no out-of-bag row has its like in the bag.

        Returns
        -------
        self
        """
        self.check_parameters()
        if is_lazy(X):
            return cluster_layer().fit(self, X, y, sample_weight, groups)
        matrix = self._learn_table(X, self.categorical_features, y, sample_weight)
        self.classes_, codes = read_classes(y, len(matrix))
        weights = encode_weights(sample_weight, len(matrix))
        per_bag = isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"
        class_weight = "balanced" if per_bag else self.class_weight
        weighed = weigh_rows(class_weight, self.classes_, codes, weights)
        if self.target_names_:
            data = Training.of(matrix, self.schema_, codes, weighed, 0)
            self.class_prior_, per_bag = several_targets.class_priors(data), False
        else:
            data = Training.of(matrix, self.schema_, codes, weighed, len(self.classes_))
            self.class_prior_ = data.class_prior
        self._fit_encoded(data, weights, groups, balance=per_bag)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._likeliest(self._predict_average(X))

    def predict_proba(self, X: Any) -> ByTarget[NDArray[np.float64]]:
        """The probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With several targets, a list of one for each.
        """
        return self._by_target(self._predict_average(X))

    @property
    def link(self) -> Link:
        """The step from `raw_score` to probabilities."""
        if self.target_names_:
            return several_targets.classes_link(self.class_prior_, self.calibration_)
        completion = Completion(self.class_prior_)
        return Chain((completion, self.calibration_)) if self.calibration_ else completion

    def _calibrate(
        self, predictions: NDArray[np.float64], data: Training, bags: Bags
    ) -> NDArray[np.float64]:
        if self.calibration is None or self.voting == "hard":
            return predictions
        found = Sharpening.find(predictions, data.target, data.weights)
        if found is None or (bags.unit is None and _is_much_copied(data)):
            return predictions
        self.calibration_ = found
        return found.apply_in_place(predictions)

    def check_state(self) -> None:
        super().check_state()
        if self.target_names_:
            several_targets.check_targets(self)
            return
        (classes,) = self.classes_.shape
        fits = self.trees_.outputs == classes or (self.trees_.outputs, classes) == (1, 2)
        prior = self.class_prior_
        if not (fits and prior.shape == (classes,) and np.all((prior >= 0) & (prior <= 1 + 1e-9))):
            raise InputError("The trees do not match the classes.")
        if self.calibration_ and self.calibration_.offsets.shape != (classes,):
            raise InputError("The calibration does not match the classes.")


@parameters
class RandomForestRegressor(RegressionMixin, IntervalMixin, Forest):
    """A random forest for numbers, on a table that may hold text, dates and missing values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "friedman_mse", "poisson"}, default="squared_error"
        What splits reduce. The first two are the same. "poisson" is half the Poisson deviance,
        for a target that is never negative, and makes no leaf of nothing but zeros.
    max_depth, max_leaf_nodes : int or None, default=None
        Bounds on each tree. With `max_leaf_nodes`, the best splits are made first.
    min_samples_split : int or float, default=2
        The fewest distinct rows that a node needs to be split. A float is a fraction of the table.
    min_samples_leaf : int or float, default=1
        The same for a leaf.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the tree's weight that a leaf needs.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's fraction of the weight, that a split needs.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default=0.67
        How many columns are drawn at each node. "auto" is twice the square root of their number,
        but no more than half of them. A float is a fraction of them, and None is all.
    bootstrap : bool, default=True
        Whether a tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each tree. None: as many as there are.
    smoothing : "auto" or float, default="auto"
        Each step down a tree counts for n / (n + smoothing), n being the rows above it. "auto"
        picks the best on out-of-bag rows; it is 0, Breiman's forest, without a bootstrap.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the members that did not see it. "auto": if there is a
        bootstrap. A callable `metric(y, predicted)` replaces R².
    categorical_features : list of names or positions, or a mask, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    n_jobs : int or None, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        Above 0, progress is reported on standard error.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are, and adds to them up to `n_estimators`.
    ccp_alpha : float, default=0.0
        The price of a leaf, in impurity per row, at which each tree is pruned before smoothing.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the prediction may never fall as the column rises, -1 if it may never
        rise, and 0 for no limit.

    Attributes
    ----------
    estimators_ : sequence of single trees
        Views of the trees, with their smoothed leaves. `len`, indexing and iteration use them.
    estimators_samples_ : list of ndarray
        The positions of each tree's rows, as often as they were drawn.
    target_names_ : list of str or None
        The names of several targets. See `select_target` for what is learnt of each.
    smoothing_ : float
        The strength that was used.
    oob_score_ : float
        R² out of bag.
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's prediction out of bag; NaN if it was in every bag.
    oob_coverage_ : float
        The fraction of the training rows that have one.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the gain on out-of-bag rows, where noise gains nothing. Without
        the out-of-bag pass it is `impurity_importances_`.
    impurity_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the gain within the bags, as scikit-learn reports it. This favours
        columns with many values.

    References
    ----------
    .. [1] L. Breiman, "Random Forests", Machine Learning 45, 2001.
    .. [2] A. Agarwal, Y. S. Tan, O. Ronen, C. Singh and B. Yu, "Hierarchical Shrinkage", ICML 2022.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, [2, 2, 7, 7] * 10
    >>> model = mw.RandomForestRegressor(n_estimators=20, random_state=0).fit(X, y)
    >>> model.predict([[0], [9]]).round().tolist()
    [2.0, 7.0]
    """

    _: KW_ONLY
    criterion: NumberCriterion = "squared_error"
    max_features: MaxFeatures = 0.67

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights do not change the odds of being drawn, but a row of weight 0 never is.
        groups : array-like of shape (n_rows,), default=None
            Whole groups are drawn, so that no out-of-bag row has its like in the bag.

        Returns
        -------
        self
        """
        self.check_parameters()
        if is_lazy(X):
            return cluster_layer().fit(self, X, y, sample_weight, groups)
        matrix = self._learn_schema(X, self.categorical_features, y, sample_weight)
        target, weights = read_numbers(y, len(matrix)), encode_weights(sample_weight, len(matrix))
        data = Training.of(self.schema_.for_learning(matrix), self.schema_, target, weights, 0)
        self._fit_encoded(data, weights, groups)
        self.intervals_ = out_of_bag_intervals(self, matrix, target, weights)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' predictions for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._predict_average(X)

    @property
    def link(self) -> Link:
        """The step from `raw_score` to predictions."""
        return Identity()

    def check_state(self) -> None:
        super().check_state()
        if self.target_names_:
            several_targets.check_targets(self)
            return
        if self.trees_.outputs != 1:
            raise InputError("The trees hold classes, not numbers.")


def _is_much_copied(data: Training) -> bool:
    """Whether out-of-bag rows look too easy, their copies being in the bags, as if oversampled."""
    repeats = np.bincount(data.target, pd.Index(row_hashes(data.matrix)).duplicated())
    many = (repeats > _MOST_REPEATED * np.bincount(data.target) + _FEW_ROWS).any()
    return bool(many) and find_copies(data.matrix) is not None  # Not equal by mere chance
