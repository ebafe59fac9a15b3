"""Bagging: any estimator, fitted on many random samples of the rows, and averaged."""

from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from melonwood._errors import InputError
from melonwood._model.classifier import ProbabilityMixin
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Numbers
from melonwood._model.parameters import parameters
from melonwood._model.partitions import taking_partitions
from melonwood._model.several_targets import RegressionMixin
from melonwood._model.wrapper import check_classes
from melonwood.data.several_targets import ByTarget, read_classes, read_numbers
from melonwood.ensemble.bagging.base import Bagging, BaggingParameters
from melonwood.ensemble.bagging.members import take_columns


@parameters
class _Voting(BaggingParameters):
    _: KW_ONLY
    voting: Literal["soft", "hard"] = "soft"


class BaggingClassifier(_Voting, ProbabilityMixin, Bagging):
    """Copies of one classifier, each fitted on its own random sample of the rows, that vote.

    A table reaches another library's estimator as it came: the same library, names and dtypes.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier or pipeline. None is a full `DecisionTreeClassifier`.
    n_estimators : int, default=50
        The number of members.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each, as a number or a fraction. None
        is as many as there are.
    max_features : int or float, default=1.0
        How many columns each gets, as a number or a fraction.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the members that did not see it. "auto": if there is a
        bootstrap. A callable `metric(y, predicted)` replaces accuracy.
    voting : {"soft", "hard"}, default="soft"
        Average the members' probabilities, or count one vote for each. Members without
        probabilities always vote.
    n_jobs : int or None, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of the samples, and of every member.
    verbose : int, default=0
        Above 0, progress is reported on standard error.
    bootstrap_features : bool, default=False
        Whether columns are drawn with replacement. A member gets each of its columns once.
    warm_start : bool, default=False
        Whether `fit` keeps the members that there are, and adds to them up to `n_estimators`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    estimators_ : list
        The fitted members.
    estimators_samples_ : list of ndarray
        The positions of each member's rows, as often as they were drawn.
    estimators_features_ : ndarray of shape (n_estimators, n_columns_drawn)
        The positions of each member's columns; a list if their numbers differ.
    oob_score_ : float
        Accuracy out of bag.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's probabilities out of bag; NaN if it was in every bag.
    oob_coverage_ : float
        The fraction of the training rows that have them.
    oob_class_coverage_ : ndarray of shape (n_classes,)
        That fraction within each class.

    References
    ----------
    .. [1] L. Breiman, "Bagging Predictors", Machine Learning 24, 1996.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, ["low", "low", "high", "high"] * 10
    >>> model = mw.BaggingClassifier(n_estimators=20, random_state=0).fit(X, y)
    >>> model.predict([[0], [9]]).tolist()
    ['low', 'high']
    """

    classes_: ByTarget[NDArray[Any]]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the members.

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
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds of a boosting model inside.

        Returns
        -------
        self
        """
        tables = self._learn_columns(X, y, sample_weight)
        self.classes_, codes = read_classes(y, tables[0].shape[0])
        self._fit_members(tables, codes, sample_weight, groups, times)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes, or the first of several.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self._likeliest(self.raw_score(self.encode(X)))

    def predict_proba(self, X: Any) -> ByTarget[Numbers]:
        """The mean probabilities or the fractions of the votes.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With several targets, a list of one for each.
        """
        return self._by_target(self.raw_score(self.encode(X)))

    @available_if(lambda self: hasattr(self._template(), "decision_function"))
    @taking_partitions
    def decision_function(self, X: Any) -> Numbers:
        """The mean of the members' `decision_function`, if they have one.

        Members whose bags lacked a class are left out, since their scores mean something else.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
        """
        if self.target_names_:
            raise InputError("decision_function is for one target. Use predict_proba.")
        table, total, count = self.encode(X), 0.0, 0
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            if len(member.classes_) == self.n_classes_:
                total = total + member.decision_function(take_columns(table, columns))
                count += 1
        if not count:
            raise InputError("No member's bag held every class. Use predict_proba.")
        return np.asarray(total) / count

    def check_state(self) -> None:
        super().check_state()
        self.check_parameters()
        if self.target_names_:  # Each has been checked on its own.
            return
        for member in self.estimators_:
            check_classes(self.classes_, member)


class BaggingRegressor(RegressionMixin, IntervalMixin, Bagging):
    """Copies of one regressor, each fitted on its own random sample of the rows, and averaged.

    A table reaches another library's estimator as it came: the same library, names and dtypes.

    Parameters
    ----------
    estimator : regressor, default=None
        Any scikit-learn regressor or pipeline. None is a full `DecisionTreeRegressor`.
    n_estimators : int, default=50
        The number of members.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each, as a number or a fraction. None
        is as many as there are.
    max_features : int or float, default=1.0
        How many columns each gets, as a number or a fraction.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the members that did not see it. "auto": if there is a
        bootstrap. A callable `metric(y, predicted)` replaces R².
    n_jobs : int or None, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of the samples, and of every member.
    verbose : int, default=0
        Above 0, progress is reported on standard error.
    bootstrap_features : bool, default=False
        Whether columns are drawn with replacement. A member gets each of its columns once.
    warm_start : bool, default=False
        Whether `fit` keeps the members that there are, and adds to them up to `n_estimators`.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    estimators_samples_ : list of ndarray
        The positions of each member's rows, as often as they were drawn.
    estimators_features_ : ndarray of shape (n_estimators, n_columns_drawn)
        The positions of each member's columns; a list if their numbers differ.
    oob_score_ : float
        R² out of bag.
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's prediction out of bag; NaN if it was in every bag.
    oob_coverage_ : float
        The fraction of the training rows that have one.

    References
    ----------
    .. [1] L. Breiman, "Bagging Predictors", Machine Learning 24, 1996.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, [2, 2, 7, 7] * 10
    >>> model = mw.BaggingRegressor(n_estimators=20, random_state=0).fit(X, y)
    >>> model.predict([[0], [9]]).round().tolist()
    [2.0, 7.0]
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the members.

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
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds of a boosting model inside.

        Returns
        -------
        self
        """
        tables = self._learn_columns(X, y, sample_weight)
        self._fit_members(tables, read_numbers(y, tables[0].shape[0]), sample_weight, groups, times)
        return self

    def predict(self, X: Any) -> Numbers:
        """The mean of the members' predictions.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return self.link.apply(self.raw_score(self.encode(X)))
