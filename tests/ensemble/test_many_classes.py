"""The passes that take a forest's classes one at a time, against twins that hold them all."""

import tracemalloc

import numpy as np
import pytest

import melonwood as mw
from melonwood._model.links import Softmax
from melonwood.ensemble.forest import smoothing
from melonwood.ensemble.trees.grown import Grown

CLASSES = [2, 5, 30]


def table(classes, rows=240):
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    return 2 * random.normal(size=(classes, 4))[y] + random.normal(size=(rows, 4)), y


def forest(X, y, **given):
    return mw.RandomForestClassifier(4, random_state=0, calibration=None, **given).fit(X, y)


def shrunk(tree, strength, root):
    values = np.tile(root, (len(tree), 1))
    for node in tree.splits:
        trust = tree.weight[node] / (tree.weight[node] + strength)
        for child in tree.children(node):
            values[child] = values[node] + trust * (tree.value[child] - tree.value[node])
    return values


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("growth", [{}, {"max_depth": 2}, {"min_samples_split": 1000}])
def test_leaves_are_drawn_toward_their_ancestors(classes, growth):
    X, y = table(classes)
    plain, soft = (forest(X, y, smoothing=strength, **growth) for strength in (0, 7))
    hard = forest(X, y, smoothing=7, voting="hard", **growth)
    for tree, smoothed, voting in zip(plain.trees_, soft.trees_, hard.trees_, strict=True):
        root, leaves = tree.value[0], tree.column < 0
        values = shrunk(tree, 7, root - 7 / (7 + len(y)) * (root - 1 / classes))[leaves]
        if classes > 2:
            voted = (values * voting.value[leaves]).sum(axis=1)
            assert voted == pytest.approx(values.max(axis=1), abs=1e-6)
            values *= (tree.value[leaves] > 0) | (values > (1e-4 if classes <= 8 else 1 / 16))
        assert smoothed.value[leaves] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("classes", CLASSES)
def test_every_strength_is_tried_on_the_rows_out_of_bag(classes):
    X, y = table(classes)
    model = forest(X, y, smoothing=0)
    leaves = np.where(model.bags_.counts(slice(None)), -1, model.apply(X).T).astype(np.int32)
    sums, squares = smoothing._try(Grown(model.trees_, np.zeros(4)), leaves.copy(), 0.0, 1.0)
    for lane, strength in enumerate(smoothing.STRENGTHS):
        pairs = zip(model.trees_, leaves, strict=True)
        each = np.array([shrunk(t, strength, t.value[0])[at] * np.c_[at >= 0] for t, at in pairs])
        assert np.allclose(sums[:, lane::16], each.sum(axis=0).T, atol=1e-6)
        assert np.allclose(squares[lane::16], (each**2).sum(axis=(0, 2)), atol=1e-6)


@pytest.mark.parametrize("classes", [5, 30])
def test_importances_are_the_gains_out_of_bag(classes):
    X, y = table(classes)
    model, gains = forest(X, y, smoothing=3), np.zeros(4)
    trees = zip(model.trees_, model.apply(X).T, model.bags_.counts(slice(None)), strict=True)
    for tree, leaves, drawn in trees:
        counts = tree.paths_to(leaves[drawn == 0]).T @ np.eye(classes)[y[drawn == 0]]
        for node in tree.splits:
            left, right = tree.children(node)
            if counts[left].any() and counts[right].any():
                step = counts[left] / counts[left].sum() - counts[right] / counts[right].sum()
                balance = tree.weight[left] * tree.weight[right] / tree.weight[node]
                gains[tree.column[node]] += balance * step @ (tree.value[left] - tree.value[right])
    assert model.beats_chance_
    assert model.feature_importances_ == pytest.approx(gains / gains.sum(), abs=1e-5)


def test_smoothing_holds_nothing_of_nodes_by_classes():
    X, y = table(600, rows=3000)
    forest(X[:1500], y[:1500] % 30, smoothing=3)  # Compiling allocates too.
    tracemalloc.start()
    model = forest(X, y, smoothing=3, oob_score=False, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * len(model.trees_.nodes) / 4


def test_a_link_gives_the_same_in_place():
    scores = np.random.default_rng(0).normal(size=(1001, 300))
    expected = Softmax().apply(scores)
    assert Softmax().apply_in_place(scores) is scores
    assert np.array_equal(scores, expected)
