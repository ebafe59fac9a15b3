import numpy as np
import pandas as pd
import pytest

from melonwood.data.schema import Schema
from melonwood.data.time_order import time_order

DAYS = np.arange(200)
RANDOM = np.random.default_rng(0)
STRAYS = np.where(DAYS % 25 == 7, RANDOM.integers(200, size=200), DAYS)


def ranks_of(**columns):
    table = pd.DataFrame({n: pd.to_datetime(days, unit="D") for n, days in columns.items()})
    return time_order(*Schema.learn_and_encode(table.assign(x=1.0)))


@pytest.mark.parametrize(
    "days",
    [DAYS, DAYS[::-1], DAYS // 40, STRAYS, DAYS % 20, DAYS % 4, DAYS // 5 + DAYS * 7 % 3],
    ids=["rising", "falling", "ties", "strays", "by entity", "short series", "rough"],
)
def test_an_ordered_table_gets_the_rank_of_each_date(days):
    assert ranks_of(day=days).tolist() == np.unique(days, return_inverse=True)[1].tolist()


@pytest.mark.parametrize(
    "days",
    [DAYS * 0, DAYS // 100, DAYS[:5], np.where(DAYS % 2, DAYS, np.nan)],
    ids=["one date", "two dates", "few rows", "half missing"],
)
def test_too_few_dates_show_no_order(days):
    assert ranks_of(day=days) is None


def test_shuffled_dates_show_no_order():
    for rows in [12, 20, 50, 200] * 10:
        assert ranks_of(day=RANDOM.integers(rows, size=rows)) is None


def test_numbers_are_no_dates():
    assert time_order(*Schema.learn_and_encode(DAYS[:, None])) is None


def test_a_missing_date_is_that_of_the_row_above():
    ranks = ranks_of(day=np.where(np.isin(DAYS, [0, 9]), np.nan, DAYS))
    assert ranks[:11].tolist() == [0, 0, 1, 2, 3, 4, 5, 6, 7, 7, 8]


def test_the_date_of_the_row_is_preferred_to_that_of_its_entity():
    ranks = ranks_of(born=RANDOM.permutation(200), joined=DAYS // 10, ordered=DAYS % 10)
    assert ranks.tolist() == (DAYS % 10).tolist()
