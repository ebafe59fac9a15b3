"""Every model predicts on a Dask table, and boosting learns from a sample of one."""

import logging

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression

import melonwood as mw

COLUMNS = ["a", "noise", "city"]
METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function", "anomaly_score"]


def assert_same_answers(model, table, columns):
    # The first partition is empty.
    lazy = dd.from_pandas(table, 3).query("index >= 120")[columns]
    for method in (method for method in METHODS if hasattr(model, method)):
        promised, expected = getattr(model, method)(lazy), getattr(model, method)(lazy.compute())
        answers = promised.compute()
        assert answers.to_numpy().tolist() == expected.tolist()
        assert answers.index.equals(table.index[120:])
        assert np.all(promised.dtypes == answers.dtypes)


@pytest.mark.parametrize(
    "model",
    [
        mw.C45Classifier(),
        mw.DecisionTreeRegressor(),
        mw.BaggingClassifier(n_estimators=3),
        mw.BaggingRegressor(n_estimators=3),
        mw.IsolationForest(n_estimators=5),
        mw.LinearClassifier(),
        mw.LinearRegressor(),
        mw.GradientBoostingClassifier(3),
        mw.GradientBoostingRegressor(3),
        mw.CostSensitive(mw.RandomForestClassifier(5), mw.Costs(5, 1, "yes")),
        mw.Rebalanced(mw.C45Classifier(), mw.RandomUnderSampler()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_predicts_as_it_does_locally(model, make_table):
    table = make_table(300)
    model = clone(model).fit(table[COLUMNS], table["b" if is_regressor(model) else "y"])
    assert_same_answers(model, table, [*COLUMNS, "b"])


def test_many_classes_and_another_librarys_model(make_table):
    table = make_table(300)
    wrapped = mw.Rebalanced(LogisticRegression(), mw.RandomUnderSampler())
    for model in wrapped, mw.GradientBoostingClassifier(3):
        assert_same_answers(model.fit(table[["a", "b"]], table["city"]), table, ["a", "b"])


def test_a_later_fit_does_not_change_a_lazy_prediction(make_table):
    table = make_table(300)
    model = mw.DecisionTreeRegressor().fit(table[COLUMNS], table["a"])
    promised = model.predict(dd.from_pandas(table, 2))
    model.fit(table[COLUMNS], table["b"])
    assert promised.compute().to_numpy() == pytest.approx(table["a"].to_numpy())


def test_boosting_on_a_small_table_is_the_local_fit(make_table):
    table = make_table(600).assign(code=lambda t: pd.Categorical(t.index // 100))
    parts = [table[start : start + 300].copy() for start in (0, 300)]
    for part in parts:
        part["code"] = part["code"].cat.remove_unused_categories()
    lazy, columns = dd.from_map(lambda i: parts[i], [0, 1], meta=table), [*COLUMNS, "code"]
    model = mw.GradientBoostingRegressor(10, random_state=0)
    local = clone(model).fit(table[columns], table["b"])
    model.fit(lazy[columns], lazy["b"])
    assert model.target_name_ == "b"
    assert model.predict(table).tolist() == local.predict(table).tolist()


def test_boosting_on_a_worker_says_that_it_sampled(make_table, small_samples, client, tmp_path):
    table, new = make_table(8000), make_table(2000, seed=1)
    table.loc[0, "y"] = "rare"
    lazy, model = dd.from_pandas(table, 4), mw.GradientBoostingClassifier(30, random_state=0)
    with pytest.warns(UserWarning, match=r"a sample of 2,00\d of the 8,000 rows"):
        model.fit(lazy[COLUMNS], lazy["y"])
    mw.save(model, tmp_path / "model.melon")
    model = mw.load(tmp_path / "model.melon")
    assert model.classes_.tolist() == ["no", "rare", "yes"]
    assert model.score(new, new["y"]) > 0.75


def test_boosting_on_a_folder_is_scored_on_its_inner_folds(
    make_table, small_samples, tmp_path, caplog
):
    make_table(6000).to_parquet(tmp_path / "rows.parquet")
    with caplog.at_level(logging.INFO, "melonwood"):
        model, result = mw.train_folder("boosting", tmp_path, "y", metric="accuracy")
    assert "Learnt from a sample of 2,00" in caplog.text
    assert "inner folds" in result.design
    assert model.held_out_.score == pytest.approx(0.8, abs=0.04)
