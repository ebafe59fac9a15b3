"""Shapley values beside other libraries': `python benchmarks/contributions.py FILE`.

FILE is Parquet, with the target last. Every library fits a regression to the same numbers, on one
core. shap and shapiq explain melonwood's own trees. XGBoost and LightGBM grow theirs to the same
bounds, and their times are scaled to the same number of leaves. Our time includes laying the trees
out, which later calls are spared; theirs leave out building the explainer.
"""

import argparse
import copy
import time
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import shap
import tables
import xgboost

import melonwood as mw

# Trees, depth, and the rows to explain for us and for the compiled peers
SHAPES = {"shallow": (200, 6, 1000), "stumpy": (300, 3, 5000), "deep": (10, None, 200)}
SHAPIQ_TREES, SHAPIQ_ROWS = 1, 2  # It is written in Python.


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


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


def race(X, y, trees, depth, rows, with_shapiq):
    """Our number of leaves, and each library's seconds for a row and a leaf."""
    some, bounds = X[:rows], {"max_depth": depth, "n_jobs": 1, "random_state": 0}
    if depth:
        ours = mw.GradientBoostingRegressor(trees, max_leaf_nodes=2**depth, **bounds)
    else:
        ours = mw.RandomForestRegressor(trees, min_samples_leaf=1, **bounds)
    arrays = [as_arrays(tree) for tree in ours.fit(X, y).as_trees()]
    sizes = [(tree["children_left"] < 0).sum() for tree in arrays]
    leaves = sum(sizes)
    mw.contributions(copy.deepcopy(ours), X[:1])  # Loads the compiled code.
    times = {"melonwood": seconds(partial(mw.contributions, ours, some)) / leaves}

    defaults = [tree | {"children_default": tree["children_left"]} for tree in arrays]
    explainer = shap.TreeExplainer({"trees": defaults})
    times["shap"] = seconds(partial(explainer.shap_values, some, check_additivity=False)) / leaves

    bounds |= {"n_estimators": trees, "max_depth": depth or 0, "learning_rate": 0.1}
    bounds |= {} if depth else {"subsample": 0.632, "colsample_bynode": 0.5}
    booster = xgboost.XGBRegressor(**bounds, reg_lambda=0).fit(X, y).get_booster()
    count = sum(text.count("leaf") for text in booster.get_dump())
    explain = partial(booster.predict, xgboost.DMatrix(some), pred_contribs=True)
    times["XGBoost"] = seconds(explain) / count

    bounds |= {"num_leaves": max(sizes), "min_child_samples": 1, "verbose": -1}
    booster = lightgbm.LGBMRegressor(**bounds).fit(X, y).booster_
    lines = booster.model_to_string().splitlines()
    count = sum(int(line.partition("=")[2]) for line in lines if line.startswith("num_leaves="))
    explain = partial(booster.predict, some, pred_contrib=True, num_threads=1)
    times["LightGBM"] = seconds(explain) / count
    times = {name: taken / rows for name, taken in times.items()}

    if with_shapiq:
        from shapiq.explainer.tree import TreeExplainer, TreeModel

        models = [TreeModel(**t | {"values": t["values"][:, 0]}) for t in arrays[:SHAPIQ_TREES]]
        explainer = TreeExplainer(models, max_order=1, index="SV")
        taken = seconds(lambda: [explainer.explain(row) for row in X[:SHAPIQ_ROWS]])
        times["shapiq"] = taken / SHAPIQ_ROWS / sum(sizes[:SHAPIQ_TREES])
    return leaves, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--shapes", nargs="*", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--shapiq", action="store_true")
    arguments = parser.parse_args()
    X, y = tables.read(arguments.table).numbers()
    print("| Trees | Leaves | Milliseconds for a row | Speed-up on the fastest |")
    print("| --- | --: | --- | --: |")
    for shape in arguments.shapes:
        leaves, times = race(X, y.astype(float), *SHAPES[shape], arguments.shapiq)
        cells = ", ".join(f"{name} {1e3 * leaves * taken:.3g}" for name, taken in times.items())
        ours = times.pop("melonwood")
        print(f"| {shape} | {leaves:,} | {cells} | {min(times.values()) / ours:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
