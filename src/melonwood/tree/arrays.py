"""A binary tree under the names that scikit-learn gives its arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.fitted import PickledWithoutCaches
from melonwood.data.calendar import Part
from melonwood.data.schema import Schema
from melonwood.tree.level_keys import with_listed_levels
from melonwood.tree.routing import LeafAssignment
from melonwood.tree.structure import LEAF, Tree

NO_CHILD, UNDEFINED = -1, -2


@dataclass(frozen=True, eq=False, repr=False)
class TreeArrays(PickledWithoutCaches):
    """The `tree_` of a binary tree: read-only arrays with one entry for each node.

    The root is node 0. A row goes left if its cell in `model.encode(X)[:, feature[node]]` is at
    most `threshold[node]`.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        -1 at a leaf.
    feature : ndarray of shape (node_count,)
        A position in `feature_names`; -2 at a leaf.
    feature_names : list of str
        The table's columns, and after them the parts of its dates.
    threshold : ndarray of shape (node_count,)
        -2 at a leaf, and NaN where a category is split into two subsets.
    left_categories : dict of list
        For each such node, the categories that go left.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where a missing value goes left.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The classes' probabilities, or the predicted number.
    impurity : ndarray of shape (node_count,)
        By the tree's criterion.
    n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The number and the weight of the training rows that reach the node.
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
        The sizes.
    n_classes : ndarray of shape (n_outputs,)
        1 for a regressor.

    Examples
    --------
    >>> import melonwood as mw
    >>> X = [[1, "red"], [2, "blue"], [3, "red"], [4, "green"]]
    >>> tree = mw.DecisionTreeClassifier().fit(X, ["yes", "no", "yes", "no"]).tree_
    >>> tree.feature, tree.left_categories
    (array([ 1, -2, -2]), {0: ['blue', 'green']})
    """

    nodes: Tree
    schema: Schema
    n_classes: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return len(self.nodes) - len(self.nodes.splits)

    @cached_property
    def max_depth(self) -> int:
        return int(self.nodes.depth.max())

    @property
    def n_features(self) -> int:
        return len(self.schema.features)

    @property
    def n_outputs(self) -> int:
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            f"{feature.name} ({feature.cycle})" if isinstance(feature, Part) else feature.name
            for feature in self.schema.features
        ]

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return self._at_splits(self.nodes.first_child, NO_CHILD, np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return self._at_splits(self.nodes.first_child + 1, NO_CHILD, np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return self._at_splits(self.nodes.column, UNDEFINED, np.intp)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        cuts = np.where(self._listed.listed_levels > 0, np.nan, self.nodes.threshold)
        return self._at_splits(cuts, UNDEFINED, np.float64)

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return self._at_splits(self._listed.missing_branch == 0, 0, np.uint8)

    @cached_property
    def left_categories(self) -> dict[int, list[Any]]:
        tree, found = self._listed, {}
        for node in np.flatnonzero(tree.listed_levels).tolist():
            listed = slice(*tree.level_start[node : node + 2])
            levels = self.schema.features[tree.column[node]].levels
            branches = np.full(len(levels), tree.missing_branch[node])
            branches[tree.levels[listed]] = tree.level_branch[listed]
            found[node] = [levels[code] for code in np.flatnonzero(branches == 0)]
        return found

    @cached_property
    def value(self) -> NDArray[np.float64]:
        value = np.zeros((len(self), self.n_outputs, self.max_n_classes))
        value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self.nodes.value
        return _read_only(value)

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return _read_only(self.nodes.impurity * self.nodes.unit * self.nodes.unit)

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        if self.nodes.rows is None:
            raise InputError(
                "This tree was saved without the numbers of its nodes' rows. Read "
                "weighted_n_node_samples, or refit it with this release."
            )
        return _read_only(self.nodes.rows.astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return _read_only(self.nodes.weight.view())

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the leaf that each row of a table reaches."""
        matrix, levels = self.schema.encode(X), self.schema.level_counts
        return LeafAssignment(self.nodes, levels, matrix, 1).leaves().astype(np.intp)

    def decision_path(self, X: Any) -> Any:
        """A sparse array of rows by nodes: 1 where the row passes through the node."""
        return self.nodes.paths_to(self.apply(X))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The `value` of each row's leaf. One target has no axis for the targets."""
        value = self.value[self.apply(X)]
        return value[:, 0] if self.n_outputs == 1 else value

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Each node's depth, the root's being 1."""
        return self.nodes.depth + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Each feature's fall in the tree's mean impurity or, normalized, its fraction of that."""
        tree = self.nodes
        totals = np.bincount(tree.column[tree.splits], tree.falls, self.n_features)
        if normalize:
            return totals / (totals.sum() or 1.0)
        return totals / tree.weight[0] * tree.unit * tree.unit

    @cached_property
    def _listed(self) -> Tree:
        return with_listed_levels(self.nodes)

    def _at_splits(self, values: NDArray[Any], at_leaves: int, dtype: type) -> NDArray[Any]:
        return _read_only(np.where(self.nodes.column == LEAF, at_leaves, values).astype(dtype))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Writing would not change the model, so it is better refused."""
    array.setflags(write=False)
    return array
