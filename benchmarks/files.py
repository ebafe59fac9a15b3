"""Reading small and large CSV files beside pandas, encoding a data frame, and scoring a file."""

import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import melonwood as mw
from benchmarks.common.report import Ratio, show
from benchmarks.common.timing import (
    run_python,
    size,
    warm_time,
)
from melonwood.data.schema import Schema

# A small parent reports the peak, since a child's peak starts at its parent's size.
LAUNCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def floats(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")


def records():
    random, rows = np.random.default_rng(0), size(1_500_000, 1_000)
    return pd.DataFrame(
        {
            "id": "customer-" + pd.Series(random.permutation(rows) + 10**9).astype(str),
            "time": pd.to_datetime(random.integers(0, 10**9, rows), unit="s").astype(str),
            "amount": random.normal(size=rows),
            "class": random.choice(["good", "bad"], rows),
        }
    )


def save_repeated(table, path, megabytes):
    import polars as pl

    header, body = pl.from_pandas(table).write_csv().encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.write(header + b"\n")
        file.writelines([body] * max(1, round(size(megabytes, 0.5) * 1e6 / len(body))))
    return path


def read(name, table, megabytes, folder):
    path = save_repeated(table, folder / "read.csv", megabytes)
    ours, theirs = (warm_time(partial(reader, path)) for reader in (mw.read_table, pd.read_csv))
    return {
        "CSV": name,
        "MB": path.stat().st_size / 1e6,
        "`read_table`, ms": 1e3 * ours,
        "`pandas.read_csv`, ms": 1e3 * theirs,
        "Speed-up": Ratio(theirs / ours),
    }


def encode(name, frame):
    import polars as pl

    schema, row = Schema.learn(frame), frame[:1]
    whole = warm_time(partial(Schema.learn_and_encode, frame, n_jobs=None), 0.2)
    rows = {"pandas": row, "Polars": pl.from_pandas(row), "dict": row.to_dict("records")[0]}
    return {
        "Table": name,
        "Rows": len(frame),
        "Columns": frame.shape[1],
        "Learn and encode, ms": 1e3 * whole,
    } | {
        f"One row, {form}, µs": 1e6 * warm_time(partial(schema.encode, row), 0.1)
        for form, row in rows.items()
    }


def score(name, case, folder):
    forest = case.estimator(mw, "RandomForest")(random_state=0).fit(case.X, case.y)
    mw.save(forest, model := folder / "model.melon")
    jobs = {"Importing pandas and scikit-learn": ["-c", "import pandas, sklearn.ensemble"]}
    for megabytes in 0.25, 15, 150:
        path = save_repeated(case.X.join(case.y), folder / f"{megabytes}.csv", megabytes)
        command = ["-m", "melonwood", "predict", model, path, "-o", folder / "out.csv"]
        if len(jobs) == 1:
            run_python(*command)  # So that no compiling is timed.
        jobs[f"`melonwood predict` of {megabytes} MB of {name}"] = command
    for job, command in jobs.items():
        seconds, kilobytes = run_python("-c", LAUNCH, sys.executable, *command)
        yield {"Job": job, "Seconds": seconds, "Peak, MB": int(kilobytes) / 1e3}


def run(options):
    usual = ["credit", "ames", "adult", "married", "fashion", "grants"]
    cases = dict(options.tables(only=None if options.patterns else usual))
    # Up to four million cells, so that a wide table's text is repeated too
    csvs = {
        name: case.X.join(case.y)[: 4_000_000 // case.X.shape[1]] for name, case in cases.items()
    }
    made_up = {
        "20 columns of floats": partial(floats, 25_000, 20),
        "Identifiers, times and amounts": records,
    }
    frames = {name: case.X[:30_000] for name, case in cases.items()}
    frames.update(options.made({"Wide, made up": partial(floats, 200, 5_000)}))
    with tempfile.TemporaryDirectory() as folder:
        show(read(*csv, 0, Path(folder)) for csv in csvs.items())  # Each table once
        show(read(*csv, 100, Path(folder)) for csv in [*csvs.items(), *options.made(made_up)])
        show(itertools.starmap(encode, frames.items()))
        if "credit" in cases:
            show(score("credit", cases["credit"], Path(folder)))
