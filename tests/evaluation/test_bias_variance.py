import json

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import melonwood as mw


def wave(X):
    return np.sin(3 * X[:, 0])


@pytest.fixture
def waves():
    """A known function, and noise of variance 0.25."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (2000, 1))
    return X, wave(X) + random.normal(0, 0.5, 2000)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor()])
def test_bias_variance_and_noise_add_up_to_the_error(waves, model):
    # Each of the four is measured apart from the others, so only sampling error parts the sides.
    result = mw.bias_variance(model, *waves, truth=wave, rounds=20)
    assert result.bias + result.variance + result.noise == pytest.approx(result.loss, rel=0.04)
    assert result.noise == pytest.approx(0.25, rel=0.1)


def test_a_line_has_the_bias_and_variance_that_theory_gives(waves):
    result = mw.bias_variance(LinearRegression(), *waves, truth=wave(waves[0]))
    slope = np.sin(3) / 3 - np.cos(3)
    bias = 0.5 - np.sin(6) / 12 - slope**2 / 3
    assert result.bias == pytest.approx(bias, rel=0.06)
    assert result.variance == pytest.approx(2 * (bias + 0.25) / 2000, rel=0.4)


def test_without_the_true_function_noise_stays_in_the_bias(waves):
    result = mw.bias_variance(LinearRegression(), *waves, rounds=10)
    assert result.noise is None
    assert result.bias + result.variance == pytest.approx(result.loss)
    assert "noise cannot be told from bias" in str(result)


def test_repeated_measurements_give_the_noise(waves):
    X = waves[0].round(1)
    result = mw.bias_variance(DecisionTreeRegressor(), X, waves[1] - wave(waves[0]) + wave(X))
    assert result.noise == pytest.approx(0.25, rel=0.1)
    assert result.bias < 0.02


def test_zero_one_loss_follows_domingos(signal):
    X, y = signal
    best = np.where(X[:, 0] + X[:, 1] > 0.8, "bad", "good")
    result = mw.bias_variance(DecisionTreeClassifier(), X, y, truth=best, rounds=25)
    assert result.noise == pytest.approx((y != best).mean())
    assert result.bias + result.net_variance + result.net_noise == pytest.approx(result.loss)
    assert 0 < result.net_variance < result.variance
    assert 0 < result.net_noise < result.noise


def test_depth_trades_bias_for_variance(waves):
    options = {"param_name": "max_depth", "param_range": [1, 4, None], "rounds": 10}
    result = mw.bias_variance(DecisionTreeRegressor(), *waves, truth=wave, **options)
    assert result.curve.variance.iloc[2] > 5 * result.curve.variance[4]
    assert result.curve.bias[1] > result.curve.bias[4]
    assert (result.best, result.loss) == (4, result.curve.loss[4])
    assert json.loads(json.dumps(result.to_dict()))["curve"][2]["max_depth"] is None
    with pytest.raises(ValueError, match="go together"):
        mw.bias_variance(DecisionTreeRegressor(), *waves, param_name="max_depth")
