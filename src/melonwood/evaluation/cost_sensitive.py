"""A classifier that decides by what mistakes cost."""

from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from melonwood._errors import InputError, InputTypeError
from melonwood._model.wrapper import Wrapper
from melonwood._routing import fit_model, for_target, will_have
from melonwood.data.targets import encode_classes
from melonwood.metrics import Costs


class CostSensitive(ClassifierMixin, Wrapper):
    """Predicts the class of least expected cost.

    The wrapped model's probabilities are left alone, and a tree inside it is pruned for the costs.
    With two classes, a row is flagged when its probability of being positive is above
    fp / (fp + fn).

    Parameters
    ----------
    estimator : classifier
        Any classifier with `predict_proba`. The better calibrated, the lower the cost.
    costs : Costs

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`.
    costs_ : Costs
        `costs`, naming the classes as `y` spells them.
    classes_ : ndarray
    """

    estimator_: BaseEstimator
    costs_: Costs

    def __init__(self, estimator: Any, costs: Costs) -> None:
        self.estimator = estimator
        self.costs = costs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the wrapped model. Weights and groups reach every model inside it."""
        self._check_kind(self.estimator)
        name = type(self.estimator).__name__
        if not isinstance(self.costs, Costs):
            raise InputTypeError(
                f"costs must be a Costs, such as Costs(fn=5, fp=1): {self.costs!r}."
            )
        if not will_have(self.estimator, "predict_proba"):
            raise InputError(
                f"Expected costs need probabilities, but {name} has no predict_proba. "
                "Wrap it in scikit-learn's CalibratedClassifierCV."
            )
        classes = encode_classes(y, None)[0]
        if self.costs.matrix is None and len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported. The costs are fn and fp, but y has "
                f"{len(classes)} classes. Give a cost for each pair with Costs.from_matrix."
            )
        costs = self.costs.for_target(y)
        model = fit_model(for_target(self.estimator, y, costs), X, y, sample_weight, groups)
        self.estimator_, self.costs_ = model, costs
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost for each row."""
        probabilities = self.predict_proba(X)
        return self.costs_.decide(probabilities, self.classes_)

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The wrapped model's probabilities, in the order of `classes_`."""
        return self._fitted_inner().predict_proba(X)

    @property
    def threshold_(self) -> float:
        """The probability of the positive class above which a row is flagged."""
        return self.costs_.threshold

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted_inner().classes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = getattr(self.costs, "matrix", None) is not None
        tags.classifier_tags.poor_score = True  # It gives up accuracy on purpose.
        return tags

    def _check_loaded(self) -> None:
        self._check_kind(self.estimator_)
        self.costs_.matrix_for(self.classes_)
