"""A single tree of several targets: each step that needs one target is done for each in turn."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._model.several_targets import SeveralTargets, require_one_target
from melonwood._wording import quoted
from melonwood.data.schema import Matrix
from melonwood.data.several_targets import for_each_target, in_fitted_order, split_by_target
from melonwood.tree.base import SingleTree
from melonwood.tree.export.view import View
from melonwood.tree.parameters import class_impurity
from melonwood.tree.structure import Tree
from melonwood.tree.vectors import spreads

# A target whose standard deviation is this many times smaller has a thousandth of the say.
_MOST_UNEVEN = 32


class SeveralTargetsTree(SeveralTargets, SingleTree):
    """Comes before `TreeClassifier` or `TreeRegressor`, to which it leaves a single target."""

    def view(self) -> View:
        """The tree in its table's terms, from which every export is written."""
        require_one_target(self)
        return super().view()

    def _fill_target(self, one: Self, position: int) -> None:
        one.nodes_, one.pruning_ = self._tree_of_target(self.nodes_, position), None

    def _tree_of_target(self, tree: Tree, position: int) -> Tree:
        if tree.target_impurities is not None:
            value, impurity = tree.value[:, [position]], tree.target_impurities[:, position]
        else:
            value = split_by_target(tree.value, self.classes_)[position]
            impurity = class_impurity(value, self.criterion)
        return replace(tree, value=value.copy(), impurity=impurity.copy(), target_impurities=None)

    def _with_labels(
        self, matrix: Matrix, y: Any, sample_weight: Any
    ) -> tuple[Matrix, NDArray[Any], Numbers]:
        if not self.target_names_:
            return super()._with_labels(matrix, y, sample_weight)

        def read(position: int, column: pd.Series) -> tuple[Matrix, NDArray[Any], Numbers]:
            return self._copy_for_target(position)._with_labels(matrix, column, sample_weight)

        found = for_each_target(read, in_fitted_order(y, self.target_names_))
        given = self._read_weights(sample_weight, len(matrix))
        factors = [weights / np.where(given, given, 1) for _, _, weights in found]
        weights = given * np.prod(factors, axis=0)
        if not weights.any():
            raise InputError("Every row of y holds a class that the tree does not know.")
        return matrix, np.column_stack([target for _, target, _ in found]), weights

    def _errors(
        self, tree: Tree, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> Numbers:
        if not self.target_names_:
            return super()._errors(tree, matrix, target, weights)
        errors = (
            self._copy_for_target(at)._errors(self._tree_of_target(tree, at), matrix, own, weights)
            for at, own in enumerate(target.T)
        )
        return sum(errors, np.zeros(len(tree))) / self.n_outputs_

    def _training_errors(self, tree: Tree) -> Numbers:
        if not self.target_names_:
            return super()._training_errors(tree)
        errors = (
            self._copy_for_target(at)._training_errors(self._tree_of_target(tree, at))
            for at in range(self.n_outputs_)
        )
        return sum(errors, np.zeros(len(tree))) / self.n_outputs_

    def check_state(self) -> None:
        if not self.target_names_:
            super().check_state()
            return
        width = sum(self.n_classes_) if is_classifier(self) else self.n_outputs_
        has_numbers = self.nodes_.target_impurities is not None
        if self.nodes_.value.shape[1] != width or has_numbers == is_classifier(self):
            raise InputError("the tree and its targets do not match")
        self._check_targets()


def warn_of_uneven_targets(names: list[str], targets: Numbers, weights: Numbers) -> None:
    """CART adds up the targets' errors as they are, so one in small units may have no say."""
    sizes = spreads(targets, weights)
    least, most = np.where(sizes > 0, sizes, np.inf).argmin(), sizes.argmax()
    if sizes[most] / _MOST_UNEVEN > sizes[least] > 0:
        warnings.warn(
            f"The target {quoted(names[most])} varies {sizes[most] / sizes[least]:,.0f} times as "
            f"much as {quoted(names[least])}, which therefore has almost no say in a tree's "
            "splits. Standardize the targets first, or use a forest, which does that itself.",
            stacklevel=4,
        )
