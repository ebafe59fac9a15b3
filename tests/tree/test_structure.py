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
    damaged = getattr(model.nodes_, name).copy()
    damaged[0] = wrong
    with pytest.raises(ValueError, match="tree"):
        mw.ID3Classifier.check_state(with_tree(model, **{name: damaged}))


def with_tree(model, **changes):
    changed = mw.ID3Classifier()
    vars(changed).update(vars(model), nodes_=dataclasses.replace(model.nodes_, **changes))
    return changed


def test_a_cycle_is_refused(model):
    with pytest.raises(ValueError, match="ordered nodes"):
        with_tree(model, first_child=np.zeros_like(model.nodes_.first_child))


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_sums_and_depths_match_a_plain_walk(seed):
    tree = mw.ID3Classifier().fit(*random_table(seed, rows=40)).nodes_
    np.testing.assert_allclose(
        tree.over_subtrees(tree.weight * (tree.column < 0)), tree.weight, equal_nan=False
    )
    for node in tree.splits:
        assert set(tree.depth[tree.children(node)]) == {tree.depth[node] + 1}


def test_level_keys_are_checked_kept_by_pruning_and_refused_in_a_single_tree(tmp_path):
    X = [["a"], ["b"], ["c"]] * 10
    (tree,) = mw.RandomForestRegressor(1, random_state=0).fit(X, [0, 1, 5] * 10).as_trees()
    stump = tree.keeping(tree.depth == 0)
    assert len(stump) == 3
    assert stump.level_keys[0].tolist() == tree.level_keys[0].tolist()
    for keys in {0: np.zeros(4)}, {-1: tree.level_keys[0]}, {0: tree.level_keys[0][None]}:
        with pytest.raises(mw.InputError, match="level_keys"):
            dataclasses.replace(tree, level_keys=keys)
    single = mw.DecisionTreeRegressor().fit(X, [0, 1, 5] * 10)
    single.nodes_ = tree
    with pytest.raises(mw.InputError, match="no keys"):
        mw.save(single, tmp_path / "tree.melon")
