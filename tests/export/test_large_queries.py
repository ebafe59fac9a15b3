"""A query of many splits, which SQLite is to prepare in linear time."""

import contextlib
import sqlite3

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture(scope="module")
def forest_and_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 3)), columns=list("abc"))
    X = X.mask(rng.random(X.shape) < 0.1)
    forest = mw.RandomForestRegressor(5, min_samples_leaf=1, smoothing=0, random_state=0)
    return forest.fit(X[:1000], rng.normal(size=1000)), X[1000:]


def test_sqlite_has_no_list_of_cuts_to_search_and_gives_the_models_answers(forest_and_rows):
    forest, rows = forest_and_rows
    query = mw.to_sql(forest)
    assert query.count("WHEN") > 2_000
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database, index=False)
        found = [answer for (answer,) in database.execute(query)]
        steps = [step[1] for step in database.execute(f"EXPLAIN {query}")]
    assert found == pytest.approx(forest.predict(rows), rel=1e-11, abs=1e-11)
    # The constants that SQLite has listed are loaded by the steps after the end.
    assert len(steps) - steps.index("Halt") < 20


def test_other_databases_get_plain_cuts(forest_and_rows):
    assert "IFNULL" not in mw.to_sql(forest_and_rows[0], dialect="postgres")
