"""SQL must give the model's answers in a real database, however that stores and compares cells."""

import contextlib
import datetime
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp
from tree_support import random_table

import melonwood as mw
from melonwood.cli import main

ENGINES = [("sqlite", None), ("sqlite", "sqlite"), ("duckdb", None), ("duckdb", "duckdb")]
AWKWARD = ["a", "A", "a ", "aa", "é", "e", "", "it's", "\\", "\\' OR 1 --", "中文", "Été", "*/"]


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1}) as database:
        yield database


@pytest.fixture(params=ENGINES, ids=str)
def ask(request, duck):
    """What a database says for a model, given the cells of one column `x` and its SQL type."""
    engine, dialect = request.param

    def answers(model, cells, sql_type):
        with contextlib.closing(sqlite3.connect(":memory:")) as lite:
            database = lite if engine == "sqlite" else duck
            database.execute("DROP TABLE IF EXISTS t")
            database.execute(f"CREATE TABLE t (x {sql_type})")
            database.executemany("INSERT INTO t VALUES (?)", [(cell,) for cell in cells])
            rows = database.execute(f"SELECT {model.to_sql(dialect=dialect)} FROM t").fetchall()
        return [value for (value,) in rows]

    return answers


def table(cells):
    return pd.DataFrame({"x": cells})


def cart(cells, y):
    return mw.DecisionTreeClassifier().fit(table(cells), y)


@pytest.mark.parametrize("sql_type", ["TEXT", "TEXT COLLATE NOCASE"])
def test_levels_that_a_collation_joins_stay_apart(ask, sql_type):
    y = [f"is {level}" for level in AWKWARD]
    assert ask(cart(AWKWARD * 4, y * 4), AWKWARD, sql_type) == y


def test_case_and_padding_are_forgiven_as_by_the_model(ask):
    model = cart(["Rent", "Own", "Own", "Other"], [1, 0, 0, 2])
    cells = [" rent", "OTHER ", "Own", "new", None]
    assert ask(model, cells, "TEXT") == model.predict(table(cells)).tolist() == [1, 2, 0, 1, 1]


@pytest.mark.parametrize("missing", [0, 1, 2, 3])
def test_nan_is_missing_and_infinity_is_not(ask, missing):
    model = cart([0, 1, 2, np.nan], [0, 1, 2, missing])
    cells = [0.0, 1.0, 2.0, np.nan, None, np.inf, -np.inf]
    assert ask(model, cells, "DOUBLE") == model.predict(table(cells)).tolist()


@pytest.mark.parametrize("dialect", [None, "duckdb"])
@pytest.mark.parametrize("y", [[0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 2]])
def test_duckdbs_floats_and_their_nan(duck, dialect, y):
    model = cart([23.61, 23.63, np.nan], y)
    cells = "SELECT unnest([23.61, 23.62, 23.63, 'NaN'::FLOAT]::FLOAT[]) AS x"
    found = duck.sql(f"SELECT {model.to_sql(dialect=dialect)} FROM ({cells})").fetchall()
    expected = model.predict(table(np.float32([23.61, 23.62, 23.63, np.nan])))
    assert [value for (value,) in found] == expected.tolist()


def test_an_ordered_category_is_cut_in_its_order(ask):
    grades = ["low", "mid", "high", "top"]
    model = cart(pd.Categorical([*grades, "top"], grades, ordered=True), [0, 1, 1, 2, 2])
    premises = {rule.premise for rule in model.to_rules()}
    assert premises == {"x = low", "low < x <= high", "x = top"}
    cells = [*grades, "new", None]
    assert ask(model, cells, "TEXT") == model.predict(table(cells)).tolist()


def test_times_of_day(ask):
    times = [datetime.time(9), datetime.time(14, 5), datetime.time(18)]
    model = mw.C45Classifier(min_cases=1, prune=False).fit(table(times * 9), [0, 0, 1] * 9)
    assert [rule.premise for rule in model.to_rules()] == ["x <= 14:05:00", "x > 14:05:00"]
    assert ask(model, ["09:00", "14:05:00", "14:05:01"], "TIME") == [0, 0, 1]


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_numbers_that_sqlite_holds_as_text(dialect):
    X = table(["9.5", "10.5", "100.5"])
    sql = cart(X["x"], [0, 1, 2]).to_sql(dialect=dialect)
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        assert database.execute(f"SELECT {sql} FROM t").fetchall() == [(0,), (1,), (2,)]


@pytest.mark.parametrize(
    ("cells", "bare"),
    [
        (["9.5%", "13.1%", "100%"], [0.095, 0.131, 1.0]),
        (["$950.50", "$1,200.25", "$11,000"], [950.5, 1200.25, 11000.0]),
        (["950,50 €", "1.200,25 €", "11.000 €"], [950.5, 1200.25, 11000.0]),
    ],
)
def test_numbers_with_a_unit_are_stored_with_it_or_bare(ask, cells, bare):
    model = mw.C45Classifier().fit(table(cells * 4), [0, 1, 2] * 4)
    assert ask(model, cells, "TEXT") == ask(model, bare, "DOUBLE") == [0, 1, 2]


def test_a_header_is_named_as_the_file_spells_it(tmp_path):
    path = tmp_path / "loans.csv"
    path.write_text("Income ,y\n10,0\n30,1\n")
    rows = mw.read_table(path)
    model = mw.DecisionTreeClassifier().fit(rows[["Income"]], rows["y"])
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv(path).to_sql("t", database)
        assert database.execute(f"SELECT {model.to_sql()} FROM t").fetchall() == [(0,), (1,)]
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(f"SELECT {model.to_sql(dialect='sqlite')} FROM (SELECT 1)")


@pytest.mark.parametrize("dialect", ["sqlite", "postgres", "duckdb", "mysql", "tsql"])
def test_each_dialect_reads_back_its_names_and_texts(dialect):
    name = 'a"`]\\b'
    model = mw.ID3Classifier().fit(pd.DataFrame({name: AWKWARD * 4}), AWKWARD * 4)
    parsed = sqlglot.parse_one(model.to_sql(dialect=dialect), dialect)
    assert name in {column.name for column in parsed.find_all(exp.Column)}
    results = [case.args["true"] for case in parsed.args["ifs"]] + [parsed.args["default"]]
    assert sorted(result.name for result in results) == sorted(AWKWARD)
    assert all(isinstance(result, exp.National) == (dialect == "tsql") for result in results)


@pytest.mark.parametrize("kind", [mw.ID3Classifier, mw.DecisionTreeClassifier])
def test_equal_branches_are_merged(kind):
    X = table(np.repeat([1, 2, 3], 10))
    model = kind().fit(X, [0] * 10 + [0] * 7 + [1] * 3 + [1] * 10)
    for_missing = 2 * model.nodes_.mixes  # Each split's mix has a probability of its own.
    assert model.to_sql(probability_of=1).count("WHEN") == 2 + for_missing
    assert model.get_n_leaves() == 3
    assert model.to_sql().count("WHEN") == 1
    rules = [(rule.premise, rule.support, rule.confidence) for rule in model.to_rules()]
    assert rules == [("x <= 2.5", 20, 0.85), ("x > 2.5", 10, 1)]


def test_levels_with_one_result_share_a_branch():
    model = mw.ID3Classifier().fit(table(list("aabcde")), [0, 0, 1, 0, 1, 0])
    assert model.to_sql().endswith("""(TRIM("x")) IN ('b', 'd') THEN 1\n  ELSE 0\nEND""")


@pytest.mark.parametrize("seed", range(3))
def test_duckdb_agrees_on_untidy_tables(duck, seed):
    X, y = random_table(seed, rows=60)
    model = mw.DecisionTreeRegressor(max_depth=5).fit(X, y.cat.codes / 7)
    found = duck.from_df(X).select(model.to_sql()).fetchall()
    assert [value for (value,) in found] == model.predict(X).tolist()


def test_the_command_takes_a_dialect(tmp_path, capsys):
    model = cart(["a", "b"], [0, 1])
    mw.save(model, tmp_path / "tree.melon")
    with pytest.raises(SystemExit, match="0"):
        main(["explain", str(tmp_path / "tree.melon"), "--dialect", "mysql"])
    assert capsys.readouterr().out == model.to_sql(dialect="mysql") + "\n"
