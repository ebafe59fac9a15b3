"""Ratings that do not trust a mean of few votes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from melonwood.data.targets import encode_numbers


def weighted_rating(
    mean: Any,
    votes: Any,
    *,
    prior_votes: float | None = None,
    top: int = 50,
    prior_mean: float | None = None,
) -> Any:
    """Shrink each item's mean R, over v votes, toward the overall mean C: (v·R + m·C) / (v + m).

    Parameters
    ----------
    mean : float or array-like
        Each item's mean rating. It may be a gap where the item has no votes.
    votes : float or array-like
        Each item's number of votes.
    prior_votes : float, optional
        m. By default, the fewest votes among the `top` items with the most votes.
    top : int, default=50
    prior_mean : float, optional
        C. By default, the mean of all the votes cast.

    Returns
    -------
    float, ndarray or Series
        Shaped like `mean`. An item with no votes gets C.
    """
    if np.size(mean) != np.size(votes):
        raise ValueError(f"mean has {np.size(mean):,} items but votes has {np.size(votes):,}.")
    counts = encode_numbers(np.atleast_1d(votes), None, "votes")
    if (counts < 0).any():
        raise ValueError(f"votes is negative in row {(counts < 0).argmax()}, counting from 0.")
    means = encode_numbers(np.where(counts > 0, mean, 0), None, "mean")
    check_scalar(top, "top", (int, np.integer), min_val=1)
    if not counts.any() and prior_mean is None:
        raise ValueError("No item has a vote, so there is no overall mean. Pass prior_mean.")
    if prior_mean is None:
        prior_mean = float(means @ counts / counts.sum())
    if prior_votes is None:
        prior_votes = float(min(np.sort(counts[counts > 0])[-top:], default=0))
    if not (0 <= prior_votes < np.inf and np.isfinite(prior_mean)):
        raise ValueError("prior_votes must be finite and not negative, and prior_mean finite.")
    trust = np.divide(counts, counts + prior_votes, out=np.zeros_like(counts), where=counts > 0)
    ratings = trust * means + (1 - trust) * prior_mean
    if isinstance(mean, pd.Series):
        return pd.Series(ratings, mean.index, name="weighted_rating")
    return ratings if np.ndim(mean) else float(ratings[0])
