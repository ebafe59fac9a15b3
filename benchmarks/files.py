"""Reading, encoding and scoring files: python benchmarks/files.py TABLES [read|encode|score]

TABLES is a folder that holds adult, ames, credit and fashion as Parquet files.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import best_time

import melonwood as mw
from melonwood.data.schema import Schema

LAUNCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def save_repeated(table, path, megabytes):
    header, body = pl.from_pandas(table).write_csv().encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.write(header + b"\n")
        file.writelines([body] * max(1, round(megabytes * 1e6 / len(body))))
    return path


def read(tables, scratch):
    random, rows = np.random.default_rng(0), 1_500_000
    kinds = {
        "adult, repeated": lambda: pd.read_parquet(tables / "adult.parquet"),
        "fashion, repeated": lambda: pd.read_parquet(tables / "fashion.parquet").head(5000),
        "20 columns of floats": lambda: pd.DataFrame(random.normal(size=(25_000, 20))).add_prefix(
            "x"
        ),
        "unique ids, times, amounts": lambda: pd.DataFrame(
            {
                "id": "customer-" + pd.Series(random.permutation(rows) + 10**9).astype(str),
                "time": pd.to_datetime(random.integers(0, 10**9, rows), unit="s").astype(str),
                "amount": random.normal(size=rows),
                "class": random.choice(["good", "bad"], rows),
            }
        ),
    }
    print("| CSV | MB | read_table, s | pandas.read_csv, s |\n| --- | --- | --- | --- |")
    for name, make in kinds.items():
        path = save_repeated(make(), scratch / "read.csv", 100)
        ours, theirs = (best_time(lambda f=f, p=path: f(p)) for f in (mw.read_table, pd.read_csv))
        print(f"| {name} | {path.stat().st_size / 1e6:.0f} | {ours:.2f} | {theirs:.2f} |")


def encode(tables, scratch):
    frames = {
        name: pd.read_parquet(tables / f"{name}.parquet").iloc[:30_000, :-1]
        for name in ("credit", "adult", "ames", "fashion")
    }
    frames["wide"] = pd.DataFrame(np.random.default_rng(0).random((200, 5000))).add_prefix("x")
    print("| Table | Shape | Learn and encode, ms | One row: pandas, ms | Polars, ms | Dict, ms |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, frame in frames.items():
        schema = Schema.learn(frame)
        times = [best_time(lambda f=frame: Schema.learn_and_encode(f, n_jobs=None), 0.2)]
        for row in (frame[:1], pl.from_pandas(frame[:1]), frame[:1].to_dict("records")[0]):
            times.append(best_time(lambda s=schema, r=row: s.encode(r), 0.1))
        print(f"| {name} | {frame.shape} |", " | ".join(f"{t * 1e3:.3f}" for t in times), "|")


def measured(*arguments):
    """The seconds and peak megabytes of a Python process."""
    # Through a small parent, since a child's peak starts at its parent's size.
    start = time.perf_counter()
    command = [sys.executable, "-c", LAUNCH, sys.executable, *map(str, arguments)]
    kilobytes = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, int(kilobytes) / 1e3


def score(tables, scratch):
    table = pd.read_parquet(tables / "credit.parquet")
    model = mw.RandomForestClassifier(random_state=0).fit(table.iloc[:, :-1], table.iloc[:, -1])
    mw.save(model, scratch / "model.melon")
    jobs = {"import pandas and scikit-learn": ["-c", "import pandas, sklearn.ensemble"]}
    for megabytes in (0.25, 15, 150):
        path = save_repeated(table, scratch / f"{megabytes}.csv", megabytes)
        jobs[f"predict {megabytes} MB"] = [
            *("-m", "melonwood", "predict", scratch / "model.melon", path),
            *("-o", scratch / "out.csv"),
        ]
    measured(*jobs["predict 0.25 MB"])  # Compiles.
    print("| Job | Seconds | Peak MB |\n| --- | --- | --- |")
    for name, arguments in jobs.items():
        print("| {} | {:.2f} | {:.0f} |".format(name, *measured(*arguments)))


if __name__ == "__main__":
    for part in (read, encode, score):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(sys.argv[1]), Path(folder))
            print()
