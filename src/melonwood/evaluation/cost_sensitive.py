"""A classifier that decides by what mistakes cost."""

from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from melonwood._errors import InputError, InputTypeError
from melonwood._model.wrapper import Wrapper
from melonwood._routing import fit_model, for_target, will_have
from melonwood.data.targets import encode_classes
from melonwood.metrics import Costs
from melonwood.tree.export.methods import TreeExports
from melonwood.tree.export.view import BY_COST, View


class CostSensitive(ClassifierMixin, Wrapper, TreeExports):
    """Predicts the class of least expected cost.

    The wrapped model's probabilities are left alone, and a tree inside it is pruned for the costs.
    With two classes, a row is flagged when its probability of being positive is above
    fp / (fp + fn). Round a single tree, `to_text`, `to_rules`, `to_sql` and `to_svg` give these
    decisions.

    Parameters
    ----------
    estimator : classifier
        Any classifier with `predict_proba`. The better calibrated, the lower the cost.
    costs : Costs
        What each kind of mistake costs.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`.
    costs_ : Costs
        `costs`, naming the classes as `y` spells them.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    threshold_ : float
        With two classes, the probability of the positive one above which a row is flagged.

    References
    ----------
    C. Elkan, "The foundations of cost-sensitive learning", IJCAI, 2001.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0]] * 4 + [[1]] * 4, ["ok"] * 7 + ["fraud"]
    >>> tree, costs = mw.DecisionTreeClassifier(ccp_alpha=0), mw.Costs(fn=9, fp=1, positive="fraud")
    >>> model = mw.CostSensitive(tree, costs).fit(X, y)
    >>> model.threshold_, model.predict([[0], [1]]).tolist()
    (0.1, ['ok', 'fraud'])
    """

    estimator_: BaseEstimator
    costs_: Costs

    def __init__(self, estimator: Any, costs: Costs) -> None:
        self.estimator = estimator
        self.costs = costs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the wrapped model. Weights and groups reach every model inside it.

        Parameters
        ----------
        X : array or table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
            The class of each row.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay together in any bags and folds.
        times : array-like of shape (n_rows,), default=None
            Each row's date or number in time, for the inner folds of a boosting model inside.

        Returns
        -------
        self
        """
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
        model = fit_model(for_target(self.estimator, y, costs), X, y, sample_weight, groups, times)
        self.estimator_, self.costs_ = model, costs
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost for each row.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.decide(self.predict_proba(X))

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The wrapped model's probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._fitted_inner().predict_proba(X)

    def view(self) -> View:
        """The wrapped tree with the decisions of least expected cost, for the exports."""
        view = super().view()
        return replace(view, remarks=tuple(dict.fromkeys([*view.remarks, BY_COST])))

    @property
    def threshold_(self) -> float:
        """The probability of the positive class above which a row is flagged."""
        return self.costs_.threshold

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted classes."""
        return self._fitted_inner().classes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = getattr(self.costs, "matrix", None) is not None
        tags.classifier_tags.poor_score = True  # It gives up accuracy on purpose.
        return tags

    def check_state(self) -> None:
        self._check_kind(self.estimator_)
        self.costs_.matrix_for(self.classes_)
