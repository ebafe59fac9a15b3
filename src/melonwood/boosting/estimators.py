"""Gradient boosting."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from melonwood._dask import is_lazy
from melonwood._errors import check_choice
from melonwood._model.classifier import LogOddsMixin
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Link
from melonwood._model.parameters import Range, check_parameters, parameters
from melonwood._model.partitions import cluster_layer
from melonwood.boosting.base import Boosting
from melonwood.boosting.losses import REGRESSION_LOSSES, classification_loss
from melonwood.boosting.parameters import BoostingParameters
from melonwood.data.targets import class_weights, encode_classes, encode_numbers, encode_weights


@parameters
class _ClassifierParameters(BoostingParameters):
    _: KW_ONLY
    class_weight: Any = None


@parameters
class _RegressorParameters(BoostingParameters):
    _: KW_ONLY
    loss: str = "squared_error"
    alpha: Annotated[float, Range(0, 1, above=True, below=True)] = 0.9


class GradientBoostingClassifier(LogOddsMixin, _ClassifierParameters, Boosting):
    """Gradient-boosted trees for classes, on a table that may hold text, dates and missing values.

    By default, inner folds choose the number of trees for a few boosters of different depths. Those
    are fitted again on all the rows, and their scores are blended. With a number for
    `n_estimators`, exactly one booster is fitted, and there are no inner folds.

    Parameters
    ----------
    n_estimators : "auto" or int, default="auto"
        The number of rounds. A round adds one tree or, for three classes and more, one for each.
    learning_rate : "auto" or float, default="auto"
        The factor for each leaf's value. "auto" is 0.1 if `n_estimators` is a number.
    max_depth : "auto", int or None, default="auto"
        The most splits from the root to a leaf; None: no limit. "auto" blends several depths. It
        is 6 if `n_estimators` is a number, and no limit if `max_leaf_nodes` is.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. The best splits are then made first.
    min_samples_leaf : int or float, default=1
        The fewest of a tree's rows in a leaf. A float is a fraction of the table.
    subsample : "auto" or float, default="auto"
        Each row's chance to be drawn for a tree. "auto" is 1 if `n_estimators` is a number.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
        How many columns are drawn at each node; None: all. "auto" is all if `n_estimators` is a
        number.
    l2_regularization : "auto" or float, default="auto"
        λ in a leaf's value, −Σ gradient / (Σ hessian + λ). "auto" is 1 if `n_estimators` is a
        number.
    max_bins : int, default=255
        The most bins for a column's values, from 2 to 255. Missing values have one more.
    class_weight : None, "balanced" or dict, default=None
        Factors for the rows' weights.
    monotonic_cst : list, dict by column name, or None, default=None
        1 where the probability of `classes_[1]` may never fall as the column rises, -1 where it
        may never rise, and otherwise 0. For two classes only.
    categorical_features : names, positions, a mask, or None, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    time : "auto" or bool, default="auto"
        Whether each inner fold learns from earlier rows alone. "auto": if the rows run in the order
        of a date column. True: also without one, the first row being the earliest.
    n_jobs : int or None, default=None
        Threads. None: the cores that the process may use. The result is the same for any number.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        Above 0, a fit reports its progress on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_estimators_ : int
        The number of rounds, over all the blended boosters.
    held_out_ : OutOfBag or None
        From the inner folds: `predictions`, the probabilities of shape (n_rows, n_classes), NaN
        for a row that no fold held out; `score`, their accuracy; and `coverage`, the share of the
        rows that have them. None if there were no inner folds.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the gain on the training rows. This favours columns with many values.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.

    References
    ----------
    J. H. Friedman (2001). Greedy function approximation: a gradient boosting machine.
    *Annals of Statistics* 29(5).

    T. Chen and C. Guestrin (2016). XGBoost: a scalable tree boosting system. *KDD*.

    L. Prokhorenkova et al. (2018). CatBoost: unbiased boosting with categorical features.
    *NeurIPS*.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model = mw.GradientBoostingClassifier(random_state=0).fit(X, y)
    >>> round(model.held_out_.score, 1)
    0.8
    >>> model.predict_proba(X[:3]).shape
    (3, 2)
    """

    classes_: NDArray[Any]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the boosters.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            The classes.
        sample_weight : array-like of shape (n_rows,), default=None
            A row of weight 0 is left out. The weights' unit does not matter.
        groups : array-like of shape (n_rows,), default=None
            The inner folds keep each group whole. Copied rows need no mention.
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds to follow in place of the rows'
            order. If all are equal, the folds are shuffled.

        Returns
        -------
        self
        """
        check_parameters(self)
        if is_lazy(X):
            return cluster_layer().fit(self, X, y, sample_weight, groups, times)
        matrix = self._learn_schema(X, self.categorical_features, y, sample_weight)
        self.classes_, codes = encode_classes(y, len(matrix))
        weights = None if sample_weight is None else encode_weights(sample_weight, len(matrix))
        factors = None
        if self.class_weight is not None:
            factors = class_weights(
                self.class_weight, self.classes_, codes, encode_weights(weights, len(matrix))
            )
        self._fit_encoded(
            matrix, codes, classification_loss(len(self.classes_)), weights, factors, groups, times
        )
        return self

    @property
    def link(self) -> Link:
        """The step from raw scores to class probabilities."""
        return classification_loss(len(self.classes_)).link

    def check_state(self) -> None:
        (classes,) = self.classes_.shape
        self._check_state(classification_loss(classes).outputs)


class GradientBoostingRegressor(RegressorMixin, IntervalMixin, _RegressorParameters, Boosting):
    """Gradient-boosted trees for numbers, on a table that may hold text, dates and missing values.

    By default, inner folds choose the number of trees for a few boosters of different depths. Those
    are fitted again on all the rows, and their scores are blended. With a number for
    `n_estimators`, exactly one booster is fitted, and there are no inner folds.

    Parameters
    ----------
    n_estimators : "auto" or int, default="auto"
        The number of trees.
    loss : {"squared_error", "absolute_error", "quantile", "poisson"}, default="squared_error"
        They predict the mean, the median, the `alpha` quantile, and the mean of a target that is
        never negative, such as a count.
    alpha : float, default=0.9
        The quantile for `loss="quantile"`, strictly between 0 and 1.
    learning_rate : "auto" or float, default="auto"
        The factor for each leaf's value. "auto" is 0.1 if `n_estimators` is a number.
    max_depth : "auto", int or None, default="auto"
        The most splits from the root to a leaf; None: no limit. "auto" blends several depths. It
        is 6 if `n_estimators` is a number, and no limit if `max_leaf_nodes` is.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree. The best splits are then made first.
    min_samples_leaf : int or float, default=1
        The fewest of a tree's rows in a leaf. A float is a fraction of the table.
    subsample : "auto" or float, default="auto"
        Each row's chance to be drawn for a tree. "auto" is 1 if `n_estimators` is a number.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
        How many columns are drawn at each node; None: all. "auto" is all if `n_estimators` is a
        number.
    l2_regularization : "auto" or float, default="auto"
        λ in a leaf's value, −Σ gradient / (Σ hessian + λ). "auto" is 1 if `n_estimators` is a
        number.
    max_bins : int, default=255
        The most bins for a column's values, from 2 to 255. Missing values have one more.
    monotonic_cst : list, dict by column name, or None, default=None
        1 where the prediction may never fall as the column rises, -1 where it may never rise, and
        otherwise 0.
    categorical_features : names, positions, a mask, or None, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    time : "auto" or bool, default="auto"
        Whether each inner fold learns from earlier rows alone. "auto": if the rows run in the order
        of a date column. True: also without one, the first row being the earliest.
    n_jobs : int or None, default=None
        Threads. None: the cores that the process may use. The result is the same for any number.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        Above 0, a fit reports its progress on standard error.

    Attributes
    ----------
    loss_ : str
        The loss that was minimised.
    n_estimators_ : int
        The number of trees, over all the blended boosters.
    held_out_ : OutOfBag or None
        From the inner folds: `predictions`, of shape (n_rows,), NaN for a row that no fold held
        out; `score`, their R²; and `coverage`, the share of the rows that have one. None if there
        were no inner folds.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the gain on the training rows. This favours columns with many values.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.

    References
    ----------
    J. H. Friedman (2001). Greedy function approximation: a gradient boosting machine.
    *Annals of Statistics* 29(5).

    T. Chen and C. Guestrin (2016). XGBoost: a scalable tree boosting system. *KDD*.

    L. Prokhorenkova et al. (2018). CatBoost: unbiased boosting with categorical features.
    *NeurIPS*.

    Examples
    --------
    >>> import numpy as np
    >>> import melonwood as mw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(2000, 2))
    >>> y = 10 * X[:, 0] + rng.normal(size=2000)
    >>> model = mw.GradientBoostingRegressor(monotonic_cst=[1, 0], random_state=0).fit(X, y)
    >>> model.predict([[0.2, 0.5], [0.7, 0.5]]).round()
    array([2., 7.])
    """

    loss_: str

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the boosters.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            The numbers.
        sample_weight : array-like of shape (n_rows,), default=None
            A row of weight 0 is left out. The weights' unit does not matter.
        groups : array-like of shape (n_rows,), default=None
            The inner folds keep each group whole. Copied rows need no mention.
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds to follow in place of the rows'
            order. If all are equal, the folds are shuffled.

        Returns
        -------
        self
        """
        check_parameters(self)
        if is_lazy(X):
            return cluster_layer().fit(self, X, y, sample_weight, groups, times)
        matrix = self._learn_schema(X, self.categorical_features, y, sample_weight)
        weights = None if sample_weight is None else encode_weights(sample_weight, len(matrix))
        check_choice("loss", self.loss, REGRESSION_LOSSES)
        loss, self.loss_ = REGRESSION_LOSSES[self.loss](float(self.alpha)), self.loss
        self._fit_encoded(
            matrix, encode_numbers(y, len(matrix)), loss, weights, None, groups, times
        )
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean, median or quantile that `loss` asks for.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores = self.raw_score(self.encode(X))
        return self.link.apply(scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    @property
    def link(self) -> Link:
        """The step from raw scores to predictions."""
        return REGRESSION_LOSSES[self.loss_](0.5).link

    def check_state(self) -> None:
        check_choice("loss_", self.loss_, REGRESSION_LOSSES)
        self._check_state(1)
