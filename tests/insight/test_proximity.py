import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import melonwood as mw
from melonwood.insight import mapping, proximity, suspects


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small tables go in several pieces, as large ones do."""
    monkeypatch.setattr(proximity, "_BLOCK_LEAVES", 500)
    monkeypatch.setattr(suspects, "_BATCH_PAIRS", 700)


def same_leaf(forest, X):
    leaves = forest.apply(X)
    return leaves[:, None] == leaves[None]


def test_proximity_is_the_share_of_shared_leaves(fitted):
    forest, X, _ = fitted
    assert np.array_equal(mw.proximity(forest, X), same_leaf(forest, X).mean(axis=2))


@pytest.mark.parametrize("k", [1, 5, 1000])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_similar_is_the_top_of_the_matrix(fitted, k, n_jobs):
    forest, X, _ = fitted
    shares, rows, expected = same_leaf(forest, X).mean(axis=2), [7, 119, 0, 7], []
    for row in rows:
        order = np.argsort(-shares[row], kind="stable")
        others = [other for other in order if other != row and shares[row, other]][:k]
        expected += [[row, rank, other, shares[row, other]] for rank, other in enumerate(others, 1)]
    found = mw.similar(forest.set_params(n_jobs=n_jobs), X, rows, k)
    assert list(found) == ["row", "rank", "neighbour", "proximity"]
    assert found.to_numpy().tolist() == expected


def test_rows_may_be_given_in_any_natural_form(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(10, random_state=0).fit(X, y)
    expected = mw.similar(forest, X, [1999])
    for rows in 1999, -1, np.uint16(1999), X.index == 1999, pd.Series([1999]), range(1999, 2000):
        pd.testing.assert_frame_equal(mw.similar(forest, X, rows), expected)
    new = mw.similar(forest, X[:1999], X[1999:])
    pd.testing.assert_frame_equal(new, expected.assign(row=0))
    assert mw.similar(forest, X, []).empty
    with pytest.raises(ValueError, match="no row 2000"):
        mw.similar(forest, X, 2000)
    with pytest.raises(TypeError, match="table of rows"):
        mw.similar(forest, X, X.iloc[0])


def test_a_matrix_past_the_limit_is_refused(flips):
    X, y = flips
    forest = mw.RandomForestClassifier(2).fit(X, y)
    with pytest.raises(ValueError, match=r"limit of 20,000.*similar"):
        mw.proximity(forest, np.zeros((mw.limits.MAX_PROXIMITY_ROWS + 1, 2)))


def test_suspects_equal_a_count_of_each_rows_neighbours(fitted):
    forest, X, y = fitted
    together = same_leaf(forest, X) & ~np.eye(len(X), dtype=bool)[:, :, None]
    unseen = forest.bags_.counts(slice(None)) == 0
    by_class = hasattr(forest, "classes_")
    values = pd.get_dummies(y).astype(float) if by_class else y.to_frame()
    expected = {}
    for row in range(len(X)):
        leaves = [mates for mates in together[row].T[unseen[:, row]] if mates.any()]
        if leaves:
            expected[row] = np.mean([values.to_numpy()[mates].mean(axis=0) for mates in leaves], 0)
    expected = pd.DataFrame(expected, values.columns).T
    found = mw.suspect_labels(forest, X, y)
    if by_class:
        own = (expected * values.loc[expected.index]).sum(axis=1)
        assert set(found.index) == set(own.index[own < expected.max(axis=1) - 1e-9])
        np.testing.assert_allclose(
            found["label_share"], own[found.index], atol=1e-9, equal_nan=False
        )
        suggested = [expected.loc[pair] for pair in found["suggested"].items()]
        np.testing.assert_allclose(found["suggested_share"], suggested, equal_nan=False)
    else:
        np.testing.assert_allclose(
            found["suggested"].sort_index(), expected.squeeze(), equal_nan=False
        )
        assert found["difference"].abs().is_monotonic_decreasing


def test_flipped_labels_are_the_most_suspect():
    X, truth = make_blobs(600, 4, centers=3, random_state=0)
    y, flipped = truth.copy(), np.arange(0, 600, 50)
    y[flipped] = (y[flipped] + 1) % 3
    found = mw.suspect_labels(mw.RandomForestClassifier(random_state=0).fit(X, y), X, y)[:12]
    assert set(found.index) == set(flipped)
    assert (found["suggested"] == truth[found.index]).all()


@pytest.mark.parametrize("landmarks", [200, 600])
def test_the_map_parts_the_classes(monkeypatch, landmarks):
    monkeypatch.setattr(mapping, "_LANDMARK_LEAVES", 0)
    monkeypatch.setattr(mapping, "_LEAST_LANDMARKS", landmarks)
    X, y = make_blobs(600, 6, centers=3, cluster_std=3, random_state=0)
    forest = mw.RandomForestClassifier(30, n_jobs=1, random_state=0).fit(X, y)
    places = mw.proximity_map(forest, X, y)
    assert silhouette_score(places[["x", "y"]], places["label"]) > 0.8
    again = mw.proximity_map(forest.set_params(n_jobs=2), X)
    pd.testing.assert_frame_equal(again, places[["x", "y"]], check_exact=True)


@pytest.mark.parametrize("X", [np.zeros((3, 1)), np.zeros((40, 1)), np.arange(3.0)[:, None]])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_map_of_rows_that_are_all_alike_or_all_alone(X, bootstrap):
    forest = mw.RandomForestRegressor(5, bootstrap=bootstrap, random_state=0)
    places = mw.proximity_map(forest.fit(X, np.arange(len(X))), X)
    assert np.isfinite(places).all(axis=None)
    assert len(places.drop_duplicates()) <= len(np.unique(X))
