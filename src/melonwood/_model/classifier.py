"""What every classifier derives from its classes and its probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from melonwood._model.links import Numbers
from melonwood.data.several_targets import (
    ByTarget,
    for_each_target,
    in_fitted_order,
    labels_of,
    likeliest,
    split_by_target,
)
from melonwood.data.targets import as_cells, encode_weights


class ProbabilityMixin(ClassifierMixin):
    """For a classifier that has `classes_` and `predict_proba`."""

    positive_: Any = None  # The class to flag, for a model that the command trains

    @property
    def n_classes_(self) -> ByTarget[int]:
        """The number of classes or, with several targets, a list of each one's."""
        classes = self.classes_
        counts: Any = list(map(len, classes)) if isinstance(classes, list) else len(classes)
        return counts

    def predict_log_proba(self, X: Any) -> ByTarget[Numbers]:
        """The natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With several targets, a list of one for each.
        """
        found = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            logs: Any = list(map(np.log, found)) if isinstance(found, list) else np.log(found)
        return logs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several targets, a row is right only if all of them are.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like of shape (n_rows,), default=None

        Returns
        -------
        float
        """
        if not (names := getattr(self, "target_names_", None)):
            return float(super().score(X, y, sample_weight))
        predicted = self.predict(X)
        truth = for_each_target(lambda _, y: as_cells(y, len(predicted)), in_fitted_order(y, names))
        right = [own.to_numpy(object) == predicted[:, at] for at, own in enumerate(truth)]
        weights = encode_weights(sample_weight, len(predicted))
        return float(np.average(np.all(right, axis=0), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    def _by_target(self, probabilities: Numbers) -> Any:
        """What `predict_proba` returns for the link's probabilities."""
        is_several = isinstance(self.classes_, list)
        return split_by_target(probabilities, self.classes_) if is_several else probabilities

    def _likeliest(self, probabilities: Numbers) -> NDArray[Any]:
        """What `predict` returns for the link's probabilities."""
        if isinstance(self.classes_, list):
            return labels_of(self.classes_, likeliest(probabilities, self.classes_))
        return self.classes_[probabilities.argmax(axis=1)]


class LogOddsMixin(ProbabilityMixin):
    """For a classifier whose raw scores are log-odds."""

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._likeliest(self.predict_proba(X))

    def predict_proba(self, X: Any) -> Numbers:
        """The probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        scores = self.raw_score(self.encode(X))
        return self.link.apply(scores)

    def decision_function(self, X: Any) -> Numbers:
        """The log-odds of `classes_[1]` or, for three classes and more, a score for each.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With two classes, of shape (n_rows,).
        """
        scores = self.raw_score(self.encode(X))
        return scores if scores.shape[1] > 1 else scores[:, 0]
