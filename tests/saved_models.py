"""The saved models that later releases must open. Run this file to write the missing ones.

A sample is a model file and, beside it, what the model said before it was saved. Once released,
neither is written again: a new format gets a new folder.
"""

import contextlib
import json
import operator
from pathlib import Path

import numpy as np
import pandas as pd

import melonwood as mw
from melonwood.data.learnt import remember_rows
from melonwood.evaluation.baseline import BaselineClassifier, BaselineRegressor
from melonwood.storage.archive import FORMAT

FOLDER = Path(__file__).parent / "storage" / "saved"
TARGETS = ["amount", "good", "grade"]

# Each sample's model and target.
RECIPES = {
    "bagging": (mw.BaggingClassifier(n_estimators=3, max_features=3), "grade"),
    "bagging_c45": (mw.BaggingClassifier(mw.C45Classifier(), 2, voting="hard"), "good"),
    "bagging_regression": (mw.BaggingRegressor(n_estimators=3), "amount"),
    "baseline": (BaselineClassifier(), "grade"),
    "baseline_regression": (BaselineRegressor(), "amount"),
    "boosting": (mw.GradientBoostingClassifier(max_depth=2, learning_rate=0.5), "good"),
    "boosting_many_classes": (mw.GradientBoostingClassifier(3, max_depth=3), "grade"),
    "boosting_regression": (mw.GradientBoostingRegressor(5, max_depth=3), "amount"),
    "c45": (mw.C45Classifier(), "grade"),
    "cart": (mw.DecisionTreeClassifier(ccp_alpha="cv"), "good"),
    "cart_regression": (mw.DecisionTreeRegressor(max_depth=4), "amount"),
    "costs": (mw.CostSensitive(mw.C45Classifier(), mw.Costs(5, 1, "是")), "good"),
    "costs_matrix": (
        mw.CostSensitive(mw.RandomForestClassifier(3), mw.Costs.from_matrix(1 - np.eye(3))),
        "grade",
    ),
    "extra_trees": (mw.ExtraTreesClassifier(3, max_depth=4, monotonic_cst={"size": 1}), "good"),
    "extra_trees_regression": (mw.ExtraTreesRegressor(3, max_depth=4), "amount"),
    "forest": (mw.RandomForestClassifier(5), "good"),
    "forest_calibrated": (mw.RandomForestClassifier(20, max_depth=2), "grade"),
    "forest_date_parts": (mw.RandomForestClassifier(5), "weekend"),
    "forest_many_classes": (mw.RandomForestClassifier(5, max_depth=3, smoothing=2), "grade"),
    "forest_regression": (mw.RandomForestRegressor(5), "amount"),
    "id3": (mw.ID3Classifier(), "good"),
    "intervals": (mw.RandomForestRegressor(20, max_depth=2), "amount"),
    "isolation": (mw.IsolationForest(n_estimators=5, contamination=0.1), "good"),
    "learnt_rows": (BaselineClassifier(), "good"),
    "linear": (mw.LinearClassifier(), "good"),
    "linear_many_classes": (mw.LinearClassifier(scaling="minmax"), "grade"),
    "linear_regression": (mw.LinearRegressor(), "amount"),
    "rebalanced_over": (mw.Rebalanced(mw.ID3Classifier(), mw.RandomOverSampler()), "grade"),
    "rebalanced_smote": (mw.Rebalanced(mw.RandomForestClassifier(3), mw.SMOTE()), "good"),
    "rebalanced_under": (mw.Rebalanced(mw.C45Classifier(), mw.RandomUnderSampler()), "good"),
    "sampler_over": (mw.RandomOverSampler(), "good"),
    "sampler_smote": (mw.SMOTE(k_neighbors=3), "grade"),
    "several_targets": (mw.RandomForestClassifier(5, max_depth=3), ["good", "weekend"]),
    "several_targets_cart": (mw.DecisionTreeRegressor(max_depth=3), ["amount", "weekend"]),
    "summary": (mw.DecisionTreeClassifier(max_depth=2), "good"),
    "wander": (mw.RandomForestRegressor(20, max_depth=2, monotonic_cst={"picked": 1}), "amount"),
    "sampler_under": (mw.RandomUnderSampler(0.8), "good"),
    "sparse": (mw.DecisionTreeRegressor(max_depth=3), "amount"),
}

METHODS = ["predict", "predict_proba", "apply", "anomaly_score", "reasons"]
ATTRIBUTES = [
    "classes_",
    "estimators_features_",
    "feature_importances_",
    "feature_names_in_",
    "impurity_importances_",
    "offset_",
    "oob_class_coverage_",
    "oob_decision_function_",
    "oob_prediction_",
    "oob_score_",
    "pruning_.errors",
    "sample_indices_",
    "schema_.notation.decimal",
    "smoothing_",
]


def training():
    """The table that every sample was fitted on. It has semicolons and decimal commas."""
    table = mw.read_table(FOLDER / "table.csv")
    weekend = table["picked"].dt.day_of_week >= 5
    return table.drop(columns=TARGETS), table[TARGETS].assign(weekend=weekend)


def rows_for(name, X):
    """The training table as the sample of this name learns it."""
    return X[["size"]].astype(pd.SparseDtype(float, 0)) if name == "sparse" else X


def questions():
    """Some training rows, and then a new category, extremes and a row of missing values."""
    X = training()[0][:20]
    odd = X[:3].assign(色泽=["新", "青绿", "乌黑"], size=[0, np.inf, -np.inf])
    return pd.concat([X, odd], ignore_index=True).reindex(range(24))


def facts(model):
    """All that a model predicts for `questions` and has kept from its fit."""
    X = questions()
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if getattr(model, "intervals_", None):
        found["predict_interval"] = model.predict_interval(X, 0.8)
    for name in ATTRIBUTES:
        with contextlib.suppress(AttributeError):
            found[name] = operator.attrgetter(name)(model)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def write_missing():
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(exist_ok=True)
    X, targets = training()
    for name, (model, target) in RECIPES.items():
        if not (path := folder / f"{name}.melon").exists():
            seeds = {key: 0 for key in model.get_params() if key.endswith("random_state")}
            model.set_params(**seeds).fit(rows_for(name, X), targets[target])
            if name == "learnt_rows":
                remember_rows(model, X)
            record = json.dumps({"target": target, "facts": facts(model)}, ensure_ascii=False)
            path.with_suffix(".json").write_text(record + "\n", "utf-8")
            mw.save(model, path)
            print(f"Wrote {path}")


if __name__ == "__main__":
    write_missing()
