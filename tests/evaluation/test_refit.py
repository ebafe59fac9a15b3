"""Delivering the model that a comparison advises, and scoring boosting by its own folds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

import melonwood as mw
from melonwood.evaluation import training


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
    return X, np.where(X["a"] + random.normal(size=200) > 0.5, "bad", "good")


def test_it_has_the_columns_weights_groups_and_costs_of_the_comparison(rows):
    X, y = rows
    given = {"sample_weight": np.arange(200) % 3 + 1, "groups": np.arange(200) // 4}
    costs, name = mw.Costs(2, 1, "bad"), "forest:n_estimators=10"
    result = mw.evaluate(name, X.assign(id=range(200)), y, cv=2, costs=costs, **given)
    forest = mw.RandomForestClassifier(10, random_state=0)
    model, expected = result.refit(name), mw.CostSensitive(forest, costs).fit(X, y, **given)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert (model.predict_proba(X) == expected.predict_proba(X)).all()
    assert model.threshold_ == pytest.approx(1 / 3)


def test_later_changes_to_the_table_or_the_model_do_not_count(rows):
    X, y = rows
    line, expected = mw.LinearClassifier(), mw.LinearClassifier().fit(X, y).coef_
    result = mw.evaluate(line, X, y, cv=5)
    X.loc[:, "a"], line.C = 0.0, 1e-9
    assert (pickle.loads(pickle.dumps(result)).refit().coef_ == expected).all()


def test_a_model_that_took_no_costs_or_weights_gets_none(rows):
    models = {"ridge": RidgeClassifier(), "near": KNeighborsClassifier()}
    given = {"costs": mw.Costs(2, 1, "bad"), "sample_weight": np.arange(200) % 3 + 1}
    result = mw.compare(models, *rows, cv=2, **given)
    assert isinstance(result.refit("ridge"), RidgeClassifier)
    assert result.refit("near").estimator_.n_samples_fit_ == 200


@pytest.mark.parametrize(
    ("leak", "cv", "why"), [(True, 3, "a leak"), (False, "bootstrap", "no significance test")]
)
def test_without_advice_it_says_why(rows, leak, cv, why):
    X, y = rows
    result = mw.evaluate("id3", X.assign(late=y) if leak else X, y, cv=cv)
    with pytest.raises(mw.InputError, match=f"No model is advised, as .*{why}"):
        result.refit()


@pytest.mark.parametrize(("column", "tree"), [("b", "cart"), (None, "c45")])
def test_the_default_models(rows, column, tree):
    X, y = rows
    result = mw.compare(None, X[["a"]], X[column] if column else y, cv="holdout")
    assert set(result.ranked) == {tree, "linear", "forest", "boosting"}


def test_boosting_is_scored_without_another_fit(rows, monkeypatch):
    monkeypatch.delattr(training, "try_models")
    model, result = mw.train("boosting", *rows)
    errors = model.held_out_.predictions[:, 0] - (rows[1] == "bad")
    assert result.score == pytest.approx(np.mean(errors**2))
    assert "inner folds" in result.heading
