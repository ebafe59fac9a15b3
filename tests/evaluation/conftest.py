import numpy as np
import pytest


@pytest.fixture
def signal():
    """300 rows whose class depends on the first two of four columns."""
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    return X, np.where(X[:, 0] + X[:, 1] + random.normal(size=300) > 0.8, "bad", "good")


@pytest.fixture
def noise():
    random = np.random.default_rng(1)
    return random.normal(size=(200, 3)), random.integers(2, size=200)


@pytest.fixture
def line():
    random = np.random.default_rng(2)
    X = random.normal(size=(200, 2))
    return X, 3 * X[:, 0] + random.normal(size=200)
