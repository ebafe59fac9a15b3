"""The first minute: the README's first command, and scoring a row, with nothing compiled.

Each figure is a fresh process from start to finish, first with an empty compile cache and then with
the cache that this left. Compiling is the difference.
"""

import tempfile
from importlib.resources import files
from pathlib import Path

import melonwood as mw
from benchmarks.common.report import show
from benchmarks.common.timing import run_python

CREDIT = files("melonwood.datasets") / "credit.csv"
FIRST_COMMAND = "--target Status --positive bad --cost fn=5,fp=1"
# The command's name for a model, and the column that it predicts.
MODELS = {
    "forest, 2 classes": ("forest", "Status"),
    "forest, 5 classes": ("forest", "Marital"),
    "forest, regression": ("forest", "Price"),
    "boosting": ("boosting", "Status"),
    "linear": ("linear", "Status"),
    "c45": ("c45", "Status"),
    "cart": ("cart", "Status"),
}
SCORE_A_ROW = """
import sys, pandas as pd, melonwood as mw
mw.load(sys.argv[1]).predict(pd.read_csv(sys.argv[2]))
"""


def cold_and_warm(job, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (run_python(*arguments, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    return {"Job": job, "Empty cache, s": cold, "Filled, s": warm, "Compiling, s": cold - warm}


def measured(options, folder):
    if options.wants(job := "The README's first command"):
        outputs = "--report", folder / "credit.html", "-o", folder / "credit.melon"
        command = "-m", "melonwood", "compare", CREDIT, *FIRST_COMMAND.split(), *outputs
        yield cold_and_warm(job, *command)

    table, saved, row = mw.read_table(CREDIT).dropna(), folder / "model.melon", folder / "row.csv"
    table[:1].to_csv(row, index=False)
    for name, (kind, target) in MODELS.items():
        if options.wants(name):
            model = mw.make_model(kind, mw.infer_task(table[target]))
            mw.save(model.fit(table.drop(columns=target), table[target]), saved)
            yield cold_and_warm(f"Load and score a row: {name}", "-c", SCORE_A_ROW, saved, row)
            command = "-m", "melonwood", "predict", saved, row
            yield cold_and_warm(f"`melonwood predict`: {name}", *command)


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        show(list(measured(options, Path(folder))))
