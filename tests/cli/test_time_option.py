import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.fixture
def sales(run):
    table = pd.DataFrame({"date": pd.date_range("2024", periods=90), "day": range(90)})
    table["sales"] = np.random.default_rng(0).normal(size=90)
    table.to_csv("sales.csv", index=False)
    return "sales.csv", "--target", "sales", "--model", "forest:n_estimators=10", "-o", "m.melon"


def test_a_file_in_time_order_is_tested_so_unless_overruled(run, sales):
    assert "time order of 'date'" in run("fit", *sales).out
    assert "out-of-bag" in run("fit", *sales, "--time", "none").out


def test_the_time_column_is_a_feature_though_it_counts_the_rows(run, sales):
    assert "time order of 'day'" in run("fit", *sales, "--time", "day").out
    assert list(mw.load("m.melon").feature_names_in_) == ["date", "day"]
    run("fit", *sales, "--time", "day", "--ignore", "day")
    assert list(mw.load("m.melon").feature_names_in_) == ["date"]
