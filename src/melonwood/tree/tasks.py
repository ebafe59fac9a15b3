"""How a single tree predicts and counts its errors: for classes, and for numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from melonwood._errors import InputError
from melonwood._wording import listed, quoted
from melonwood.data.names import Index
from melonwood.data.schema import Matrix
from melonwood.data.targets import as_cells, encode_numbers
from melonwood.tree.base import SingleTree
from melonwood.tree.export.view import View
from melonwood.tree.structure import Tree


class TreeClassifier(ClassifierMixin, SingleTree):
    classes_: NDArray[Any]

    _measure = "error rate"

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        passage = self._passage(self._encode(X))
        codes = self.tree_.winners.take(passage.stops)
        for rows, shares in passage.mixed():
            codes[rows] = self.tree_.winners_among(shares @ self.tree_.value)
        return self.classes_.take(codes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The class shares of each row's leaf, in the order of `classes_`."""
        return self._passage(self._encode(X)).blend(self.tree_.value)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def view(self) -> View:
        self._require_fitted()
        return View(self.tree_, self.schema_, self.classes_, self.tree_.winners)

    def _read_target(
        self, y: Any, weights: NDArray[np.float64]
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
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
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        counts = self._passage(matrix, tree).tally(weights, target, self.n_classes_)
        counts[np.arange(len(tree)), tree.winners] = 0
        return counts.sum(axis=1)

    def _training_errors(self, tree: Tree) -> NDArray[np.float64]:
        return tree.weight * (1 - tree.value.max(axis=1))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.classes_.shape != self.tree_.value.shape[1:]:
            raise InputError("the tree and its classes do not match")


class TreeRegressor(RegressorMixin, SingleTree):
    _measure = "mean squared error"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the training rows in each row's leaf."""
        return self._passage(self._encode(X)).blend(self.tree_.value[:, 0])

    def view(self) -> View:
        self._require_fitted()
        return View(self.tree_, self.schema_)

    def _read_target(
        self, y: Any, weights: NDArray[np.float64]
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
        return encode_numbers(y, len(weights)), weights

    def _errors(
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        # Measured from the root's mean, so that a large offset does not swallow the differences.
        target, means = target - tree.value[0, 0], tree.value[:, 0] - tree.value[0, 0]
        leaves = self._passage(matrix, tree).leaves()
        count, total, squares = (
            tree.over_subtrees(np.bincount(leaves, weights * target**power, len(tree)))
            for power in range(3)
        )
        return np.maximum(squares - 2 * means * total + means**2 * count, 0)

    def _training_errors(self, tree: Tree) -> NDArray[np.float64]:
        return tree.weight * tree.impurity

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.tree_.value.shape[1] != 1:
            raise InputError("a regression tree has one value at each node")
