"""Models with monotonic constraints, exported."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw

LIMITS = {"rate": 1, "income": -1}


@pytest.mark.parametrize(
    "model",
    [
        mw.LinearClassifier(monotonic_cst=LIMITS),
        mw.ExtraTreesClassifier(4, monotonic_cst=LIMITS, random_state=0),
    ],
)
def test_wild_values_and_codes_get_the_models_answers(model, assert_agrees):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=list(LIMITS))
    y = X["rate"] / 50 - X["income"] / 50 + rng.normal(size=200) / 20 > 0
    X.loc[:9, "income"] = 99999999
    asked = pd.concat([X[5:15], X[10:20] * 1e6, X[20:30] * 30], ignore_index=True)
    assert_agrees(model.fit(X, y), asked)
