"""The size of a forest's file, and the time to save and load it, beside scikit-learn's pickle."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

from sklearn import ensemble

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.timing import THREADS, best_time


def write_pickle(model, path):
    with path.open("wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)


def read_pickle(path):
    with path.open("rb") as file:
        return pickle.load(file)


def measure(name, case, path):
    for label, library, table, save, load in (
        ("melonwood", mw, (case.X, case.y), mw.save, mw.load),
        ("scikit-learn", ensemble, case.numbers(), write_pickle, read_pickle),
    ):
        kind = case.estimator(library, "RandomForest")
        model = kind(case.trees, max_features="sqrt", n_jobs=THREADS, random_state=0).fit(*table)
        yield {
            "Table": name,
            "Library": label,
            "Save, s": best_time(partial(save, model, path), 0.5),
            "Load, s": best_time(partial(load, path), 0.5),
            "MB": path.stat().st_size / 1e6,
        }


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        cases = options.tables(most_cells=1_000_000)
        show(row for table in cases for row in measure(*table, Path(folder, "model")))
