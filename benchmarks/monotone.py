"""What monotone limits cost a forest, in error and in time, here and in scikit-learn.

python benchmarks/monotone.py FOLDER   the Parquet tables in FOLDER that are named below

The error is the held-out squared error (for classes, the Brier score) over that of the mean.
"""

import argparse
import time

import pandas as pd
from extra_trees import relative_error
from sklearn import ensemble
from tables import read, real_tables

import melonwood as mw

# For classes, on the one that sorts last.
LIMITS = {
    "credit": {"Income": 1, "Seniority": 1, "Amount": -1},
    "ames": {"Gr_Liv_Area": 1, "Year_Built": 1, "Lot_Area": 1, "Garage_Cars": 1},
    "adult": {"education_num": 1, "hours_per_week": 1, "capital_gain": 1},
    "diamonds": {"carat": 1, "x": 1, "y": 1, "z": 1},
}


def measure(case, limits, trees):
    (X, y), train, results = case.numbers(), case.train, {}
    kind = "RandomForestRegressor" if case.is_regression else "RandomForestClassifier"
    signs = [limits.get(name, 0) for name in case.X]
    for library in mw, ensemble:
        for name, given in ("free", None), ("limited", signs):
            model = getattr(library, kind)(trees, monotonic_cst=given, n_jobs=1, random_state=0)
            model.fit(X[:: len(y) // 100], y[:: len(y) // 100])  # Loads its code.
            start, label = time.process_time(), f"{library.__name__.partition('.')[0]} {name}"
            model.fit(X[train], y[train])
            results["fit s", label] = time.process_time() - start
            results["error", label] = relative_error(model, X[~train], y[~train])
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--trees", type=int, default=100)
    options = parser.parse_args()
    results = {
        name: measure(read(path), LIMITS[name], options.trees)
        for name, path in real_tables(options.folder).items()
        if name in LIMITS
    }
    print(pd.DataFrame(results).sort_index().to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
