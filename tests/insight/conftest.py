import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture(params=["two classes", "five classes", "ten classes", "hard votes", "numbers"])
def fitted(request):
    """A small forest of each kind of leaf, on text, gaps and infinities; and its X and y."""
    random, rows = np.random.default_rng(0), 120
    X = pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "colour": random.choice(np.array([*"abcde", None]), rows),
            "gappy": np.where(random.random(rows) < 0.3, np.nan, random.integers(0, 5, rows)),
            "wild": random.choice([-np.inf, 0, 1, np.inf, np.nan], rows),
            "constant": 1.0,
        }
    )
    y = X["size"] + (X["colour"] == "b") + X["gappy"].isna() + random.normal(0, 0.4, rows)
    if request.param == "numbers":
        return mw.RandomForestRegressor(12, smoothing=2, random_state=0).fit(X, y), X, y
    classes = {"five classes": 5, "ten classes": 10}.get(request.param, 2)
    y = "c" + pd.qcut(y, classes, labels=False).astype(str)
    voting = "hard" if request.param == "hard votes" else "soft"
    forest = mw.RandomForestClassifier(12, smoothing=2, voting=voting, random_state=0)
    return forest.fit(X, y), X, y


@pytest.fixture
def flips():
    """A binary signal with 25% flips, and a uniform noise column."""
    random = np.random.default_rng(1)
    X = pd.DataFrame({"noise": random.random(2000), "signal": random.integers(0, 2, 2000)})
    return X, X["signal"] ^ (random.random(2000) < 0.25)
