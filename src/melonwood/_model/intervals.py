"""`predict_interval`, for any regressor that has learnt from its errors on held-out rows."""

from typing import Annotated, Any, Protocol, runtime_checkable

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._model.parameters import Range, check

_REMEDY = (
    "Train it with melonwood fit (in Python, melonwood.train or compare(...).refit()), which takes "
    "them from cross-validation. A plain fit of one target has them for a forest or "
    'bagging with a bootstrap and oob_score left on, and for boosting with n_estimators="auto".'
)


@runtime_checkable
class IntervalRule(Protocol):
    """What turns predictions into intervals. `ensemble/intervals/learning.py` learns one."""

    def require(self, coverage: float) -> None:
        """Refuse a coverage that the held-out rows were too few to know."""

    def bounds(self, matrix: Any, predictions: Numbers, coverage: float) -> Numbers:
        """The lower and the upper bound of each encoded row."""


class IntervalMixin:
    """Gives a regressor that follows the `Model` protocol its prediction intervals."""

    intervals_: IntervalRule | None = None

    def predict_interval(self: Any, X: Any, coverage: float = 0.9) -> Numbers:
        """For each row, a range that holds its true value with the chance `coverage`.

        The ranges come from the model's errors on rows that it did not learn from. They are wider
        where those were larger, and longer on the side to which those were skewed. The coverage
        holds on average over new rows that are like the training rows. Past the last date in
        training, they widen as fast as the errors grew with time.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float, default=0.9
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper bound.

        Raises
        ------
        InputError
            If the fit held out no rows, or too few for this coverage. The message has the remedy.

        Examples
        --------
        >>> import numpy as np
        >>> import melonwood as mw
        >>> X = np.random.default_rng(0).uniform(size=(1000, 1))
        >>> y = np.random.default_rng(1).normal(5, X[:, 0])
        >>> model = mw.RandomForestRegressor(random_state=0).fit(X, y)
        >>> model.predict_interval([[0.1], [0.6]]).round()
        array([[5., 5.],
               [4., 6.]])
        """
        self._require_fitted()
        require_intervals(self, coverage)
        matrix = self.encode(X)
        return self.intervals_.bounds(matrix, self.link.apply(self.raw_score(matrix)), coverage)


def require_intervals(model: Any, coverage: float) -> None:
    """Say why, if the model has no intervals of this coverage."""
    check("coverage", coverage, Annotated[float, Range(0, 1, above=True, below=True)])
    name = type(model).__name__
    if not isinstance(model, IntervalMixin):
        raise InputError(
            f"A {name} has no prediction intervals. They are for a forest, boosting, bagging, a "
            "tree or a linear model that predicts a number."
        )
    if getattr(model, "n_outputs_", 1) > 1:
        raise InputError("Prediction intervals are for one target. Fit a model to each.")
    if model.intervals_ is None:
        raise InputError(
            f"Prediction intervals need errors on held-out rows, and this {name} has kept none. "
            + _REMEDY
        )
    model.intervals_.require(coverage)
