"""The packed trees of a forest as single trees, for `estimators_`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from melonwood.ensemble.forest.impurity import with_impurity
from melonwood.tree.cart import Cart, DecisionTreeClassifier, DecisionTreeRegressor
from melonwood.tree.structure import LEAF, Tree

_OF_THE_TARGET = ("classes_", "target_name_", "target_names_")


def forest_template(forest: Any) -> Cart:
    """An unfitted tree with the forest's parameters. Class weights are the forest's own affair."""
    tree = DecisionTreeClassifier() if is_classifier(forest) else DecisionTreeRegressor()
    shared = tree.get_params().keys() - {"class_weight", "random_state"}
    return tree.set_params(
        **{name: getattr(forest, name) for name in shared if hasattr(forest, name)}
    )


def forest_member(forest: Any, number: int) -> Cart:
    """A tree that predicts what that one adds to the forest's average."""
    (tree,), member = forest.trees_[number : number + 1], forest_template(forest)
    value = forest.link.steps[0].apply(tree.value).reshape(len(tree), -1)
    # The grower keeps a node's weight alone, which counts draws unless rows are weighted.
    leaves = np.where(tree.column == LEAF, np.maximum(tree.weight.round(), 1), 0)
    rows = tree.over_subtrees(leaves).astype(np.int32)
    tree = replace(tree, value=value, rows=rows)
    member.nodes_ = with_impurity(tree, forest, _unsmoothed(tree, forest))
    member.schema_, member.pruning_ = forest.schema_, None
    member.__dict__.update({n: getattr(forest, n) for n in _OF_THE_TARGET if hasattr(forest, n)})
    if forest.bags_ is not None:
        member.random_state = int(forest.bags_.seeds[number] >> 32)
    return member


def _unsmoothed(tree: Tree, forest: Any) -> Any:
    """Each node's mean in the bag. Smoothing shortened each step by a factor that is known."""
    strength, start = forest.smoothing_, getattr(forest, "class_prior_", tree.value[0])
    if forest.target_names_ and is_classifier(forest):
        strength, start = np.repeat(strength, forest.n_classes_), np.concatenate(start)
    if not np.any(strength) or getattr(forest, "voting", None) == "hard":
        return tree.value
    steps = tree.value - tree.value[tree.parent]
    # The root was drawn toward the table's mean, which for numbers moves no impurity.
    root = tree.value[0] + (tree.value[0] - start) * strength / tree.weight[0]
    steps *= 1 + strength / tree.weight[tree.parent, None]
    return root + tree.along_paths(np.add, steps)
