"""What a model says before a fit."""

import pytest
from sklearn.exceptions import NotFittedError

import melonwood as mw


@pytest.mark.parametrize("name", ["n_outputs_", "n_features_in_", "schema_"])
def test_a_fitted_attribute_asks_for_a_fit(name):
    with pytest.raises(NotFittedError, match="Call fit first"):
        getattr(mw.LinearRegressor(), name)
