"""Learning a regressor's prediction intervals from its held-out errors."""
