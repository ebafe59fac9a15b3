"""Random forests at equal settings, against the fastest peer in each respect.

Each library grows 100 full trees on three quarters of the rows, from float32 codes with medians for
missing values. It tries √p columns, or p/3 with leaves of 5 for regression. "In full" adds our
out-of-bag pass, smoothing and calibration, which no peer is asked to do. Memory, file and score
(accuracy or R²) are against scikit-learn. Under 1 MB counts as 1 MB.
"""

from functools import partial

import numpy as np
from sklearn import metrics

import melonwood as mw
from benchmarks.common.errors import predictor
from benchmarks.common.peers import OURS, PEERS
from benchmarks.common.report import Ratio, Score, show, show_race
from benchmarks.common.timing import THREADS, race, time_and_memory, warm_time

# Other libraries keep pools of freed memory, which would hide some of their peak.
WEIGHED = "melonwood", "scikit-learn"


def measure(library, case, keep_missing=False):
    X, y = case.numbers(keep_missing and library in OURS, np.float64)
    weights = None if case.weights is None else case.weights[case.train]
    doubles, y_new, y = X[~case.train], y[~case.train], y[case.train]
    X, X_new = X[case.train].astype(np.float32), doubles.astype(np.float32)
    forest = (OURS | PEERS)[library](case)
    few = slice(None, None, max(1, len(y) // 200))
    forest.fit(X[few], y[few], None if weights is None else weights[few])  # Loads its code.
    if library in OURS:  # A long table may take kernels that a short one does not.
        forest.model.set_params(n_estimators=THREADS)
        forest.fit(X, y, weights)
        forest.model.set_params(n_estimators=case.trees)
    fit, memory = time_and_memory(partial(forest.fit, X, y, weights))

    output, row = forest.predict(X_new), X_new[:1]
    if case.is_regression:
        score = metrics.r2_score(y_new, output)
    else:
        score = np.mean(np.unique(y)[output.argmax(axis=1)] == y_new)
    found = {
        "Fit, s": fit,
        "Batch, ms": 1e3 * warm_time(partial(forest.predict, X_new), 0.3),
        "From float64, ms": 1e3 * warm_time(partial(forest.predict, doubles), 0.3),
        "One row, µs": 1e6 * warm_time(partial(forest.predict, row), 0.1),
        "Score": Score(score),
    }
    if library in WEIGHED:
        found |= {"Peak, MB": max(memory, 1), "File, MB": forest.size() / 1e6}
    return found


def leads(found):
    ours, peers = found["melonwood"], [found[name] for name in PEERS if name in found]

    def lead(figure, ours=ours):
        theirs = [peer[figure] for peer in peers if figure in peer]
        return Ratio(min(theirs, default=np.nan) / ours[figure])

    score = found.get("scikit-learn", {}).get("Score", np.nan)
    return {
        "Fit, s": ours["Fit, s"],
        "Fit": lead("Fit, s"),
        "In full": lead("Fit, s", found["melonwood in full"]),
        "Batch": lead("Batch, ms"),
        "Batch, float64": lead("From float64, ms"),
        "One row": lead("One row, µs"),
        "Less memory": lead("Peak, MB"),
        "Smaller file": lead("File, MB"),
        "Score, points": round(100 * (ours["Score"] - score), 1),
    }


def one_row(case):
    forest = case.estimator(mw, "RandomForest")(case.trees, n_jobs=THREADS, random_state=0)
    predict = predictor(forest.fit(case.X[case.train], case.y[case.train]))
    frame = case.X[~case.train][:1]
    rows = {"pandas, µs": frame, "Dict, µs": frame.to_dict("records")[0]}
    return {kind: 1e6 * warm_time(partial(predict, row), 0.1) for kind, row in rows.items()}


def run(options):
    cases = dict(options.tables())
    show_race(race(measure, [*OURS, *options.peers(PEERS)], cases.items()), leads)
    show(
        (
            {"Table": name, "Columns": case.X.shape[1]} | one_row(case)
            for name, case in cases.items()
        ),
        "One row of the table as it is, from the default forest:",
    )
