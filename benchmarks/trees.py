"""Single trees against scikit-learn's CART and, with `--weka`, Weka's J48.

scikit-learn gets float32 codes made beforehand. Our CART is fitted twice: on those codes, and on
the table as it is, where it also encodes the text and searches subsets of categories. J48's time is
the one that it reports for building the model, so it leaves out Java's start and reading the file.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from sklearn import tree

import melonwood as mw
from benchmarks.common.report import Ratio, note, show
from benchmarks.common.timing import best_time, warm_time

BUDGET = 0.3  # Seconds of repeats for each time


def both_times(ours, theirs):
    return warm_time(ours, BUDGET), best_time(theirs, BUDGET)


def race_cart(case):
    ours = case.estimator(mw, "DecisionTree")()
    theirs = case.estimator(tree, "DecisionTree")(random_state=0)
    X, y = case.numbers(keep_missing=True)
    fit = both_times(lambda: ours.fit(X, y), lambda: theirs.fit(X, y))
    batch = both_times(lambda: ours.predict(X), lambda: theirs.predict(X))
    row = both_times(lambda: ours.predict(X[:1]), lambda: theirs.predict(X[:1]))
    leaves = ours.get_n_leaves(), theirs.get_n_leaves()
    as_it_is = warm_time(lambda: ours.fit(case.X, case.y), BUDGET)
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


def rows(name, case, weka):
    races = race_cart(case)
    if weka and not case.is_regression:
        races["C4.5 fit, against J48"] = race_c45(case.X, case.y, weka)
    for job, (ours, theirs, our_leaves, their_leaves) in races.items():
        yield {
            "Table": name,
            "Rows": len(case.y),
            "Job": job,
            "Ours, ms": 1e3 * ours,
            "Peer, ms": 1e3 * theirs,
            "Speed-up": Ratio(theirs / ours),
            "Leaves": our_leaves,
            "Peer's leaves": their_leaves,
        }


def run(options):
    if not options.weka:
        note("J48 is left out. `--weka weka.jar` runs it.")
    show(row for table in options.tables() for row in rows(*table, options.weka))
