from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines, since a first call may compile.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A result and its reference that are both NaN do not agree, unless a test says `equal_nan=True`.
np.testing.assert_allclose = partial(np.testing.assert_allclose, equal_nan=False)


@pytest.fixture(autouse=True)
def _seeded():
    """A model without a `random_state` draws its seed from NumPy's global state."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def credit():
    """The credit table as X and y."""
    table = pd.read_csv(files("melonwood.datasets") / "credit.csv")
    return table.drop(columns="Status"), table["Status"]
