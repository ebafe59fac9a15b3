"""Bagging: any estimator, fitted on many random samples of the rows, and averaged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier

from melonwood._model.estimator import TableEstimator, check_choice
from melonwood._model.wrapper import among_classes, check_classes, class_shares
from melonwood.data.targets import encode_classes, encode_numbers
from melonwood.ensemble.bagging_base import Bagging, Numbers
from melonwood.ensemble.members import votes
from melonwood.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.ensemble import with_leaf_values
from melonwood.tree.structure import Tree


class BaggingClassifier(ClassifierMixin, Bagging):
    """Copies of one classifier, each fitted on its own random sample of the rows, that vote.

    A table reaches another library's estimator as it came: the same library, names and dtypes.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier or pipeline. None is a full `DecisionTreeClassifier`.
    n_estimators : int, default=50
        The number of members.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each, as a number or a share. None is
        as many as there are.
    max_features : int or float, default=1.0
        How many columns each gets, as a number or a share.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the members that did not see it. "auto": if there is a
        bootstrap. A callable `metric(y, predicted)` replaces accuracy.
    voting : {"soft", "hard"}, default="soft"
        Average the members' probabilities, or count one vote for each. Members without
        probabilities always vote.
    n_jobs : int, default=None
        Threads. None uses the cores that the process is allowed. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed of the samples, and of every member.
    verbose : int, default=0
        Whether to print progress.
    bootstrap_features, warm_start : bool, default=False
        Only False is taken.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    estimators_, estimators_samples_, estimators_features_
        The fitted members, and the positions of the rows and columns of each.
    oob_score_, oob_decision_function_, oob_coverage_, oob_class_coverage_
        Accuracy and probabilities out of bag, and the share of the rows that have them.
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        oob_score: Literal["auto"] | bool | Callable[[Any, Any], float] = "auto",
        voting: Literal["soft", "hard"] = "soft",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        bootstrap_features: bool = False,
        warm_start: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.voting = voting
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.bootstrap_features = bootstrap_features
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members. With `groups`, whole groups are drawn, so out of bag means unseen."""
        check_choice("voting", self.voting, ["soft", "hard"])
        tables = self._learn_columns(X, y)
        self.classes_, codes = encode_classes(y, len(tables[0]))
        self._fit_members(tables, codes, sample_weight, groups)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes, or the first of several."""
        best = self.raw_score(self.encode(X)).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Numbers:
        """Rows by classes: the mean probabilities or, with hard voting, the shares of the votes."""
        return self.raw_score(self.encode(X))

    def predict_log_proba(self, X: Any) -> Numbers:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.raw_score(self.encode(X)))

    def _template(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _ask(self, member: Any, X: Any) -> Numbers:
        hard = self.voting == "hard"
        if not self.shares_encoding_:
            return class_shares(member, X, self.classes_, hard=hard)
        own = member.link.apply(member.raw_score(X))
        return among_classes(votes(member, own) if hard else own, member.classes_, self.classes_)

    def _tree_of(self, member: Any) -> Tree:
        tree = member.tree_
        if self.voting == "hard":
            tree = with_leaf_values(tree, votes(member, tree.value))
        value = among_classes(tree.value, member.classes_, self.classes_)
        return tree if value is tree.value else replace(tree, value=value, tie_order=None)

    def _can_learn(self, member: Any, y: NDArray[Any]) -> Any:
        # A bag can miss a rare class, and many estimators refuse a single class. Ours do not.
        if isinstance(member, TableEstimator) or (y != y[0]).any():
            return member
        return DummyClassifier()

    def _check_loaded(self) -> None:
        super()._check_loaded()
        check_choice("voting", self.voting, ["soft", "hard"])
        for member in self.estimators_:
            check_classes(self.classes_, member)


class BaggingRegressor(RegressorMixin, Bagging):
    """Copies of one regressor, each fitted on its own random sample of the rows, and averaged.

    The parameters and attributes are those of `BaggingClassifier` that do not concern classes.
    The default estimator is a full `DecisionTreeRegressor`, `oob_score_` is R², and
    `oob_prediction_` holds the out-of-bag predictions.
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        oob_score: Literal["auto"] | bool | Callable[[Any, Any], float] = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        bootstrap_features: bool = False,
        warm_start: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.bootstrap_features = bootstrap_features
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members. With `groups`, whole groups are drawn, so out of bag means unseen."""
        tables = self._learn_columns(X, y)
        self._fit_members(tables, encode_numbers(y, len(tables[0])), sample_weight, groups)
        return self

    def predict(self, X: Any) -> Numbers:
        """The mean of the members' predictions."""
        return self.raw_score(self.encode(X)).ravel()

    def _template(self) -> Any:
        return DecisionTreeRegressor() if self.estimator is None else self.estimator

    def _ask(self, member: Any, X: Any) -> Numbers:
        if self.shares_encoding_:
            return member.raw_score(X)
        return np.asarray(member.predict(X), np.float64).reshape(-1, 1)
