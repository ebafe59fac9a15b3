"""Small groups planted in real tables: do our forests find them as scikit-learn's do?

A group is 15, 40 or 100 training rows, and as many held out. They are the rows at one end of a
column, or random rows moved beyond that end, or into a wide space made in its middle. They get a
class of their own, the table's rarest class, or a target four standard deviations above the mean.
The score is how much of that a forest predicts for the held-out rows: the probability of the class,
or the share of the rise. For classes, the recall is given too.
"""

import itertools

import numpy as np
import pandas as pd
from sklearn import ensemble

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.timing import (
    THREADS,
)

PLACES = ["low end", "high end", "far below", "far above", "middle"]
SIZES = [15, 40, 100]
MOST_ROWS, TREES = 8000, 30


def place_group(cells, place, rows, rng):
    """The rows of the group. Changes `cells` to put them in their place."""
    if place.endswith("end"):
        cells += rng.random(len(cells)) * np.diff(np.unique(cells)).min() / 2  # Parts the ties.
        return rng.permutation(np.argsort(cells if place == "low end" else -cells)[:rows])
    group, spread = rng.choice(len(cells), rows, replace=False), cells.std()
    start = {"far below": cells.min() - 6 * spread, "far above": cells.max()}.get(place)
    if start is None:
        start = np.median(cells)
        cells[cells > start] += 6 * spread
    cells[group] = start + spread * rng.uniform(2, 4, rows)
    return group


def plant(X, y, target, place, members, rng):
    """The training rows with a group among them, its held-out rows, and its target."""
    rows = rng.permutation(len(y))[:MOST_ROWS]
    X, y = X[rows], y[rows]
    column = rng.choice(np.argsort([-len(np.unique(cells)) for cells in X.T], kind="stable")[:3])
    group = place_group(X[:, column], place, 2 * members, rng)
    if target == "number":
        y, value = (y - y.mean()) / (4 * y.std()), 1
    else:
        value = y.max() + 1 if target == "new class" else np.bincount(y).argmin()
    y[group], new = value, group[members:]
    return np.delete(X, new, axis=0), np.delete(y, new), X[new], value


def groups(options):
    for name, case in options.tables(most_cells=1_000_000):
        if not case.is_regression and case.y.nunique() > 2:
            continue
        targets = ["number"] if case.is_regression else ["new class", "old class"]
        table, rng = case.numbers(), np.random.default_rng(0)
        for target, place, members in itertools.product(targets, PLACES, SIZES):
            labels = {"table": name, "target": target, "place": place, "size": members}
            yield labels, plant(*table, target, place, members, rng)


def forests(is_regression):
    kind = "RandomForestRegressor" if is_regression else "RandomForestClassifier"
    theirs = getattr(ensemble, kind)(TREES, n_jobs=THREADS, random_state=0)
    return {
        "scikit-learn": theirs,
        "its settings": getattr(mw, kind)(**theirs.get_params(), smoothing=0),
        "our defaults": getattr(mw, kind)(TREES, random_state=0),
    }


def found(forest, X, y, X_new, value):
    forest.fit(X, y)
    if y.dtype.kind == "f":
        return {"score": forest.predict(X_new).mean()}
    return {
        "score": forest.predict_proba(X_new)[:, value].mean(),
        "recall": np.mean(forest.predict(X_new) == value),
    }


def run(options):
    results = pd.DataFrame(
        labels | {"forest": name} | found(forest, *planted)
        for labels, planted in groups(options)
        for name, forest in forests(labels["target"] == "number").items()
    ).assign(groups="all")
    for figure in results.columns.intersection(["score", "recall"]):
        rows = (
            {"By": by, "Groups": str(label), **means}
            for by in ("table", "target", "place", "size", "groups")
            for label, means in results.pivot_table(figure, by, "forest", sort=False).iterrows()
        )
        show(rows, f"The {figure}:")
