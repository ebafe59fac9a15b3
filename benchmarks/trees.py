"""Single trees against scikit-learn's CART and Weka's J48.

    python benchmarks/trees.py TABLES [--weka weka.jar] [--only adult letter]

TABLES is a folder of Parquet files whose last column is the target. scikit-learn gets float32 codes
made beforehand. Our CART runs twice: on those codes, and on the table as it is, where it also
encodes the text and searches subsets of categories. J48's time is the one that it reports for
building the model, so it leaves out Java's start and reading the file.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.tree

import melonwood as mw


def best_time(work, repeats=5, budget=2.0):
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def as_codes(cells):
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float32, na_value=np.nan)
    return np.where(cells.isna(), np.nan, cells.factorize(sort=True)[0]).astype(np.float32)


def race_cart(X, y):
    name = "DecisionTreeRegressor" if y.dtype.kind in "iuf" else "DecisionTreeClassifier"
    ours, theirs = getattr(mw, name)(), getattr(sklearn.tree, name)(random_state=0)
    codes = np.column_stack([as_codes(cells) for _, cells in X.items()])
    target = y.to_numpy() if y.dtype.kind in "iuf" else y.factorize()[0]
    seconds = best_time(lambda: theirs.fit(codes, target))
    races = {}
    for label, data in {"the table as it is": (X, y), "the same codes": (codes, target)}.items():
        ours.fit(*(part[:500] for part in data))
        times = best_time(lambda data=data: ours.fit(*data)), seconds
        races[f"CART on {label}, scikit-learn"] = *times, ours.get_n_leaves(), theirs.get_n_leaves()
    return races


def j48(table, jar, *options):
    """What J48 prints for a table. Categories are named by position, in melonwood's order."""
    header, columns = ["@relation table"], {}
    for position, (_, cells) in enumerate(table.items()):
        kind = "numeric"
        if cells.dtype.kind not in "iuf":
            cells = cells.astype("category")
            kind = "{" + ",".join(map(str, range(len(cells.cat.categories)))) + "}"
            cells = cells.cat.codes.astype("Int64").mask(cells.isna())
        header.append(f"@attribute x{position} {kind}")
        columns[position] = cells
    rows = pd.DataFrame(columns).to_csv(header=False, index=False, na_rep="?")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.arff")
        path.write_text("\n".join([*header, "@data", rows]))
        command = ["java", "-cp", jar, "weka.classifiers.trees.J48", "-t", path, "-no-cv", *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def race_c45(X, y, jar):
    ours = mw.C45Classifier().fit(X, y)
    printed = j48(X.assign(**{"the target": y}), jar)
    seconds = float(re.search(r"build model: ([\d.]+)", printed)[1])
    leaves = int(re.search(r"Number of Leaves\s*:\s*(\d+)", printed)[1])
    return best_time(lambda: ours.fit(X, y)), seconds, ours.get_n_leaves(), leaves


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("--weka", type=Path, help="weka.jar; without it, only CART is raced")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="some of the tables")
    arguments = parser.parse_args()
    print(
        "| Table | Rows | Tree and peer | Ours, s | Peer, s | Speed-up | Leaves | Peer's leaves |"
    )
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    for path in sorted(arguments.tables.glob("*.parquet")):
        if arguments.only and path.stem not in arguments.only:
            continue
        X = pd.read_parquet(path)
        y = X.pop(X.columns[-1])
        races = race_cart(X, y)
        if arguments.weka and y.dtype.kind not in "iuf":
            races["C4.5, J48"] = race_c45(X, y, arguments.weka)
        for name, (ours, theirs, our_leaves, their_leaves) in races.items():
            print(
                f"| {path.stem} | {len(X):,} | {name} | {ours:.3f} | {theirs:.3f} "
                f"| {theirs / ours:.1f}× | {our_leaves:,} | {their_leaves:,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
