"""A forest that learns from partitions keeps its monotonic constraints."""

import numpy as np
import pandas as pd
import pytest

import melonwood as mw


@pytest.mark.parametrize("name", ["forest", "extra_trees"])
def test_a_folder_s_forest_keeps_the_limits(name, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rate": rng.normal(size=900), "age": rng.normal(size=900)})
    risk = table["rate"] + np.sin(5 * table["rate"]) + table["age"] + rng.normal(size=900)
    table["status"] = np.where(risk > 1, "bad", "good")
    for start in 0, 450:
        table[start : start + 450].to_parquet(tmp_path / f"{start}.parquet", index=False)
    model, _ = mw.train_folder(
        f"{name}:n_estimators=12", tmp_path, "status", monotone={"rate": "+"}
    )
    rows = pd.DataFrame({"rate": np.tile(np.linspace(-3, 3, 60), 5)})
    rows["age"] = np.repeat(np.linspace(-2, 2, 5), 60)
    steps = np.diff(model.predict_proba(rows)[:, 0].reshape(5, 60))
    assert steps.min() >= -1e-12
    assert steps.sum() > 1
