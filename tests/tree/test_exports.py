import contextlib
import json
import sqlite3
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from tree_support import random_table

import melonwood as mw

TREES = [
    mw.ID3Classifier(),
    mw.C45Classifier(prune=False),
    mw.DecisionTreeClassifier(),
    mw.DecisionTreeRegressor(),
]
each_tree = pytest.mark.parametrize("model", TREES, ids=lambda model: type(model).__name__)


def in_sqlite(expression, X):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t")]


def assert_exports_agree(model, X):
    """SQL mixes branches where the model does. Rules give such a row one answer."""
    from_sql, from_rules = in_sqlite(model.to_sql(), X), model.to_rules().predict(X).tolist()
    assert from_sql == pytest.approx(model.predict(X).tolist(), rel=1e-14)
    unmixed = model.nodes_.child_count[model._assign_leaves(model.schema_.encode(X)).stops] == 0
    assert np.array(from_rules)[unmixed].tolist() == model.predict(X)[unmixed].tolist()


def at_thresholds(model, X, rng):
    """Rows shuffled column by column, with numbers on and just beside the thresholds."""
    probe = X.apply(lambda cells: cells.sample(400, replace=True, random_state=rng).array)
    for position, name in enumerate(X):
        cuts = model.nodes_.threshold[model.nodes_.column == position]
        if X[name].dtype == float and len(cuts):
            beside = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
            probe[name] = rng.choice(np.concatenate([*beside, [np.nan]]), len(probe))
        elif X[name].dtype != float:
            probe[name] = rng.choice([*X[name].cat.categories, "new", None], len(probe))
    return probe


@each_tree
@settings(max_examples=10)
@given(seed=st.integers(0, 10_000))
def test_sql_and_rules_predict_as_the_model_does(model, seed):
    X, y = random_table(seed, rows=80)
    model = clone(model).fit(X, y.cat.codes)
    probe = at_thresholds(model, X, np.random.default_rng(seed))
    assert_exports_agree(model, probe)
    matrix = model.schema_.encode(probe)
    met = sum(
        np.all([np.ones(len(probe)), *(c.holds(matrix[:, c.position]) for c in r.conditions)], 0)
        for r in model.to_rules()
    )
    assert (met == 1).all()
    assert len(model.to_rules(merge=False)) == model.get_n_leaves()


@each_tree
@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        pd.to_datetime(["2026-01-01", "2026-01-02", "2026-01-02 00:00:01"], format="ISO8601"),
        [-np.inf, 0, np.inf],
        [1, np.nan],
        ["a", None],
        ["it's", 'a"; drop', "", "--"],
        pd.Categorical([1, 2, 30]),
    ],
    ids=str,
)
def test_every_kind_of_column_is_exported(model, values):
    X = pd.DataFrame({'a"; drop': pd.Series(values).repeat(9)})
    model = clone(model).fit(X, np.repeat(np.arange(len(values)), 9))
    assert_exports_agree(model, X)
    assert len(model.to_text().splitlines()) >= model.get_n_leaves()


def test_gaps_as_the_only_signal_are_worded_so():
    model = mw.DecisionTreeClassifier().fit([[1], [2], [np.nan]], ["no", "no", "yes"])
    assert [rule.premise for rule in model.to_rules()] == ["x0 is not missing", "x0 is missing"]


def test_a_category_whose_gaps_are_set_apart_is_called_missing_once():
    X = pd.DataFrame({"plan": ["a", "b", None]})
    model = mw.DecisionTreeClassifier().fit(X, ["no", "no", "yes"])
    assert [rule.premise for rule in model.to_rules()] == ["plan in {a, b}", "plan is missing"]
    assert model.to_text().splitlines()[1] == "plan is missing: yes (1 row, 100%)"


@pytest.mark.parametrize("class_weight", [None, "balanced", {"bad": 5}])
def test_rules_say_when_their_figures_are_weighted_by_class(credit, class_weight):
    model = mw.DecisionTreeClassifier(max_depth=1, class_weight=class_weight).fit(*credit)
    assert ("weighted by class_weight" in str(model.to_rules())) == (class_weight is not None)


def test_a_deep_chain_runs_in_sqlite():
    X = pd.DataFrame({"x": np.arange(2000)})
    model = mw.ID3Classifier().fit(X, X["x"] % 2)
    assert in_sqlite(model.to_sql(), X) == (X["x"] % 2).tolist()


def test_sql_gives_a_probability(credit):
    model = mw.DecisionTreeClassifier(max_depth=4).fit(*credit)
    found = in_sqlite(model.to_sql(probability_of="bad"), credit[0])
    np.testing.assert_allclose(found, model.predict_proba(credit[0])[:, 0], equal_nan=False)


def test_exports_say_when_the_model_mixes_branches(credit):
    mixing, binary = mw.C45Classifier().fit(*credit), mw.DecisionTreeClassifier().fit(*credit)
    assert "mixes" in mixing.to_sql()
    assert "mixes" in str(mixing.to_rules())
    assert "mixes" not in binary.to_sql()


def test_a_rule_merges_its_conditions_and_gives_its_evidence():
    X = pd.DataFrame({"x": [0, 0, 1, 1, 1, 1, 2, 2]})
    rules = mw.DecisionTreeClassifier().fit(X, list("aabbbaaa")).to_rules()
    assert str(rules[1]) == "IF 0.5 < x <= 1.5 THEN b  (support 4 rows, 50%; confidence 75%)"
    assert json.loads(json.dumps(rules.to_dict()))["rules"][1]["confidence"] == 0.75


@pytest.mark.parametrize("name", ["色泽", "<b>&", 'a"; drop', "two\nlines\x00"])
def test_names_stay_text(name):
    X, y = pd.DataFrame({name: [name, name, "z", "z"]}), [name, name, "z", "z"]
    model = mw.C45Classifier().fit(X, y)
    shown = name.replace("\n", "\\n").replace("\x00", "\\x00")
    assert f"{shown} = {shown}: {shown} (2 rows, 100%)" in model.to_text().splitlines()
    assert f"{shown} = {shown}" in ElementTree.fromstring(model.to_svg()).itertext()


def test_chinese_names_get_twice_the_width():
    def width(name):
        model = mw.ID3Classifier().fit(pd.DataFrame({name: ["a", "b"]}), [0, 1])
        return ElementTree.fromstring(model.to_svg()).get("width")

    assert width("色泽" * 6) == width("x" * 24) != width("x" * 12)


@pytest.mark.parametrize("levels", [3, 3000])
def test_a_large_picture_is_cut_short(levels, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.integers(0, levels, 5000).astype(str), "x": rng.random(5000)})
    model = mw.ID3Classifier().fit(X, rng.integers(0, 12, 5000))
    picture = model.to_svg(tmp_path / "tree.svg", max_leaves=20)
    assert (tmp_path / "tree.svg").read_text(encoding="utf-8") == picture
    assert 10 < picture.count("<g ") < 40
    assert "other classes" in picture


def test_text_sums_up_what_is_too_deep():
    model = mw.ID3Classifier().fit(*mw.datasets.load_watermelon(return_X_y=True))
    assert model.to_text(1).splitlines()[0] == "纹理 = 清晰: 是 (9 rows, 78%) ... 6 leaves"


def test_a_boolean_is_split_by_its_gaps_and_by_its_values():
    X = pd.DataFrame({"b": pd.array([False] * 9 + [True] * 3 + [None] * 2, "boolean")})
    for y in [0] * 9 + [1] * 3 + [9] * 2, [0] * 9 + [9] * 3 + [8] * 2:
        model = mw.DecisionTreeRegressor().fit(X, y)
        premises = [rule.premise for rule in model.to_rules()]
        assert premises == ["b = False", "b = True", "b is missing"]
        assert model.to_rules().predict(X).tolist() == in_sqlite(model.to_sql(), X) == y


def test_sql_says_how_it_takes_dates(credit):
    X = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=2, tz="Asia/Shanghai")})
    sql = mw.ID3Classifier().fit(X, [0, 1]).to_sql()
    assert "UTC" in sql
    assert "'2026-01-01 04:00:00'" in sql
    assert "UTC" not in mw.C45Classifier().fit(*credit).to_sql()
