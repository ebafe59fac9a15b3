"""The base of every estimator that reads tables through a schema."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags

from melonwood._model.fingerprint import Fingerprint
from melonwood._model.fitted import NeedsFit, forget_fit, not_fitted
from melonwood._model.links import Link, Numbers
from melonwood._model.monotone import without_seasons
from melonwood._model.partitions import PredictsOnPartitions
from melonwood._model.requests import RequestsGroups
from melonwood._model.summary import Summary
from melonwood._threads import thread_count
from melonwood.data.learnt import LearntRows
from melonwood.data.schema import Matrix, Schema
from melonwood.data.several_targets import as_targets, for_each_target
from melonwood.data.targets import encode_classes, encode_numbers, encode_weights, target_name

# Learns encoded rows (with their target, weights and number of classes), and predicts later ones.
Forecast = Callable[[Schema, Matrix, NDArray[Any], Numbers, int, Matrix], Numbers]

_MOST_ASKED_OF_DATES = 16  # Of several targets, each of which takes trials of its own


@runtime_checkable
class Model(Protocol):
    """A fitted model in its three steps: it predicts `link.apply(raw_score(encode(X)))`."""

    schema_: Schema

    def encode(self, X: Any) -> Matrix:
        """`X` as numbers."""

    def raw_score(self, matrix: Matrix) -> Numbers:
        """The scores of encoded rows, of shape (n_rows, n_outputs)."""

    @property
    def link(self) -> Link:
        """The step from those scores to predictions, or to class probabilities."""


class TableEstimator(RequestsGroups, NeedsFit, PredictsOnPartitions, BaseEstimator):
    """A scikit-learn estimator whose `X` may hold text, booleans, dates and missing values."""

    interpretable = False  # Whether a person can read the model whole; `compare` prefers those.
    takes_several_targets = False
    _is_supervised = True  # Otherwise it has no score that its training rows could flatter.

    schema_: Schema
    target_name_: str | None = None
    target_names_: list[str] | None = None  # Only where there are several
    fingerprint_: Fingerprint | None = None  # Tells the training rows from held-out ones
    learnt_rows_: LearntRows | None = None  # Set for a model that the command trains
    summary_: Summary | None = None  # What `drift` compares new rows with

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of those columns, if they had any."""
        if not self.schema_.named:
            raise AttributeError("The model was fitted on a table without column names.")
        return np.array(self.schema_.names, object)

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        if "schema_" not in vars(self):
            raise not_fitted(self)
        return len(self.target_names_) if self.target_names_ else 1

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which of those columns were taken as categories. None if none was."""
        found = self.schema_.is_kind("category")[: self.n_features_in_]
        return found if found.any() else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = self.takes_several_targets
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        """Subclasses ask for what their fit sets last, so that a failed fit does not count."""
        return hasattr(self, "schema_")

    def _learn_table(
        self, X: Any, categorical_features: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Matrix:
        """Start a fit, and return the features to learn from."""
        matrix = self._learn_schema(X, categorical_features, y, sample_weight)
        return self.schema_.for_learning(matrix)

    def _learn_schema(
        self, X: Any, categorical_features: Any, y: Any, sample_weight: Any
    ) -> Matrix:
        """Forget any earlier fit, learn the schema of `X` and the name of `y`, and encode `X`."""
        forget_fit(self)
        if self.takes_several_targets and (targets := as_targets(y)) is not None:
            y, self.target_names_ = targets, targets.columns.tolist()
        matrix = self._read_table(X, categorical_features, y, sample_weight)
        self.target_name_ = target_name(y)
        self.fingerprint_ = Fingerprint.of(matrix) if self._is_supervised else None
        weights = None if sample_weight is None else encode_weights(sample_weight, len(matrix))
        threads = thread_count(getattr(self, "n_jobs", 1))
        self.summary_ = Summary.of(self.schema_, matrix, weights, threads)
        return matrix

    def _read_table(self, X: Any, categorical_features: Any, y: Any, sample_weight: Any) -> Matrix:
        """Set `schema_`, and encode `X` by it."""
        jobs = getattr(self, "n_jobs", 1)
        self.schema_, matrix = Schema.learn_and_encode(X, categorical_features, jobs)
        self.schema_.warn_of_free_text()
        if self.schema_.dates:
            chosen = self._choose_date_features(matrix, y, sample_weight)
            self.schema_ = without_seasons(chosen, self._monotone_limits)
            matrix = self.schema_.encode_again(matrix)
        return matrix

    @property
    def _monotone_limits(self) -> Any:
        return getattr(self, "monotonic_cst", None)

    def _choose_date_features(self, matrix: Matrix, y: Any, sample_weight: Any) -> Schema:
        """The schema with those features of its dates that help to predict `y`."""
        if y is None:
            return self.schema_
        from melonwood.ensemble import dates  # It tries small forests.

        schema, weights = self.schema_, encode_weights(sample_weight, len(matrix))

        def choose(_: int, y: Any) -> Schema:
            if is_classifier(self):
                classes, y = encode_classes(y, len(matrix))
            else:
                classes, y = np.empty(0), encode_numbers(y, len(matrix))
            forecast = self._forecast()
            return dates.choose_date_features(schema, matrix, y, weights, len(classes), forecast)

        if not self.target_names_:
            return choose(0, y)
        asked = y.iloc[:, :: -(-y.shape[1] // _MOST_ASKED_OF_DATES)]
        return dates.with_all_features(for_each_target(choose, asked))

    def _forecast(self) -> Forecast | None:
        """What tries a date's features on the latest rows, if small forests cannot stand in."""
        return None

    def encode(self, X: Any) -> Matrix:
        """Encode `X` as the training table was encoded.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Numbers, with a code for each category and NaN for a missing value. The parts of
            dates follow the table's own columns, as `schema_.features` describes. Sparse rows
            stay sparse, as a CSR array.
        """
        self._require_fitted()
        return self.schema_.encode(X, type(self).__name__, getattr(self, "n_jobs", 1))

    def _require_fitted(self) -> None:
        # scikit-learn's check_is_fitted takes longer than predicting a row.
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
