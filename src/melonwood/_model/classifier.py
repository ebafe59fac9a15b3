"""What every classifier derives from its classes and its probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from melonwood._model.links import Numbers


class ProbabilityMixin(ClassifierMixin):
    """For a classifier that has `classes_` and `predict_proba`."""

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def predict_log_proba(self, X: Any) -> Numbers:
        """The natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
