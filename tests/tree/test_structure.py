import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_support import random_table

import melonwood as mw

INDICES = ["column", "missing_branch", "first_child", "child_count", "level_start", "level_branch"]


@pytest.fixture(scope="module")
def model():
    return mw.ID3Classifier(max_depth=3).fit(*mw.datasets.load_watermelon("3.0", return_X_y=True))


@pytest.mark.parametrize("name", INDICES)
@pytest.mark.parametrize("wrong", [-2, 10**6])
def test_an_index_out_of_range_is_refused(model, name, wrong):
    damaged = getattr(model.tree_, name).copy()
    damaged[0] = wrong
    with pytest.raises(ValueError, match="tree"):
        mw.ID3Classifier._check_loaded(with_tree(model, **{name: damaged}))


def with_tree(model, **changes):
    changed = mw.ID3Classifier()
    vars(changed).update(vars(model), tree_=dataclasses.replace(model.tree_, **changes))
    return changed


def test_a_cycle_is_refused(model):
    with pytest.raises(ValueError, match="ordered nodes"):
        with_tree(model, first_child=np.zeros_like(model.tree_.first_child))


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_sums_and_depths_match_a_plain_walk(seed):
    tree = mw.ID3Classifier().fit(*random_table(seed, rows=40)).tree_
    np.testing.assert_allclose(tree.over_subtrees(tree.weight * (tree.column < 0)), tree.weight)
    for node in tree.splits:
        assert set(tree.depth[tree.children(node)]) == {tree.depth[node] + 1}
