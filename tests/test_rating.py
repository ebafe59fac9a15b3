import numpy as np
import pandas as pd
import pytest

import melonwood as mw


def test_the_formula():
    assert mw.weighted_rating(9, 30, prior_votes=10, prior_mean=5) == 8


def test_the_defaults_come_from_the_votes():
    means = pd.Series([10, 8, 6, np.nan], list("abcd"))
    overall = (10 * 1 + 8 * 9 + 6 * 90) / 100
    ratings = mw.weighted_rating(means, [1, 9, 90, 0], top=2)
    expected = [(10 + 9 * overall) / 10, (8 + overall) / 2, (540 + 9 * overall) / 99, overall]
    pd.testing.assert_series_equal(ratings, pd.Series(expected, means.index), check_names=False)


def test_two_series_are_matched_by_label():
    means, votes = pd.Series({"a": 9, "b": 1}), pd.Series({"b": 10, "a": 30})
    ratings = mw.weighted_rating(means, votes, prior_votes=10, prior_mean=5)
    assert ratings.to_dict() == {"a": 8, "b": 3}
    with pytest.raises(ValueError, match="by position"):
        mw.weighted_rating(means, votes.reset_index(drop=True))


def test_one_mean_serves_many_counts():
    assert mw.weighted_rating(9, [0, 10, 30], prior_votes=10, prior_mean=5).tolist() == [5, 7, 8]


@pytest.mark.parametrize(
    ("means", "votes", "message"),
    [([1], [1, 2], "shape"), ([1], [-1], "negative"), ([np.nan], [1], "NaN"), ([1], [0], "vote")],
)
def test_wrong_input_is_named(means, votes, message):
    with pytest.raises(ValueError, match=message):
        mw.weighted_rating(means, votes)
