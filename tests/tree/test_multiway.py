import signal
import threading

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from naive_c45 import NaiveC45
from scipy.stats import norm
from tree_support import REFERENCE, random_table, reference

import melonwood as mw
from melonwood._kernels.multiway.prune import Pessimism, extra_errors

WEKA_TABLES = sorted(p.name for p in (REFERENCE / "weka").glob("*.json") if "errors" not in p.name)
J48_OPTIONS = {
    "j48": {},
    "j48_unpruned": {"prune": False},
    "j48_no_raising": {"subtree_raising": False},
}


def weka_table(name):
    case = reference(f"weka/{name}")
    if name.startswith("watermelon"):
        table = mw.datasets.load_watermelon(name.removeprefix("watermelon_").removesuffix(".json"))
    else:
        table = pd.read_csv(
            REFERENCE / "weka" / case["data"], dtype=str, keep_default_na=False, na_values=[""]
        )
    X = pd.DataFrame(
        {
            column["name"]: pd.Categorical(table[column["name"]].tolist(), column["values"])
            if column["type"] == "nominal"
            else table[column["name"]].to_numpy(float)
            for column in case["attributes"]
        }
    )
    return case, X, pd.Categorical(table[case["target"]].tolist(), case["classes"])


def assert_same_tree(model, expected, classes, node=0):
    tree, order = model.nodes_, np.searchsorted(model.classes_, classes)
    if "counts" in expected:
        counts = tree.value[node, order] * tree.weight[node]
        np.testing.assert_allclose(counts, expected["counts"], atol=1e-9, equal_nan=False)
    branches = model.view().branches(node)
    assert len(branches) == len(expected.get("children", []))
    if branches:
        assert model.schema_.names[tree.column[node]] == expected["attribute"]
        threshold = None if np.isnan(tree.threshold[node]) else tree.threshold[node]
        assert threshold == expected.get("threshold")
        for branch, child in zip(branches, expected["children"].values(), strict=True):
            assert_same_tree(model, child, classes, branch.node)


@pytest.mark.parametrize("variant", J48_OPTIONS)
@pytest.mark.parametrize("name", WEKA_TABLES)
def test_c45_gives_j48s_trees_and_probabilities(name, variant):
    case, X, y = weka_table(name)
    expected = case["models"][variant]
    model = mw.C45Classifier(**J48_OPTIONS[variant]).fit(X, y)
    assert_same_tree(model, expected["tree"], case["classes"])
    assert model.get_n_leaves() == expected["leaves"]
    assert model.predict(X).tolist() == expected["predictions"]
    shares = model.predict_proba(X)[:, np.searchsorted(model.classes_, case["classes"])]
    np.testing.assert_allclose(shares, expected["probabilities"], atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("name", WEKA_TABLES)
def test_the_working_at_the_root_is_j48s(name):
    case, X, y = weka_table(name)
    scores = mw.C45Classifier(prune=False).fit(X, y).split_scores(X, y)
    for column, expected in case["root_candidates"].items():
        for key in ["gain", "gain_ratio", "midpoint"]:
            if key in (expected or {}):
                assert scores.loc[column, key] == pytest.approx(expected[key], abs=1e-9)
            else:
                assert np.isnan(scores.loc[column, key])
    root = case["models"]["j48_unpruned"]["tree"]["attribute"]
    assert scores.query("chosen and enough_gain").index.tolist() == [root]


@pytest.mark.parametrize("name", ["contact-lenses", "weather.nominal", "watermelon_2.0"])
def test_id3_gives_wekas_trees(name):
    case, X, y = weka_table(f"{name}.json")
    model = mw.ID3Classifier().fit(X, y)

    def splits(node):
        children = {key: splits(child) for key, child in node.get("children", {}).items()}
        return {"attribute": node.get("attribute"), "children": children}

    assert_same_tree(model, splits(case["models"]["id3"]["tree"]), case["classes"])
    assert model.predict(X).tolist() == case["models"]["id3"]["predictions"]


def test_the_error_estimate_is_j48s():
    call = numba.njit(lambda *arguments: extra_errors(*arguments))
    for case in reference("weka/pessimistic_errors.json")["cases"]:
        found = call(case["n"], case["errors"], Pessimism(case["cf"], norm.isf(case["cf"]), True))
        assert found == pytest.approx(case["extra_errors"], abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_c45_agrees_with_the_obvious_version(seed):
    X, y = random_table(seed, rows=90)
    model = mw.C45Classifier(prune=seed > 2).fit(X, y)
    codes = y.cat.codes.to_numpy()
    naive = NaiveC45(model.schema_.encode(X), model.schema_.level_counts, codes, model.prune)
    assert model.get_n_leaves() == len(naive.leaves(naive.root))
    np.testing.assert_allclose(
        model.predict_proba(X), naive.predict_proba(), atol=1e-9, equal_nan=False
    )


def test_id3_cuts_numbers_as_the_book_does():
    model = mw.ID3Classifier().fit(*mw.datasets.load_watermelon("3.0", return_X_y=True))
    assert model.to_text().splitlines() == [
        "纹理 = 清晰",
        "|   密度 <= 0.3815: 否 (2 rows, 100%)",
        "|   密度 > 0.3815: 是 (7 rows, 100%)",
        "纹理 = 稍糊",
        "|   触感 = 硬滑: 否 (4 rows, 100%)",
        "|   触感 = 软粘: 是 (1 row, 100%)",
        "纹理 = 模糊: 否 (3 rows, 100%)",
    ]


def test_id3_shares_out_missing_values_as_the_book_does():
    X, y = mw.datasets.load_watermelon("2.0alpha", return_X_y=True)
    model = mw.ID3Classifier().fit(X, y)
    assert model.schema_.names[model.nodes_.column[0]] == "纹理"
    np.testing.assert_allclose(
        model.nodes_.weight[1:4], np.array([7, 5, 3]) * (1 + 2 / 15), equal_nan=False
    )
    np.testing.assert_allclose(
        model.split_scores(X, y)["gain"], mw.info.split_scores(X, y)["gain"], equal_nan=False
    )


def test_the_working_below_the_root():
    X, y = mw.datasets.load_watermelon(return_X_y=True)
    scores = mw.ID3Classifier().fit(X, y).split_scores(X, y, node=1)
    expected = reference("watermelon/split_scores.json")["computed"]["2.0 where 纹理=清晰"]
    for column, values in expected["attributes"].items():
        assert scores.loc[column, "gain"] == pytest.approx(values["gain"])
    assert scores.query("chosen").index.tolist() == ["根蒂"]


def test_an_empty_branch_predicts_as_its_parent_and_an_unseen_value_mixes():
    first = pd.Categorical(list("aaaabb"), list("abc"))
    X, y = pd.DataFrame({"first": first, "second": list("ppqqpq")}), [0, 0, 0, 1, 1, 1]
    model = mw.ID3Classifier().fit(X, y)
    new = pd.DataFrame({"first": ["c", "unseen", None], "second": "p"})
    np.testing.assert_allclose(
        model.predict_proba(new)[:, 1], [1 / 2, 1 / 3, 1 / 3], equal_nan=False
    )


@pytest.mark.parametrize(
    "declare", [pd.Categorical, lambda values, order: pl.Series(values, dtype=pl.Enum(order))]
)
def test_declared_classes_count_and_break_ties(declare):
    model = mw.C45Classifier().fit([[0], [0]], declare(["a", "z"], ["z", "m", "a"]))
    assert model.classes_.tolist() == ["a", "m", "z"]
    assert model.predict([[0]]).tolist() == ["z"]
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0, 0.5]]


def test_booleans_are_two_categories():
    X, y = random_table(3, rows=300)
    flag = (y == "a") ^ (np.arange(300) % 7 == 0)
    as_boolean = mw.C45Classifier().fit(X.assign(flag=flag), y)
    as_text = mw.C45Classifier().fit(X.assign(flag=flag.astype(str)), y)
    assert "flag" in as_text.to_text()
    assert as_boolean.to_text() == as_text.to_text()


def test_absent_levels_do_not_multiply_the_nodes():
    X = pd.DataFrame({"code": pd.Categorical([0, 0, 1, 1], range(100_000))})
    model = mw.C45Classifier().fit(X, [0, 0, 1, 1])
    assert (len(model.nodes_), model.get_n_leaves(), len(model.to_rules())) == (4, 100_000, 3)


def test_an_identifier_with_missing_values_is_not_copied_to_every_branch():
    rows = np.arange(20_000)
    X = pd.DataFrame({"id": pd.Series(rows.astype(str)).mask(rows % 10 == 0), "x": rows % 3})
    model = mw.ID3Classifier().fit(X, (rows % 3 == 0) ^ (rows % 11 == 0))
    assert model.nodes_.column[0] == 1


def test_a_fit_that_outgrows_its_first_buffers_is_the_same(monkeypatch):
    X, y = random_table(1, rows=400, gaps=0.5)
    expected = mw.C45Classifier().fit(X, y).to_text()
    monkeypatch.setattr("melonwood.tree.multiway_grower._FIRST_ROOM", 1)
    assert mw.C45Classifier().fit(X, y).to_text() == expected


def test_ctrl_c_stops_a_fit_that_would_take_hours():
    mw.ID3Classifier().fit([[0.0], [1.0]], [0, 1])
    rows = np.arange(1_000_000)
    timer = threading.Timer(1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        mw.ID3Classifier().fit(rows[:, None], rows % 2)


@pytest.mark.parametrize(
    "setting", [{"confidence": 0}, {"confidence": 0.6}, {"min_cases": 0}, {"prune": "no"}]
)
def test_wrong_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        mw.C45Classifier(**setting).fit([[0], [1]], [0, 1])


def test_weights_that_add_up_to_one_are_shares(credit):
    X, y = credit[0][:512], credit[1][:512]
    shares = np.full(512, 1 / 512)
    plain, weighted = mw.C45Classifier().fit(X, y), mw.C45Classifier().fit(X, y, shares)
    assert weighted.to_text() == plain.to_text()
    assert weighted.split_scores(X, y, sample_weight=shares).equals(plain.split_scores(X, y))


def test_wrong_validation_rows_leave_no_unpruned_tree(credit):
    model = mw.ID3Classifier(max_depth=2)
    with pytest.raises(ValueError, match="holds False and True, but none of the tree's classes"):
        model.fit(*credit, validation=(credit[0][:2], [False, True]))
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(credit[0])
