"""The search for a calibration ends at the best one, also where that lies on a bound."""

import numpy as np
import pytest

from melonwood._model.calibration import Calibration


@pytest.mark.parametrize("seed", range(12))
def test_scores_that_say_nothing_give_the_prior(seed):
    rng = np.random.default_rng(seed)
    codes = (np.arange(1000) < 50).astype(np.int32)
    votes = rng.binomial(30, rng.beta(0.8, 15, 1000)) / 30
    scores = np.column_stack([1 - votes, votes])
    found = Calibration.learn(scores, codes, np.ones(1000)).apply(scores)
    assert found[:, 1].mean() == pytest.approx(0.05, abs=2e-4)
