"""Single trees against scikit-learn's CART and Weka's J48.

    python benchmarks/trees.py TABLES [--weka weka.jar] [--only adult letter]

TABLES is a folder of Parquet files whose last column is the target. scikit-learn gets float32 codes
made beforehand. Our CART is fitted twice: on those codes, and on the table as it is, where it also
encodes the text and searches subsets of categories. J48's time is the one that it reports for
building the model, so it leaves out Java's start and reading the file.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import sklearn.tree
from tables import read, real_tables
from timing import best_time

import melonwood as mw

BUDGET = 0.3  # Seconds of repeats for each time


def race(ours, theirs):
    ours()  # Loads the compiled code.
    return best_time(ours, BUDGET), best_time(theirs, BUDGET)


def race_cart(case):
    name = "DecisionTreeRegressor" if case.is_regression else "DecisionTreeClassifier"
    ours, theirs = getattr(mw, name)(), getattr(sklearn.tree, name)(random_state=0)
    X, y = case.numbers(keep_gaps=True)
    fit = race(lambda: ours.fit(X, y), lambda: theirs.fit(X, y))
    batch = race(lambda: ours.predict(X), lambda: theirs.predict(X))
    row = race(lambda: ours.predict(X[:1]), lambda: theirs.predict(X[:1]))
    leaves = ours.get_n_leaves(), theirs.get_n_leaves()
    as_it_is = best_time(lambda: ours.fit(case.X, case.y), BUDGET)
    return {
        "CART fit": (*fit, *leaves),
        "CART fit, the table as it is": (as_it_is, fit[1], ours.get_n_leaves(), leaves[1]),
        "CART prediction": (*batch, *leaves),
        "CART prediction, one row": (*row, *leaves),
    }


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
    return best_time(lambda: ours.fit(X, y), BUDGET), seconds, ours.get_n_leaves(), leaves


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("--weka", type=Path, help="weka.jar; without it, only CART is raced")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="some of the tables")
    arguments = parser.parse_args()
    print("| Table | Rows | Job | Ours, ms | Peer, ms | Speed-up | Leaves | Peer's leaves |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    for table, path in real_tables(arguments.tables).items():
        if arguments.only and table not in arguments.only:
            continue
        case = read(path)
        races = race_cart(case)
        if arguments.weka and not case.is_regression:
            races["C4.5 fit, against J48"] = race_c45(case.X, case.y, arguments.weka)
        for job, (ours, theirs, our_leaves, their_leaves) in races.items():
            print(
                f"| {table} | {len(case.y):,} | {job} | {ours * 1e3:,.3f} | {theirs * 1e3:,.3f} "
                f"| {theirs / ours:.1f}× | {our_leaves:,} | {their_leaves:,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
