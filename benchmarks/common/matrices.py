"""Made-up sparse matrices.

The text is a corpus as TF-IDF, with 50,000 words that follow Zipf's law. The one-hot tables are
what a ColumnTransformer makes of a few numbers and categories.
"""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common.timing import size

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


MATRICES = {
    "text-2": partial(text, classes=2),
    "text-20": partial(text, classes=20),
    "text-number": partial(text, classes=0),
    "one-hot-narrow": partial(one_hot, levels=[2, 5, 6, 7, 9, 15, 16, 40]),
    "one-hot-medium": partial(one_hot, levels=[2, 5, 7, 15, 16, 40, 100, 200]),
    "one-hot-wide": partial(one_hot, levels=[2, 5, 7, 15, 40, 200, 1000, 5000]),
}


def split(X, y):
    """Four fifths of the rows to train on, and the rest."""
    rows = len(y) * 4 // 5
    return (X[:rows], y[:rows] * 1), (X[rows:], y[rows:] * 1)


def made(name):
    """A matrix with 20,000 training rows, split."""
    return split(*MATRICES[name](size(25_000, 500)))
