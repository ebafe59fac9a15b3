"""Partitions that each hold a short stretch of time."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

import melonwood as mw


def test_partitions_agree_on_the_parts_that_only_the_whole_table_shows():
    days = pd.date_range("2020", periods=1_200, tz="Asia/Tokyo")
    noise = np.random.default_rng(0).normal(size=len(days))
    table = pd.DataFrame(
        {"day": days, "y": 9 * (days.day_of_week > 4) + 9 * (days.month < 4) + noise}
    )
    parts = dd.from_pandas(table[:1_000], npartitions=5)
    with dask.config.set(scheduler="synchronous"):
        forest = mw.RandomForestRegressor(10, random_state=0).fit(parts[["day"]], parts["y"])
    assert {"weekday", "month"} <= set(forest.schema_.columns[0].parts)
    assert forest.feature_importances_.tolist() == [1]
    assert forest.score(table[["day"]][1_000:], table["y"][1_000:]) > 0.9


def test_a_booster_follows_the_given_times():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": range(300), "y": rng.normal(size=300).cumsum()}).sample(
        frac=1, random_state=0, ignore_index=True
    )
    booster = mw.GradientBoostingRegressor(max_depth=2, learning_rate=0.5, random_state=0)
    local = booster.fit(table[["x"]], table["y"], times=table["x"]).held_out_.score
    parts = dd.from_pandas(table, npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        booster.fit(parts[["x"]], parts["y"], times=parts["x"])
    assert booster.held_out_.score == local
