"""How a single tree predicts and counts its errors: for classes, and for numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.classifier import ProbabilityMixin
from melonwood._model.intervals import IntervalMixin
from melonwood._model.links import Identity, Numbers
from melonwood._model.several_targets import RegressionMixin
from melonwood._wording import listed, quoted
from melonwood.data.names import Index
from melonwood.data.schema import Matrix
from melonwood.data.several_targets import ByTarget
from melonwood.data.targets import as_cells, encode_numbers
from melonwood.metrics.costs import Costs
from melonwood.tree.base import SingleTree
from melonwood.tree.export.view import BY_COST, View, figure_text
from melonwood.tree.structure import Tree


class TreeClassifier(ProbabilityMixin, SingleTree):
    """A single tree whose leaves hold class probabilities."""

    classes_: ByTarget[NDArray[Any]]
    costs_: Costs | None = None

    costs: Costs | None

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class or, with `costs`, that of least expected cost.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        if self.costs_ is not None:
            return self.costs_.decide(self.predict_proba(X), self.classes_)
        if self.target_names_:
            return self._likeliest(self.raw_score(self.encode(X)))
        leaves = self._assign_leaves(self.encode(X))
        codes = self.nodes_.winners.take(leaves.stops)
        for rows, fractions in leaves.mixed():
            codes[rows] = self.nodes_.winners_among(fractions @ self.nodes_.value)
        return self.classes_.take(codes)

    def predict_proba(self, X: Any) -> ByTarget[Numbers]:
        """The class frequencies in each row's leaf.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With several targets, a list of one for each.
        """
        return self._by_target(self.raw_score(self.encode(X)))

    def view(self) -> View:
        """The tree in its table's terms, from which every export is written."""
        self._require_fitted()
        remarks = () if self.costs_ is None else (BY_COST,)
        return View(self.nodes_, self.schema_, self.classes_, self._decisions(self.nodes_), remarks)

    def _learn_classes(self, classes: NDArray[Any], y: Any) -> None:
        self.classes_ = classes
        if self.costs is None or len(classes) == 1:
            return
        # Costs that name their classes may name some that these rows lack, as a fold's may.
        is_settled = self.costs.positive is not None or self.costs.classes is not None
        self.costs_ = self.costs if is_settled else self.costs.for_target(y)
        self.costs_.matrix_for(classes)

    @property
    def _cost_matrix(self) -> Numbers | None:
        return None if self.costs_ is None else self.costs_.matrix_for(self.classes_)

    def _decisions(self, tree: Tree) -> NDArray[np.int64]:
        """The class that each node would predict as a leaf, as a position in `classes_`."""
        if self.costs_ is None:
            return tree.winners
        return np.searchsorted(self.classes_, self.costs_.decide(tree.value, self.classes_))

    def _read_target(self, y: Any, weights: Numbers) -> tuple[NDArray[Any], Numbers]:
        """A class that training never saw is an error for every subtree, so it is left out."""
        codes, distinct = as_cells(y, len(weights)).factorize()
        labels, classes = np.asarray(distinct).tolist(), self.classes_.tolist()
        found = list(map(Index(classes).find, labels))
        weights = weights * np.array([position is not None for position in found])[codes]
        if not weights.any():
            raise InputError(
                f"y holds {listed(map(quoted, labels))}, but none of the tree's classes: "
                f"{listed(map(quoted, classes))}."
            )
        return np.array([position or 0 for position in found], np.int32)[codes], weights

    def _errors(
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> Numbers:
        counts = self._assign_leaves(matrix, tree).tally(weights, target, self.n_classes_)
        return self._losses(tree, counts)

    def _training_errors(self, tree: Tree) -> Numbers:
        return self._losses(tree, tree.weight[:, None] * tree.value)

    def _losses(self, tree: Tree, counts: Numbers) -> Numbers:
        """What each node's decision loses on its row of `counts`, the weights of the classes."""
        decisions, costs = self._decisions(tree), self._cost_matrix
        prices = (
            decisions[:, None] != range(self.n_classes_) if costs is None else costs.T[decisions]
        )
        return (counts * prices).sum(axis=1)

    def _measure(self, tree: Tree) -> str:
        return "error rate" if self.costs_ is None else "mean cost"

    def check_state(self) -> None:
        super().check_state()
        if self.classes_.shape != self.nodes_.value.shape[1:]:
            raise InputError("the tree and its classes do not match")
        if self.costs_ is not None:
            self.costs_.matrix_for(self.classes_)


class TreeRegressor(RegressionMixin, IntervalMixin, SingleTree):
    """A single tree whose leaves hold means."""

    capping_: tuple[float, float] | None = None

    def predict(self, X: Any) -> Numbers:
        """The mean of the training rows in each row's leaf.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
        """
        return Identity().apply(self.raw_score(self.encode(X)))

    def view(self) -> View:
        """The tree in its table's terms, from which every export is written."""
        self._require_fitted()
        if self.capping_ is None:
            return View(self.nodes_, self.schema_)
        low, high = (figure_text(bound, 4) for bound in self.capping_)
        remark = (
            f"The columns do not predict the few targets outside {low} to {high}. Those were "
            "capped, so the leaves' means leave out the excess."
        )
        return View(self.nodes_, self.schema_, remarks=(remark,))

    def _read_target(self, y: Any, weights: Numbers) -> tuple[NDArray[Any], Numbers]:
        target = encode_numbers(y, len(weights))
        return target.clip(*self.capping_) if self.capping_ else target, weights

    def _errors(
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> Numbers:
        # Measured from the root's mean, so that a large offset does not swallow the differences.
        means = tree.value[:, 0] / tree.unit
        target, means = target / tree.unit - means[0], means - means[0]
        leaves = self._assign_leaves(matrix, tree).leaves()
        count, total, squares = (
            tree.over_subtrees(np.bincount(leaves, weights * target**power, len(tree)))
            for power in range(3)
        )
        return np.maximum(squares - 2 * means * total + means**2 * count, 0)

    def _training_errors(self, tree: Tree) -> Numbers:
        return tree.weight * tree.impurity

    def _measure(self, tree: Tree) -> str:
        of = "" if self.capping_ is None else " of the capped target"
        return f"mean squared error{of}" + (f" (unit {tree.unit:.3g})" if tree.unit != 1 else "")

    def check_state(self) -> None:
        super().check_state()
        if self.nodes_.value.shape[1] != 1:
            raise InputError("a regression tree has one value at each node")
