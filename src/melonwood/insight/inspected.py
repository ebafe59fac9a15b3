"""A fitted model, and the rows that it is inspected on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from melonwood._errors import InputError, InputTypeError, check_choice
from melonwood._model.estimator import Model
from melonwood._model.links import Numbers
from melonwood._model.several_targets import require_one_target
from melonwood._routing import learner_of, unwrap
from melonwood._threads import thread_count
from melonwood._wording import listed
from melonwood.data.learnt import overlap_with
from melonwood.data.sparse import SparseMatrix, column_cells, with_values
from melonwood.data.tables import as_table
from melonwood.data.targets import as_cells, encode_numbers, find_class
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest.base import Forest
from melonwood.evaluation.scoring.metrics import Metric, row_metrics
from melonwood.imbalance.rebalanced import Rebalanced


def encode_truth(y: Any, classes: NDArray[Any] | None, rows: int) -> NDArray[Any]:
    """Each row's position among a model's `classes`, or its number if there are none."""
    if classes is None:
        return encode_numbers(y, rows)
    codes, labels = as_cells(y, rows).factorize()
    known = classes.tolist()
    positions = [find_class(known, label) for label in labels.tolist()]
    if None in positions:
        raise InputError(
            f"The model has no class {labels.tolist()[positions.index(None)]!r}, only "
            f"{listed(map(repr, known))}. Check the target, or leave such rows out."
        )
    return np.array(positions, np.intp)[codes]


def stated_positive(model: Any) -> Any:
    """The class that a model's costs are for, or that it was trained to flag; else None."""
    of_costs = getattr(getattr(model, "costs_", None), "positive", None)
    return getattr(learner_of(model), "positive_", None) if of_costs is None else of_costs


class InspectedModel:
    """A fitted classifier or regressor that follows the `Model` protocol, wrapped or not."""

    def __init__(self, model: Any) -> None:
        self.model, self.learner = model, learner_of(model)
        if hasattr(self.learner, "raw_score"):
            check_is_fitted(self.learner)
        require_one_target(model)
        if not (isinstance(model, Model) and (is_classifier(model) or is_regressor(model))):
            raise InputTypeError(
                "This needs one of melonwood's classifiers or regressors, alone or inside "
                f"CostSensitive or Rebalanced, not a {type(self.learner).__name__} from "
                f"{type(self.learner).__module__.partition('.')[0]}."
            )
        self.classes: NDArray[Any] | None = getattr(model, "classes_", None)
        self.costs = getattr(model, "costs_", None)
        self.metrics = row_metrics(self.classes is not None, self.costs is not None)
        self.bags: Bags | None = getattr(self.learner, "bags_", None)
        self.threads = thread_count(getattr(self.learner, "n_jobs", 1))
        self.is_resampled = any(isinstance(layer, Rebalanced) for layer in unwrap(model))

    @property
    def forest(self) -> Forest:
        if not isinstance(self.learner, Forest):
            raise InputTypeError(f"This needs a forest, not a {type(self.learner).__name__}.")
        return self.learner

    def encode(self, X: Any) -> Any:
        """A matrix; or a pandas table, for a bagging whose members read it themselves."""
        return as_table(self.model.encode(X), sparse=True)

    def with_cells(self, table: Any, column: int, source: Any, rows: NDArray[np.intp]) -> Any:
        """A copy of an encoded `table`, whose `column` holds that of `source` at `rows`."""
        if isinstance(table, SparseMatrix):
            return with_values(table, column, column_cells(source, column)[rows])
        table = table.copy()
        for feature in self.model.schema_.features_of([column]).tolist():
            if isinstance(table, np.ndarray):
                table[:, feature] = source[rows, feature]
            else:
                table.isetitem(feature, source.iloc[rows, feature].array)
        return table

    def predict(self, matrix: Any) -> Numbers:
        """The predictions or probabilities for encoded rows."""
        return self.model.link.apply(self.model.raw_score(matrix))

    def losses(self, metric: Metric, predictions: Any, truth: NDArray[Any]) -> Numbers:
        """Each row's value of one of `metrics`, signed so that lower is better."""
        classes, costs = self.classes, self.costs
        if metric.needs == "classes" and classes is not None and costs:
            predictions = np.searchsorted(classes, costs.decide(predictions, classes))
        elif metric.needs == "classes":
            predictions = predictions.argmax(axis=1)
        assert metric.of_rows
        values = metric.of_rows(predictions, truth, costs and costs.matrix_for(classes))
        return values * (-1.0 if metric.higher_is_better else 1.0)

    def is_out_of_bag(self, matrix: Any, rows: str = "auto") -> bool:
        """Whether these rows are to be scored out of bag, rather than as held out.

        Raises InputError for rows that are neither, since a model is right for the wrong reasons
        on rows that it has seen.
        """
        check_choice("rows", rows, ["auto", "out_of_bag", "held_out"])
        if rows == "held_out":
            return False
        bags, fingerprint = self.bags, getattr(self.learner, "fingerprint_", None)
        is_training = fingerprint.matches(matrix) if fingerprint else self._repeats_fit(matrix)
        if bags and is_training:
            if not bags.replace and bags.draws == bags.units:
                raise InputError(
                    "These are the training rows, and with bootstrap=False every tree saw them "
                    "all, so none is out of bag. Pass held-out rows."
                )
            return True
        if rows == "auto" and not fingerprint:
            raise InputError(
                "This model cannot tell its training rows from others. In Python, pass rows that "
                'it has never seen, with rows="held_out".'
            )
        if rows == "auto" and not (is_training or self._overlaps(matrix)):
            return False
        problem = "These rows are not out of bag"
        if rows == "auto":
            problem = "Many of these rows are training rows, so they are not held out"
        if self.is_resampled or not bags:
            why = "was trained on resampled rows" if self.is_resampled else "has no out-of-bag rows"
            raise InputError(f"{problem}. The model {why}, so it needs rows that it never saw.")
        raise InputError(
            f"{problem}. Pass the {bags.rows:,} training rows, unchanged and in the same order"
            + (", or rows that the model has never seen." if rows == "auto" else ".")
        )

    def _overlaps(self, matrix: Any) -> bool:
        """The fingerprint holds a sample of the training rows. The command records more."""
        if overlap := overlap_with(self.model):
            overlap.add(matrix)
        return bool(overlap and overlap.share()) or self.learner.fingerprint_.overlaps(matrix)

    def _repeats_fit(self, matrix: Any) -> bool:
        """Without a fingerprint: only the training rows give the out-of-bag results again."""
        if not (self.bags and self.bags.rows == len(matrix) and self.learner.out_of_bag_):
            return False
        again = self.learner.link.apply(self.learner.oob_raw_score(matrix))
        return np.allclose(again, self.learner.out_of_bag_.predictions, 1e-6, 0, equal_nan=True)
