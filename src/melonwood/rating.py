"""Ratings that do not trust a mean of few votes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.parameters import Count, check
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
        Each item's mean rating. It may be missing where the item has no votes.
    votes : float or array-like
        Each item's number of votes. Two Series are matched by their index.
    prior_votes : float, optional
        m. By default, the fewest votes among the `top` items with the most votes.
    top : int, default=50
        How many of the most voted items set the default `prior_votes`.
    prior_mean : float, optional
        C. By default, the mean of all the votes cast.

    Returns
    -------
    float, ndarray or Series
        A rating for each item. An item with no votes gets C.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.weighted_rating([5.0, 4.0], [1, 99], prior_votes=9, prior_mean=3).round(2).tolist()
    [3.2, 3.92]
    """
    labelled = next((part for part in (mean, votes) if isinstance(part, pd.Series)), None)
    mean, votes = _paired(mean, votes)
    counts = encode_numbers(votes.ravel(), None, "votes")
    if (counts < 0).any():
        raise InputError(f"votes is negative in row {(counts < 0).argmax()}, counting from 0.")
    means = encode_numbers(np.where(counts > 0, mean.ravel(), 0), None, "mean")
    check("top", top, Count)
    if not counts.any() and prior_mean is None:
        raise InputError("No item has a vote, so there is no overall mean. Pass prior_mean.")
    if prior_mean is None:
        prior_mean = float(means @ counts / counts.sum())
    if prior_votes is None:
        prior_votes = float(min(np.sort(counts[counts > 0])[-top:], default=0))
    if not (0 <= prior_votes < np.inf and np.isfinite(prior_mean)):
        raise InputError("prior_votes must be finite and not negative, and prior_mean finite.")
    trust = np.divide(counts, counts + prior_votes, out=np.zeros_like(counts), where=counts > 0)
    ratings = trust * means + (1 - trust) * prior_mean
    if labelled is not None:
        return pd.Series(ratings, labelled.index, name="weighted_rating")
    return ratings.reshape(mean.shape) if mean.ndim else float(ratings[0])


def _paired(mean: Any, votes: Any) -> tuple[NDArray[Any], ...]:
    """Both in one shape. A single number serves every item, and two Series meet by label."""
    both_labelled = isinstance(mean, pd.Series) and isinstance(votes, pd.Series)
    if both_labelled and not mean.index.equals(votes.index):
        if not (votes.index.is_unique and mean.index.isin(votes.index).all()):
            raise InputError(
                "mean and votes are matched by their index, but votes does not have each of "
                "mean's labels once. To match them by position, pass votes.to_numpy()."
            )
        votes = votes.reindex(mean.index)
    mean, votes = np.asarray(mean), np.asarray(votes)
    if mean.ndim and votes.ndim and mean.shape != votes.shape:
        raise InputError(f"mean has the shape {mean.shape}, but votes has {votes.shape}.")
    return np.broadcast_arrays(mean, votes)
