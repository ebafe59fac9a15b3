"""What monotonic constraints cost a forest in error and in time, here and in scikit-learn.

On one thread. The error is the held-out squared error (for classes, the Brier score) over that of
the mean.
"""

from sklearn import ensemble

import melonwood as mw
from benchmarks.common.duel import fit_and_predict, side_by_side
from benchmarks.common.errors import relative_error
from benchmarks.common.report import show

# For classes, on the one that sorts last.
LIMITS = {
    "credit": {"Income": 1, "Seniority": 1, "Amount": -1},
    "ames": {"Gr_Liv_Area": 1, "Year_Built": 1, "Lot_Area": 1, "Garage_Cars": 1},
    "adult": {"education_num": 1, "hours_per_week": 1, "capital_gain": 1},
    "diamonds": {"carat": 1, "x": 1, "y": 1, "z": 1},
}


def measure(library, case, signs):
    kind, (X, y) = case.estimator(library, "RandomForest"), case.numbers()
    model = kind(case.trees, monotonic_cst=signs, n_jobs=1, random_state=0)
    return *fit_and_predict(model, X, y, case.train), relative_error(model, X, y, ~case.train)


def rows(name, case):
    signs = [LIMITS[name].get(column, 0) for column in case.X]
    for label, given in ("No", None), ("Yes", signs):
        sides = (measure(library, case, given) for library in (mw, ensemble))
        yield {"Table": name, "Limits": label} | side_by_side(*sides, "Error")


def run(options):
    show(row for table in options.tables(only=LIMITS) for row in rows(*table))
