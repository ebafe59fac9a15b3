"""What the models that can learn several targets at once share."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from sklearn.base import RegressorMixin

from melonwood._errors import InputError
from melonwood._model.estimator import TableEstimator
from melonwood._wording import counted, listed, quoted
from melonwood.data.names import locate
from melonwood.data.several_targets import in_fitted_order, read_numbers


class SeveralTargets(TableEstimator):
    """A model whose `y` may have several columns. A subclass supplies `_fill_target`."""

    takes_several_targets = True

    def select_target(self, target: str | int) -> Self:
        """This model's part for one of its targets, as an ordinary model of one target.

        It has the same trees and predicts that target as this model does. Contributions,
        importance, rules, pictures and exports are of one target, and take it.

        Parameters
        ----------
        target : str or int
            A name in `target_names_`, or a position among the columns of `y`.

        Returns
        -------
        estimator
            Fitted, and of the same class. This model is left as it is.

        Examples
        --------
        >>> import melonwood as mw
        >>> tree = mw.DecisionTreeRegressor().fit([[1], [2]], [[10, 3], [20, 4]])
        >>> tree.select_target(1).predict([[1], [2]])
        array([3., 4.])
        """
        self._require_fitted()
        names = self.target_names_ or [self.target_name_ or "y0"]
        if not isinstance(target, Integral):
            (target,) = locate([target], names, "target")
        elif not -len(names) <= int(target) < len(names):
            raise InputError(
                f"There is no target {target}: the model has {counted(len(names), 'target')}, "
                "counted from 0."
            )
        if len(names) == 1:
            return self
        position = int(target) % len(names)
        one = self._copy_for_target(position)
        self._fill_target(one, position)
        if self.summary_ and (usual := self.summary_.predictions):
            widths = getattr(self, "n_classes_", [1] * len(names))
            own = slice(sum(widths[:position]), sum(widths[: position + 1]))
            usual = replace(usual, mean=usual.mean[own], deviation=usual.deviation[own])
            one.summary_ = replace(self.summary_, predictions=usual)
        return one

    def _copy_for_target(self, position: int) -> Self:
        """A shallow copy without caches, that has the name and the classes of one target."""
        one = object.__new__(type(self))
        state = one.__dict__
        state.update((name, value) for name, value in vars(self).items() if name[0] != "_")
        state["target_name_"] = state.pop("target_names_")[position]
        for name in "classes_", "class_weight":
            if isinstance(state.get(name), list | tuple):
                state[name] = state[name][position]
        return one

    def _fill_target(self, one: Self, position: int) -> None:
        """Give `one`, from `_copy_for_target`, what this model has learnt of that target."""
        raise NotImplementedError

    def _check_targets(self) -> None:
        """Refuse a loaded model of several targets unless the part for each is sound."""
        classes = getattr(self, "classes_", self.target_names_)
        if not (isinstance(classes, list) and len(classes) == self.n_outputs_ > 1):
            raise InputError("the targets do not match their names")
        for position in range(self.n_outputs_):
            self.select_target(position).check_state()


class RegressionMixin(RegressorMixin):
    """For a regressor that can have several targets."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² or, with several targets, the mean of theirs.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            A table's columns are matched by name, if they have the names that were fitted.
        sample_weight : array-like of shape (n_rows,), default=None

        Returns
        -------
        float
        """
        if self.target_names_:
            y = in_fitted_order(y, self.target_names_)
            y = read_numbers(y, len(y))
        return float(super().score(X, y, sample_weight))


def require_one_target(model: Any) -> None:
    """Refuse a model of several targets, where only one can be shown or measured."""
    if names := getattr(model, "target_names_", None):
        raise InputError(
            f"This takes a model of one target, but this one has {len(names)}: "
            f"{listed(map(quoted, names))}. In Python, use model.select_target({names[0]!r}), "
            "which is the same trees for that target alone."
        )
