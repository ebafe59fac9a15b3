"""Tables and small forests for the tests of ensembles."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import melonwood as mw


def table(classes, rows=300):
    """Numbers, categories and a date, with missing values. 0 classes: a numeric target."""
    rng = np.random.default_rng(classes)
    x, colour = rng.normal(size=rows), rng.choice(list("abcdefg"), rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    y = x + np.isin(colour, list("adg")) + 2 * (day.day_of_week > 4) + rng.normal(size=rows) / 2
    X = pd.DataFrame({"x": x, "colour": colour, "day": day, "noise": rng.normal(size=rows)})
    X = X.mask(rng.random(X.shape) < 0.05)
    return X, np.array(list("pqrs"))[pd.qcut(y, classes, labels=False)] if classes else y


def forest_for(classes, **settings):
    kind = mw.RandomForestClassifier if classes else mw.RandomForestRegressor
    plain = {"calibration": None} if classes else {}
    return kind(n_estimators=6, random_state=0, **plain, **settings)


def scores(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)
