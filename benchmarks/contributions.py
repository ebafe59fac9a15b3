"""Shapley values beside other libraries', in milliseconds for a row on one core.

Every library fits a regression to the same numbers. shap and shapiq explain melonwood's own trees.
XGBoost and LightGBM grow theirs to the same bounds, and their times are scaled to the same number
of leaves. Our time includes laying the trees out, which later calls are spared; theirs leave out
building the explainer.
"""

import copy
import re
from functools import partial

import numpy as np

import melonwood as mw
from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import (
    best_time,
    size,
)

# Trees, depth, and the rows to explain
SHAPES = {
    "10 of full depth": (10, None, 200),
    "200 of depth 6": (200, 6, 1000),
    "300 of depth 3": (300, 3, 5000),
}


def as_arrays(tree):
    left = np.where(tree.column < 0, -1, tree.first_child)
    return {
        "children_left": left,
        "children_right": np.where(left < 0, -1, left + 1),
        "features": np.where(left < 0, -2, tree.column),
        "thresholds": tree.threshold,
        "values": tree.value,
        "node_sample_weight": tree.weight,
    }


def leaf_counts(arrays):
    return [(tree["children_left"] < 0).sum() for tree in arrays]


def equal_bounds(arrays, depth):
    bounds = {"n_estimators": len(arrays), "max_depth": depth or 0, "learning_rate": 0.1}
    sampling = {} if depth else {"subsample": 0.632, "colsample_bynode": 0.5}
    return bounds | sampling | {"n_jobs": 1, "random_state": 0}


# Each peer gives its call, and the rows times the leaves that the call works through.


def with_shap(X, y, some, arrays, depth):
    import shap

    defaults = [tree | {"children_default": tree["children_left"]} for tree in arrays]
    explain = shap.TreeExplainer({"trees": defaults}).shap_values
    return partial(explain, some, check_additivity=False), len(some) * sum(leaf_counts(arrays))


def with_shapiq(X, y, some, arrays, depth):
    """One tree and two rows, since it is written in Python."""
    from shapiq.explainer.tree import TreeExplainer, TreeModel

    first = TreeModel(**arrays[0] | {"values": arrays[0]["values"][:, 0]})
    explainer = TreeExplainer([first], max_order=1, index="SV")
    return lambda: [explainer.explain(row) for row in some[:2]], 2 * leaf_counts(arrays)[0]


def with_xgboost(X, y, some, arrays, depth):
    import xgboost

    booster = (
        xgboost.XGBRegressor(**equal_bounds(arrays, depth), reg_lambda=0).fit(X, y).get_booster()
    )
    leaves = sum(text.count("leaf") for text in booster.get_dump())
    return partial(booster.predict, xgboost.DMatrix(some), pred_contribs=True), len(some) * leaves


def with_lightgbm(X, y, some, arrays, depth):
    import lightgbm

    bounds = {"num_leaves": max(leaf_counts(arrays)), "min_child_samples": 1, "verbose": -1}
    booster = lightgbm.LGBMRegressor(**equal_bounds(arrays, depth), **bounds).fit(X, y).booster_
    leaves = sum(map(int, re.findall(r"^num_leaves=(\d+)", booster.model_to_string(), re.M)))
    return partial(booster.predict, some, pred_contrib=True, num_threads=1), len(some) * leaves


PEERS = {
    "shap": with_shap,
    "shapiq": with_shapiq,
    "XGBoost": with_xgboost,
    "LightGBM": with_lightgbm,
}


def measure(case, peers, trees, depth, rows):
    (X, y), trees = case.numbers(), size(trees, 3)
    y, some, bounds = (
        y.astype(float),
        X[:rows],
        {"max_depth": depth, "n_jobs": 1, "random_state": 0},
    )
    if depth:
        model = mw.GradientBoostingRegressor(trees, max_leaf_nodes=2**depth, **bounds)
    else:
        model = mw.RandomForestRegressor(trees, min_samples_leaf=1, **bounds)
    arrays = [as_arrays(tree) for tree in model.fit(X, y).as_trees()]
    leaves = sum(leaf_counts(arrays))
    mw.contributions(copy.deepcopy(model), X[:1])  # Loads the kernels.
    ours, theirs = 1e3 * best_time(partial(mw.contributions, model, some), 0) / len(some), {}
    for peer in peers:
        explain, amount = PEERS[peer](X, y, some, arrays, depth)
        theirs[peer] = 1e3 * best_time(explain, 0) * leaves / amount
    lead = Ratio(min(theirs.values(), default=np.nan) / ours)
    return {"Leaves": leaves, "melonwood": ours, **theirs, "Speed-up": lead}


def run(options):
    peers = options.peers(PEERS)
    show(
        {"Table": name, "Trees": shape} | measure(case, peers, *bounds)
        for name, case in options.tables(only=None if options.patterns else ["adult", "married"])
        for shape, bounds in SHAPES.items()
    )
