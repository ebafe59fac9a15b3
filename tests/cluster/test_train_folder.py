"""`train_folder` keeps the promises of `train`."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw

FOREST = "forest:n_estimators=20"


@pytest.fixture
def table():
    """The level wanders, so a day's neighbours give it away but its past does not."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=600)
    return pd.DataFrame({"day": days, "x": rng.random(600), "y": rng.normal(size=600).cumsum()})


def train(table, folder, **options):
    for start in 0, 300:
        table[start : start + 300].to_parquet(folder / f"{start}.parquet", index=False)
    return mw.train_folder(FOREST, folder, "y", **options)


def test_rows_in_time_order_are_scored_on_later_ones(table, tmp_path):
    result = train(table, tmp_path)[1]
    assert "time order of 'day'" in result.design
    assert result.score == pytest.approx(mw.train(FOREST, table[["day", "x"]], table["y"])[1].score)
    flattered = train(table, tmp_path, time=False)[1]
    assert flattered.design == "out-of-bag predictions"
    assert flattered.score < result.score / 2


def test_rows_in_no_order_are_tried_on_later_dates(table, tmp_path):
    shuffled = table.sample(frac=1, random_state=0)
    assert "time order of 'day'" in train(shuffled, tmp_path, time="Day")[1].design
    assert "does not hold for later dates" in train(shuffled, tmp_path)[1].verdict


def test_a_dated_table_with_an_identifier_and_a_coded_column(table, tmp_path):
    table.assign(id=range(600), zone=np.arange(600) % 3).to_parquet(tmp_path / "all.parquet")
    model, result = mw.train_folder(f'{FOREST}:categorical_features=["zone"]', tmp_path, "y")
    assert (model.schema_.names, result.left_out) == (["day", "x", "zone"], ["id"])


def test_the_model_keeps_the_class_to_flag(table, tmp_path):
    table = table.assign(day=0, y=np.where(table["x"] > 0.8, "rare", "usual"))
    model, _ = train(table, tmp_path, positive="usual")
    assert mw.contributions(model, table[:1]).of == "usual"
