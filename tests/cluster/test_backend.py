"""joblib's Dask backend."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream

import melonwood as mw


def workers_that_ran(stream, name):
    return {task["worker"] for task in stream.data if name in str(task["key"])}


@pytest.mark.parametrize("forest", [mw.RandomForestClassifier, mw.RandomForestRegressor])
def test_a_forest_is_the_same_to_the_bit(client, credit, forest):
    X, y = credit[0], credit[1] == "bad"
    local = forest(70, random_state=0).fit(X, y, groups=np.arange(len(X)) // 3)
    with joblib.parallel_config(backend="dask"), get_task_stream() as stream:
        spread = forest(70, random_state=0).fit(X, y, groups=np.arange(len(X)) // 3)
    assert len(workers_that_ran(stream, "grow_trees")) == 2
    assert spread.trees_.nodes.tobytes() == local.trees_.nodes.tobytes()
    assert np.array_equal(spread.trees_.level_keys, local.trees_.level_keys)
    assert np.array_equal(spread.feature_importances_, local.feature_importances_)
    assert spread.oob_score_ == local.oob_score_


def test_a_comparison_is_the_same_to_the_bit(client, credit):
    models = {"forest": mw.RandomForestClassifier(10), "cart": mw.DecisionTreeClassifier()}
    local = mw.compare(models, *credit, cv=5)
    with joblib.parallel_config(backend="dask"), get_task_stream() as stream:
        spread = mw.compare(models, *credit, cv=5)
    assert len(workers_that_ran(stream, "attempt")) == 2
    assert not workers_that_ran(stream, "grow_trees")  # A fold keeps its trees to itself.
    pd.testing.assert_frame_equal(spread.predictions, local.predictions, check_exact=True)
    assert (spread.verdict, spread.notes) == (local.verdict, local.notes)


def test_dask_is_imported_only_when_used_and_its_absence_is_explained():
    script = """
import sys, melonwood as mw
mw.evaluate(mw.RandomForestClassifier(2), [[i % 7] for i in range(40)], [0, 1] * 20, cv=2)
assert not {"dask", "distributed"} & set(sys.modules)
sys.modules["distributed"] = None
from melonwood.cli import main
main(["fit", "loans", "--target", "y", "-o", "m.melon", "--scheduler", "local"])
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 2
    assert 'pip install "melonwood[dask]"' in ended.stderr
