"""`--scheduler`."""

import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.conftest import run  # noqa: F401

import melonwood as mw

# ruff: noqa: F811


@pytest.fixture
def on_cluster(run, cluster):
    return lambda *args: run(*args, "--scheduler", cluster.scheduler_address)


def test_a_file_gives_the_same_results_as_without_a_cluster(run, on_cluster):
    common = ["credit.csv", "--target", "Status"]
    compare = ["compare", *common, "--models", "c45,forest:n_estimators=9", "--cv", "3"]
    local, spread = run(*compare), on_cluster(*compare)
    assert (spread.code, spread.out) == (0, local.out)
    assert "cluster of 2 workers" in spread.err
    assert (
        on_cluster("fit", *common, "-o", "a.melon").out == run("fit", *common, "-o", "b.melon").out
    )
    assert Path("a.melon").read_bytes() == Path("b.melon").read_bytes()


def test_a_folder_with_a_subfolder_for_each_label(
    run, on_cluster, small_samples, make_table, monkeypatch
):
    table = make_table(12_000).reset_index(names="row")
    table.to_parquet("files", partition_cols=["y"], row_group_size=1_000)
    monkeypatch.setattr("melonwood.cluster.folder._PARTITION_CELLS", 10_000)
    fit = ["fit", "files", "--target", "Y", "--model", "forest:n_estimators=24", "-o", "m.melon"]
    ended = on_cluster(*fit, "--cost", "fn=3,fp=1", "--json")
    assert ended.code == 0, ended.err
    assert "Learnt from 12,000 rows: each tree from one of 6 samples" in ended.err
    assert "'row' is left out" in ended.err
    model, test = mw.load("m.melon"), make_table(10_000, seed=1)
    assert (model.threshold_, model.schema_.names) == (0.25, ["a", "b", "noise", "city"])
    cost = mw.metrics.Confusion(test["y"], model.predict(test), "yes").cost(model.costs_)
    assert json.loads(ended.out)["summary"][0]["mean"] == pytest.approx(cost, abs=0.04)

    monkeypatch.setattr("melonwood.workflows.prediction._RESULTS_IN_A_BLOCK", 3_000)
    predict = ["predict", "m.melon", "files", "--keep", "row"]
    ended = on_cluster(*predict)
    assert (ended.code, ended.out) == (0, run(*predict).out)
    assert ended.out.count("\n") == 12_001
    assert "These rows were learnt" in ended.err

    for refused in ["--model", "c45"], ["--kind", "a=text"]:
        assert "Without --scheduler" in on_cluster(*fit, *refused).err


def test_copies_and_unlabelled_rows_in_a_folder_do_not_flatter(on_cluster):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(1_000), "y": random.integers(2, size=1_000)})
    Path("files").mkdir()
    table.to_parquet("files/a.parquet")
    table.assign(y=table["y"].mask(table.index < 7)).to_parquet("files/b.parquet")
    ended = on_cluster("fit", "files", "--target", "y", "-o", "m", "--metric", "accuracy", "--json")
    assert "Left out 7 of 2,000 rows" in ended.err
    assert max(model["mean"] for model in json.loads(ended.out)["summary"]) < 0.56
    assert mw.load("m").classes_.dtype == np.int64


def test_an_address_where_nothing_listens(run, monkeypatch):
    monkeypatch.setattr("melonwood.cli.scheduler._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        ended = run("compare", "credit.csv", "--target", "Status", "--scheduler", address)
    assert ended.code == 2
    assert ended.err.endswith(f"Error: No Dask scheduler answers at {address}.\n")
