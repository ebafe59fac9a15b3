"""Forests on Dask tables."""

import contextlib
import os
import signal
import sys

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import WorkerPlugin, get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st

import melonwood as mw
from melonwood.cluster import read_folder
from melonwood.cluster.budget import Budget
from melonwood.cluster.frames import partitions
from melonwood.cluster.growing import grow
from melonwood.cluster.partition import Partition
from melonwood.cluster.sampling import SampleSeries
from melonwood.cluster.survey import Survey

COLUMNS = ["a", "b", "noise", "city"]


def fit(table, partitions=6, trees=30, **settings):
    lazy = dd.from_pandas(table, npartitions=partitions)
    return mw.RandomForestClassifier(trees, random_state=0, **settings).fit(
        lazy[COLUMNS], lazy["y"]
    )


@pytest.mark.parametrize(
    "forest",
    [
        mw.RandomForestClassifier(12, random_state=0),
        mw.RandomForestClassifier(12, class_weight="balanced", max_samples=0.5, random_state=0),
        mw.RandomForestClassifier(12, bootstrap=False, voting="hard", random_state=0),
        mw.RandomForestRegressor(12, random_state=0),
    ],
)
def test_a_table_that_fits_in_one_sample_gives_the_local_forest(credit, forest):
    X, y = credit[0], credit[1] == "bad"
    expected = forest.fit(X, y).trees_.nodes.tobytes(), forest.schema_, forest.smoothing_
    score = getattr(forest, "oob_score_", None)
    forest.fit(dd.from_pandas(X, npartitions=20), dd.from_pandas(y, npartitions=20))
    assert (forest.trees_.nodes.tobytes(), forest.schema_, forest.smoothing_) == expected
    assert getattr(forest, "oob_score_", None) == score


def test_sorted_files_give_an_ordinary_model_with_an_honest_score(
    client, small_samples, make_table, tmp_path
):
    table, test = make_table(30_000), make_table(20_000, seed=1)
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path / "files")
    lazy = read_folder(tmp_path / "files")
    with get_task_stream() as stream:
        forest = mw.RandomForestClassifier(30, random_state=0).fit(lazy[COLUMNS], lazy["y"])
    assert len({task["worker"] for task in stream.data if "_grow" in str(task["key"])}) == 2
    mw.save(forest, tmp_path / "m.melon")
    loaded = mw.load(tmp_path / "m.melon")
    assert loaded.score(test, test["y"]) > 0.785  # No model can do better than 0.8.
    assert loaded.oob_score_ == pytest.approx(loaded.score(test, test["y"]), abs=0.02)
    assert loaded.smoothing_ > 0
    assert loaded.target_name_ == "y"
    for tree in loaded.as_trees().trees:
        assert tree.weight[0] == pytest.approx(tree.weight[tree.column < 0].sum())
        assert tree.weight[0] > 1_000
    assert loaded.feature_importances_[2] < 0.03 < loaded.impurity_importances_[2]
    with pytest.raises(AttributeError, match="no results for each row"):
        loaded.oob_decision_function_  # noqa: B018

    shares, labels = loaded.predict_proba(lazy), loaded.predict(lazy)
    assert (shares.npartitions, list(shares.columns)) == (8, ["no", "yes"])
    assert np.array_equal(shares.compute(), loaded.predict_proba(table))
    assert np.array_equal(labels.compute(), loaded.predict(table))


def test_the_forest_does_not_depend_on_the_batches_or_the_cluster(
    small_samples, make_table, monkeypatch, request
):
    table = make_table(9_000)
    alone = fit(table, trees=10)
    request.getfixturevalue("client")
    monkeypatch.setattr(Budget, "samples_at_once", lambda *_: 2)
    assert fit(table, trees=10).trees_.nodes.tobytes() == alone.trees_.nodes.tobytes()


class DiesOnce(WorkerPlugin):
    """The first worker to finish growing some trees is killed, with all that it holds."""

    def __init__(self, mark):
        self.mark = mark

    def transition(self, key, start, finish, **_):
        if finish == "memory" and "_grow" in str(key):
            with contextlib.suppress(FileExistsError):
                self.mark.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("lazy", [True, False])
def test_a_fit_survives_a_killed_worker(client, small_samples, make_table, tmp_path, lazy):
    table = make_table(9_000)

    def trees():
        if lazy:
            return fit(table).trees_.nodes.tobytes()
        with joblib.parallel_config(backend="dask"):
            forest = mw.RandomForestClassifier(70, random_state=0)
            return forest.fit(table[COLUMNS], table["y"]).trees_.nodes.tobytes()

    expected, before = trees(), set(client.run(os.getpid).values())
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    client.register_plugin(DiesOnce(tmp_path / "died"), name="dies")
    assert trees() == expected
    client.wait_for_workers(2)
    client.unregister_worker_plugin("dies")
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_rare_classes_reach_every_tree_and_keep_their_odds(small_samples, make_table):
    table = make_table(40_000)
    table.loc[39_995:, ["b", "y"]] = 9.0, "rare"  # Most uniform samples would hold none of it.
    table.loc[:199, "y"] = "random"
    forest = fit(table, smoothing=0)
    shares = pd.DataFrame(forest.predict_proba(table), columns=forest.classes_)
    assert shares["rare"][39_995:].mean() > 0.55  # Each row is in 63% of the bags.
    assert shares["random"][200:].mean() == pytest.approx(0.005, abs=0.002)
    lazy, balanced = dd.from_pandas(table, 6), mw.RandomForestClassifier(3, class_weight="balanced")
    outcome = grow(balanced, partitions(lazy[COLUMNS], lazy["y"], None, None))
    assert outcome.sample_rows > 2_100  # 125 rows of "random", where its share is 10.


def test_the_score_does_not_count_rows_whose_group_was_seen(small_samples):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"a": random.random(600), "y": random.integers(2, size=600)})
    lazy = dd.from_pandas(people.reset_index().sample(9_000, replace=True, ignore_index=True), 5)
    forest = mw.RandomForestClassifier(30, random_state=0)
    assert forest.fit(lazy[["a"]], lazy["y"]).oob_score_ > 0.9
    assert forest.fit(lazy[["a"]], lazy["y"], groups=lazy["index"]).oob_score_ < 0.58


def test_weights_count_and_a_partition_may_have_none(small_samples):
    table = pd.DataFrame({"x": 0.0, "y": np.repeat([9.0, 0.0, 1.0], 3_000)})
    lazy = dd.from_pandas(table.assign(w=np.repeat([0, 1, 3], 3_000)), npartitions=6)
    forest = mw.RandomForestRegressor(20, random_state=0).fit(lazy[["x"]], lazy["y"], lazy["w"])
    assert forest.predict(lazy).compute().to_numpy() == pytest.approx(0.75, abs=0.02)


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.integers(0, 3), max_size=30), min_size=1, max_size=5).filter(any),
    st.integers(1, 60),
)
def test_samples_hold_their_quota_of_distinct_rows(labels, size):
    parts = [
        Partition.of(pd.DataFrame({"x": y}, dtype=float), pd.Series(y, dtype=int)) for y in labels
    ]
    survey = Survey.of([delayed(part, traverse=False) for part in parts], True, None)
    sampler = SampleSeries.of(survey, size, seed=0, least=2)
    for sample in zip(*(sampler.choose(p, i, range(3)) for i, p in enumerate(parts)), strict=True):
        assert all(len(set(rows)) == len(rows) for rows in sample)
        drawn = [y[row] for y, rows in zip(labels, sample, strict=True) for row in rows]
        assert np.unique(drawn, return_counts=True)[1].tolist() == sampler.quotas.tolist()


def test_files_written_one_by_one_get_one_schema(tmp_path):
    first = {"n": [1, 2], "text": [None, None], "flag": [True, False], "y": ["a", "a"]}
    second = {"n": [0.5, None], "text": ["z", "k"], "flag": [None, True], "y": ["b", "c"]}
    for name, cells in enumerate([first, second]):
        pd.DataFrame(cells).astype({"y": "category"}).to_parquet(tmp_path / f"{name}.parquet")
    lazy = read_folder(tmp_path)
    forest = mw.RandomForestClassifier(3).fit(lazy.drop(columns="y"), lazy["y"])
    assert forest.classes_.tolist() == ["a", "b", "c"]
    assert [(c.kind, c.levels, c.missing) for c in forest.schema_.columns] == [
        ("number", (), "some"),
        ("category", ("k", "z"), "some"),
        ("boolean", (), "some"),
    ]


def test_dask_arrays_work_too():
    X = np.random.default_rng(0).normal(size=(600, 3))
    lazy = da.from_array(X, chunks=(200, 3))
    forest = mw.RandomForestClassifier(5).fit(lazy, lazy[:, 0] > 0)
    assert np.array_equal(forest.predict(lazy).compute(), forest.predict(X))
    assert forest.score(X, X[:, 0] > 0) > 0.95


def test_what_cannot_be_done_right_is_refused(make_table, monkeypatch):
    table = make_table(600)
    lazy, forest = dd.from_pandas(table, npartitions=3), mw.RandomForestClassifier(3)
    with pytest.raises(TypeError, match="y must be a Dask Series"):
        forest.fit(lazy[COLUMNS], table["y"])
    with pytest.raises(ValueError, match="hold different rows"):
        forest.fit(lazy[COLUMNS], lazy["y"][lazy["a"] > 0])
    with pytest.raises(ValueError, match="y has a missing value at index 450"):
        forest.fit(lazy[COLUMNS], dd.from_pandas(table["y"].mask(table.index == 450), 3))
    with pytest.raises(ValueError, match="another order"):
        forest.fit(
            *(lambda t: (t[COLUMNS], t["y"]))(
                lazy.map_partitions(pd.DataFrame.sample, 99, meta=table)
            )
        )
    mixed = dd.from_map(lambda a: table.assign(a=a), [1, "x"], meta=table, enforce_metadata=False)
    with pytest.raises(ValueError, match="'a' is of kind number in one partition and category"):
        forest.fit(mixed[COLUMNS], mixed["y"])
    with pytest.raises(ValueError, match="no column 'city'"):
        forest.fit(table[COLUMNS], table["y"]).predict(lazy[["a", "b", "noise"]])
    for other in mw.C45Classifier().fit, lambda X, y: mw.evaluate(forest, X, y):
        with pytest.raises(TypeError, match="lazy table"):
            other(lazy[COLUMNS], lazy["y"])

    monkeypatch.setattr(Budget, "find", lambda: Budget(2, per_thread=100_000))
    with pytest.warns(UserWarning, match="limits each tree to a sample of 172 rows"):
        fit(table, trees=3)
    with pytest.raises(ValueError, match="room for about 172"):
        fit(table, max_samples=500)
