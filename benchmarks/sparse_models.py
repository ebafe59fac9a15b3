"""Our other models and `compare`, at their defaults, on sparse matrices of 20,000 rows."""

import itertools

import numpy as np

import melonwood as mw
from benchmarks.common.matrices import made
from benchmarks.common.report import Score, show
from benchmarks.common.timing import (
    in_fresh_process,
    time_and_memory,
)

MODELS = {
    "linear": lambda X, y: mw.make_model("linear").fit(X, y),
    "c45": lambda X, y: mw.make_model("c45").fit(X, y),
    "boosting": lambda X, y: mw.make_model("boosting:random_state=0").fit(X, y),
    "isolation": lambda X, y: mw.IsolationForest(random_state=0).fit_predict(X),
    "smote": lambda X, y: mw.SMOTE(random_state=0).fit_resample(X, np.arange(len(y)) % 10 == 0),
    "compare": lambda X, y: mw.compare(None, X, y),
}


def measure(matrix, name):
    (X, y), new = made(matrix)
    MODELS[name](X[:100, :500], y[:100])  # Loads the kernels.
    results = []
    seconds, memory = time_and_memory(lambda: results.append(MODELS[name](X, y)), 0)
    row = {"Table": matrix, "Model": name, "Seconds": seconds, "Peak, MB": memory}
    if name == "compare":
        return row | {"Best": results[0].ranked[0]}
    return row | (
        {"Accuracy": Score(results[0].score(*new))} if hasattr(results[0], "score") else {}
    )


def run(options):
    cases = itertools.product(["text-2", "one-hot-wide"], MODELS)
    show(in_fresh_process(measure, *case) for case in cases if options.wants(", ".join(case)))
