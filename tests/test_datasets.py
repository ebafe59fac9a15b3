import pytest

import melonwood as mw


@pytest.mark.parametrize(
    ("version", "shape", "gaps"),
    [("1.1", (4, 4), 0), ("2.0", (17, 7), 0), ("2.0α", (17, 7), 13), ("3.0", (17, 9), 0)],
)
def test_the_watermelon_tables(version, shape, gaps):
    table = mw.datasets.load_watermelon(version)
    assert (table.shape, table.isna().sum().sum(), table.columns[-1]) == (shape, gaps, "好瓜")


def test_credit():
    X, y = mw.datasets.load_credit(return_X_y=True)
    assert (X.shape, y.name, set(y)) == ((4454, 13), "Status", {"good", "bad"})
