from importlib.resources import files

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines, since a first call may compile.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def credit():
    """The credit table as X and y."""
    table = pd.read_csv(files("melonwood.datasets") / "credit.csv")
    return table.drop(columns="Status"), table["Status"]
