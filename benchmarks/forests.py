"""Race melonwood's forests against their peers, at equal settings.

python benchmarks/forests.py FOLDER            the Parquet tables in FOLDER, then synthetic ones
python benchmarks/forests.py FOLDER -k letter  only the tables whose names hold this text
"""

import argparse
import sys

import numpy as np
import pandas as pd
from peers import OURS, PEERS
from tables import SHAPES, read, real_tables
from timing import best_time, in_fresh_process, time_and_memory


def measure(library, name, path):
    case = read(path) if path else SHAPES[name]()
    # Peers get gaps filled in for free; on the table that is about gaps, melonwood keeps them.
    X, y = case.numbers(keep_gaps=library in OURS and not path)
    weights = None if case.weights is None else case.weights[case.train]
    X_new, y_new, X, y = X[~case.train], y[~case.train], X[case.train], y[case.train]
    forest = (OURS | PEERS)[library](case)
    few = slice(None, None, max(1, len(y) // 200))
    forest.fit(X[few], y[few], None if weights is None else weights[few])  # Loads its code.

    fit, memory = time_and_memory(lambda: forest.fit(X, y, weights))
    if fit < 3:
        fit = min(fit, best_time(lambda: forest.fit(X, y, weights)))

    output = forest.predict(X_new)
    if case.is_regression:
        score = 1 - np.mean((output - y_new) ** 2) / y_new.var()
    else:
        score = np.mean(output.argmax(axis=1) == y_new)
    return {
        "fit s": fit,
        "batch ms": best_time(lambda: forest.predict(X_new), 0.4) * 1e3,
        "row µs": best_time(lambda: forest.predict(X_new[:1]), 0.1) * 1e6,
        "peak MB": memory,
        "size MB": forest.size() / 1e6,
        "score": score,
    }


def race(name, path, libraries):
    results = {}
    for library in libraries:
        try:
            results[library] = in_fresh_process(measure, library, name, path)
        except Exception as error:
            print(f"{library} failed on {name}: {error!r:.200}", file=sys.stderr)
    return pd.DataFrame(results).T


def ratios(results):
    """Our lead over the fastest peer in each respect; the rest is against scikit-learn."""
    ours, peers = results.loc["melonwood"], results.drop(index=list(OURS))
    best, theirs = peers.min(), results.reindex(["scikit-learn"]).iloc[0]
    return {
        "fit": best["fit s"] / ours["fit s"],
        "fit in full": best["fit s"] / results.loc["melonwood in full", "fit s"],
        "batch": best["batch ms"] / ours["batch ms"],
        "row": best["row µs"] / ours["row µs"],
        "less memory": max(theirs["peak MB"], 1) / max(ours["peak MB"], 1),
        "smaller file": theirs["size MB"] / ours["size MB"],
        "score, points": 100 * (ours["score"] - theirs["score"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("-k", nargs="+", default=[""], help="only tables whose names hold this")
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    options = parser.parse_args()
    for tables in real_tables(options.folder), dict.fromkeys(SHAPES):
        rows = {}
        for name, path in tables.items():
            if any(text in name for text in options.k):
                results = race(name, path, [*OURS, *options.peers])
                print(f"\n{name}\n{results.to_string(float_format='{:.4g}'.format)}", flush=True)
                rows[name] = ratios(results)
        if rows:
            table = pd.DataFrame(rows).T
            table.loc["geometric mean"] = np.exp(np.log(table.iloc[:, :-1]).mean())
            print(f"\n{table.to_string(float_format='{:.1f}'.format, na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
