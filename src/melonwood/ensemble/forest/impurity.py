"""The impurities of a forest's nodes, which it does not keep, from their weights and means."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import kl_div
from sklearn.base import is_classifier

from melonwood._model.links import Numbers
from melonwood.tree.parameters import class_impurity
from melonwood.tree.ranked_table import power_of_two
from melonwood.tree.structure import Tree


def with_impurity(tree: Tree, forest: Any, means: Numbers) -> Tree:
    """`tree` with the impurities that the forest's criterion gives these means.

    Means say nothing of how numbers scatter within a leaf, so there every leaf counts as pure.
    The fall in impurity at each split is still the true one.
    """
    targets = getattr(forest, "n_outputs_", 1)
    if is_classifier(forest):
        return replace(tree, impurity=class_impurity(means.clip(0, 1), forest.criterion) / targets)
    unit = 1.0
    if forest.criterion == "poisson":
        means = np.maximum(means, np.finfo(float).tiny)
        gaps = kl_div(means, means[tree.parent])
    else:
        unit = power_of_two(np.ptp(means / 2, axis=0).max())
        gaps = np.square(means / unit - means[tree.parent] / unit)
    falls = np.column_stack([tree.over_children(tree.weight * own) for own in gaps.T])
    each = tree.over_subtrees(falls) / tree.weight[:, None]
    by_target = each if targets > 1 else None
    return replace(tree, impurity=each.mean(axis=1), target_impurities=by_target, unit=unit)
