"""Model files beside scikit-learn's pickles: `python benchmarks/storage.py FOLDER_OF_TABLES`."""

import pickle
import sys
import tempfile
from pathlib import Path

import sklearn.ensemble
from tables import read
from timing import best_time

import melonwood as mw

FORESTS = {
    "adult": "RandomForestClassifier",
    "letter": "RandomForestClassifier",
    "diamonds": "RandomForestRegressor",
}
SETTINGS = {"n_estimators": 100, "max_features": "sqrt", "n_jobs": 2, "random_state": 0}


def measure(save, load, model, path):
    """Megabytes, and the best times to save and to load."""
    saving = best_time(lambda: save(model, path), 0.5)
    loading = best_time(lambda: load(path), 0.5)
    return f"{path.stat().st_size / 1e6:.1f} | {saving:.3f} | {loading:.3f}"


def write_pickle(model, path):
    with path.open("wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)


def read_pickle(path):
    with path.open("rb") as file:
        return pickle.load(file)


def main(folder, path):
    print("| Table | Library | MB | Save (s) | Load (s) |\n| --- | --- | --: | --: | --: |")
    for name, forest in FORESTS.items():
        case = read(folder / f"{name}.parquet")
        ours = getattr(mw, forest)(**SETTINGS).fit(case.X, case.y)
        print(f"| {name} | melonwood | {measure(mw.save, mw.load, ours, path)} |")
        theirs = getattr(sklearn.ensemble, forest)(**SETTINGS).fit(*case.numbers())
        print(f"| {name} | scikit-learn | {measure(write_pickle, read_pickle, theirs, path)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch) / "model")
