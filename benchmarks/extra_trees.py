"""Extra trees against scikit-learn's, both at their defaults, on one thread.

The error is the held-out squared error (for classes, the Brier score) over that of the mean.
"""

from sklearn import ensemble

import melonwood as mw
from benchmarks.common.duel import fit_and_predict, side_by_side
from benchmarks.common.errors import relative_error
from benchmarks.common.report import show

SETTINGS = {
    "At the defaults:": {},
    "With `smoothing=0` for ours:": {"smoothing": 0},
    "With `bootstrap=True` for ours:": {"bootstrap": True},
}


def measure(library, case, **settings):
    model = case.estimator(library, "ExtraTrees")(case.trees, n_jobs=1, random_state=0, **settings)
    X, y = case.numbers()
    return *fit_and_predict(model, X, y, case.train), relative_error(model, X, y, ~case.train)


def run(options):
    cases = dict(options.tables(most_cells=1_000_000))
    theirs = {name: measure(ensemble, case) for name, case in cases.items()}
    for title, settings in SETTINGS.items():
        ours = {name: measure(mw, case, **settings) for name, case in cases.items()}
        rows = ({"Table": name} | side_by_side(ours[name], theirs[name], "Error") for name in cases)
        show(rows, title, mean=True)
