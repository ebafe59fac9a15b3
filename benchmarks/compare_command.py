"""`melonwood compare` of a tree and a forest against a scikit-learn script, start to finish.

Each side is a fresh process that reads the table and cross-validates one tree and one forest on all
cores, with as many folds and trees. The last figure is the time of the same command with its four
default models.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

import melonwood as mw
from benchmarks.common.report import Ratio, Score, show
from benchmarks.common.timing import run_python

SCIKIT_LEARN = """
import sys
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

table, splits, trees = pd.read_parquet(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
# Text becomes codes once, which is the fastest way to feed scikit-learn.
table = table.apply(lambda cells: cells if cells.dtype.kind in "iuf" else cells.factorize()[0])
X, y = table.iloc[:, :-1].to_numpy("float32"), table.iloc[:, -1].to_numpy()
folds = min(splits, 10)
cv = RepeatedStratifiedKFold(n_splits=folds, n_repeats=splits // folds, random_state=0)
for model in DecisionTreeClassifier(), RandomForestClassifier(trees):
    scores = cross_val_score(model, X, y, cv=cv, scoring="neg_brier_score", n_jobs=-1)
print(-scores.mean())
"""


def measure(name, case, folder):
    path, trees = Path(folder, f"{name}.parquet"), mw.RandomForestClassifier().n_estimators
    case.X.join(case.y).to_parquet(path)
    compare = partial(
        run_python, "-m", "melonwood", "compare", path, "--target", case.y.name, "--json"
    )
    compare("--cv", "holdout")  # So that no compiling is timed.
    ours, printed = compare("--models", "c45,forest")
    result = json.loads(printed)
    splits = len(result["scores"])
    theirs, their_brier = run_python("-c", SCIKIT_LEARN, path, splits, trees)
    brier = next(row["mean"] for row in result["summary"] if row["model"] == "forest")
    return {
        "Table": name,
        "Splits": splits,
        "melonwood, s": ours,
        "scikit-learn, s": theirs,
        "Speed-up": Ratio(theirs / ours),
        "Forest's Brier": Score(brier),
        "scikit-learn's": Score(their_brier),
        "Four models, s": compare()[0],
    }


def run(options):
    cases = options.tables(only=None if options.patterns else ["credit", "adult", "married"])
    with tempfile.TemporaryDirectory() as folder:
        show(measure(name, case, folder) for name, case in cases if not case.is_regression)
