"""Trees and forests on sparse matrices, against scikit-learn's.

    python benchmarks/sparse.py [--rows 20000] [--trees 100] [--table text-2] [--model forest]

The text is a made-up corpus as TF-IDF, with 50,000 words that follow Zipf's law. The one-hot tables
are what a ColumnTransformer makes of a few numbers and categories. Each side has its defaults and
runs in a fresh process; its score is the accuracy, or R², on a quarter as many new rows.
For ten times the size: --rows 200000 --trees 10.
"""

import argparse
import os
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder
from timing import best_time, in_fresh_process, time_and_memory

import melonwood as mw

WORDS, TOPICS, TOPIC_WORDS = 50_000, 20, 2_000


def text(rows, classes):
    """Documents of about 150 words. A quarter come from two topics, and the rest from no topic."""
    random = np.random.default_rng(0)

    def zipf(words, size):
        odds = 1 / (np.arange(words) + 2.7)
        return (odds.cumsum() / odds.sum()).searchsorted(random.random(size))

    lengths = random.lognormal(4.7, 0.8, rows).astype(int) + 5
    document, topics = np.arange(rows).repeat(lengths), random.integers(TOPICS, size=(2, rows))
    words, source = zipf(WORDS, len(document)), random.random(len(document))
    vocabularies = np.array(
        [100 + random.permutation(WORDS - 100)[:TOPIC_WORDS] for _ in range(TOPICS)]
    )
    topical = np.flatnonzero(source < 0.25)
    topic = topics[(source[topical] < 0.1).astype(int), document[topical]]
    words[topical] = vocabularies[topic, zipf(TOPIC_WORDS, len(topical))]
    cells = document.astype(np.int32), random.permutation(WORDS).astype(np.int32)[words]
    counts = sparse.csr_array((np.ones(len(words)), cells), (rows, WORDS))
    X = TfidfTransformer().fit_transform(counts)
    if classes:
        return X, topics[0] % classes
    return X, [1, 0.5] @ random.normal(size=TOPICS)[topics] + random.normal(0, 0.3, rows)


def one_hot(rows, levels):
    """Four numbers, and categories with so many levels each, some far commoner than others."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(rows, 4))
    codes = (np.array(levels) * random.random((rows, len(levels))) ** 3).astype(int)
    effects = [random.normal(size=count)[own] for count, own in zip(levels, codes.T, strict=True)]
    score = sum(effects) + effects[0] * numbers[:, 0] + numbers[:, 1] + random.normal(size=rows)
    X = sparse.hstack([numbers, OneHotEncoder().fit_transform(codes)], format="csr")
    return X, score > np.median(score)


TABLES = {
    "text-2": partial(text, classes=2),
    "text-20": partial(text, classes=20),
    "text-number": partial(text, classes=0),
    "one-hot-narrow": partial(one_hot, levels=[2, 5, 6, 7, 9, 15, 16, 40]),
    "one-hot-medium": partial(one_hot, levels=[2, 5, 7, 15, 16, 40, 100, 200]),
    "one-hot-wide": partial(one_hot, levels=[2, 5, 7, 15, 40, 200, 1000, 5000]),
}
MODELS = {
    "forest": (ensemble, "RandomForest"),
    "extra": (ensemble, "ExtraTrees"),
    "tree": (tree, "DecisionTree"),
}


def measure(is_ours, name, table, options):
    X, y = TABLES[table](options.rows * 5 // 4)
    train, test = (X[: options.rows], y[: options.rows]), (X[options.rows :], y[options.rows :])
    module, kind = MODELS[name]
    kind += "Regressor" if y.dtype.kind == "f" else "Classifier"
    model = getattr(mw if is_ours else module, kind)(random_state=0)
    is_forest = module is ensemble
    if is_ours:  # So that no compiling is timed.
        model.set_params(max_depth=3, **{"n_estimators": 10} if is_forest else {})
        model.fit(*train).predict(test[0])
        model.set_params(max_depth=None)
    if is_forest:
        model.set_params(n_estimators=options.trees, n_jobs=options.jobs)
    fit, memory = time_and_memory(lambda: model.fit(*train))
    return fit, memory, best_time(lambda: model.predict(test[0])), model.score(*test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--model", nargs="+", choices=MODELS, default=["forest"])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    # The C library then gives freed arrays back, so that a fit cannot reuse the corpus's memory.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "131072"

    print("Each cell holds melonwood's figure, and then scikit-learn's.\n")
    print("| Table | Model | Fit | Speed-up | Memory | Predict | Score |")
    print("| --- | --- | --- | ---: | --- | --- | --- |")
    for table in options.table:
        for name in options.model:
            sides = [
                in_fresh_process(measure, ours, name, table, options) for ours in (True, False)
            ]
            fit, memory, predict, score = zip(*sides, strict=True)
            print(
                f"| {table} | {name} | {fit[0]:.2f} s, {fit[1]:.2f} s | {fit[1] / fit[0]:.1f}× "
                f"| {memory[0]:.0f} MB, {memory[1]:.0f} MB "
                f"| {predict[0]:.3f} s, {predict[1]:.3f} s "
                f"| {score[0]:.3f}, {score[1]:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
