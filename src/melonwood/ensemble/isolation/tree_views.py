"""The packed trees of an isolation forest as single trees, for `estimators_`."""

from dataclasses import replace
from typing import Any

import numpy as np

from melonwood.ensemble.common.bags import narrowed
from melonwood.tree.cart import Cart, DecisionTreeRegressor
from melonwood.tree.structure import LEAF


def isolation_template(forest: Any) -> Cart:
    """An unfitted tree of the depth that the forest's trees have."""
    return DecisionTreeRegressor(max_depth=max(1, forest.trees_.depth), max_features=1)


def isolation_member(forest: Any, number: int) -> Cart:
    """A tree that predicts the length of a row's path, from the columns that it was given."""
    tree, member = forest.trees_.tree(number, forest.max_samples_), isolation_template(forest)
    columns = forest._columns_of(number)
    places = np.searchsorted(forest.schema_.features_of(columns), tree.column)
    column = np.where(tree.column == LEAF, LEAF, places).astype(np.int32)
    member.nodes_ = replace(tree, column=column, rows=tree.weight.astype(np.int32))
    member.schema_, member.pruning_ = narrowed(forest.schema_, columns), None
    return member
