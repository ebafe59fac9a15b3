"""Rules and SQL that test the parts of dates."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import melonwood as mw

TIMES = pd.date_range("2019", periods=3_000, freq="11h")


def tree_of(times):
    effects = [
        times.day_of_week > 4,
        times.hour < 7,
        times.is_month_end | (times.day < 3),
        (times.month == 12) & (times.day > 19),
        times.month.isin([6, 7]),
    ]
    y = np.dot([1, 2, 4, 8, 16], effects)
    tree = mw.DecisionTreeRegressor().fit(pd.DataFrame({"at": times}), y)
    assert len(tree.schema_.columns[0].parts) == 5
    return tree


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (TIMES.day_of_week > 4, "Saturday or Sunday"),
        (TIMES.day_of_week < 5, "Monday to Friday"),
        (TIMES.hour >= 18, "at 18:00 to 23:59"),
        (TIMES.is_month_end, "the last day of the month"),
        (TIMES.month.isin([6, 7, 8]), "in June to August"),
        ((TIMES.month == 12) & (TIMES.day > 19), "20 December to 31 December"),
    ],
)
def test_rules_speak_of_the_calendar(chosen, words):
    X = pd.DataFrame({"day": TIMES})
    tree = mw.DecisionTreeClassifier().fit(X, chosen)
    rules = tree.to_rules()
    assert (rules.predict(X) == chosen).all()
    (premise,) = (rule.premise for rule in rules if rule.prediction)
    assert f"day is {words}" in premise
    assert "day is " in tree.to_text()
    assert "day is " in tree.to_svg()


@pytest.mark.parametrize("zone", [None, "America/New_York", "+05:30"])
def test_databases_give_the_models_answers(zone):
    tree = tree_of(TIMES.tz_localize("UTC").tz_convert(zone) if zone else TIMES)
    later = pd.date_range("2022", periods=1_000, freq="29h").insert(0, pd.NaT)
    rows = pd.DataFrame({"at": later})
    expected = tree.predict(pd.DataFrame({"at": later.tz_localize("UTC")}) if zone else rows)
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        rows.to_sql("t", lite)
        duck.register("t", rows)
        runs = [(lite, "sqlite"), (duck, "duckdb"), (duck, "postgres")]
        for database, dialect in runs + [(lite, None), (duck, None)] * (zone is None):
            found = database.execute(f"SELECT {tree.to_sql(dialect=dialect)} FROM t").fetchall()
            assert np.abs(np.ravel(found) - expected).max() < 1e-9, dialect
    if zone:
        with pytest.raises(ValueError, match="Name the dialect"):
            tree.to_sql()


@pytest.mark.parametrize("dialect", ["mysql", "tsql"])
def test_other_dialects_parse(dialect):
    sql = tree_of(TIMES.tz_localize("+02:00")).to_sql(dialect=dialect)
    assert sqlglot.parse_one(f"SELECT {sql} FROM t", dialect).find(sqlglot.exp.Case)
