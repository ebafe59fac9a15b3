"""How the default forest scales with rows and threads, on 10 continuous columns."""

from functools import partial

import melonwood as mw
from benchmarks.common.report import Ratio, show
from benchmarks.common.tables import synthetic
from benchmarks.common.timing import in_fresh_process, time_and_memory


def fit_cost(rows, threads):
    X, y = synthetic(rows, 10).numbers()
    forest = mw.RandomForestClassifier(n_jobs=threads, random_state=0)
    forest.fit(X[:200], y[:200])  # Loads the kernels.
    return time_and_memory(partial(forest.fit, X, y), 3)


def measure(rows):
    (one, _), (two, megabytes) = (in_fresh_process(fit_cost, rows, n) for n in (1, 2))
    return {
        "Rows": rows,
        "Fit, s": two,
        "Peak, MB": megabytes,
        "Two threads over one": Ratio(one / two),
    }


def run(options):
    show(measure(rows) for rows in (20_000, 200_000, 2_000_000) if options.wants(f"{rows:,} rows"))
