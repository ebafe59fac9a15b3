import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("file", [[], ["t.csv", "--target", "y"]])
@pytest.mark.parametrize("signal", [0, 1])
def test_explain_says_when_nothing_stands_out(run, file, signal):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 11)), None, list("abcdefghijy"))
    table.assign(y=table["y"] + signal * table["c"] > 0).to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", "--model", "forest:n_estimators=30", "-o", "m")
    assert ("Nothing stands out from chance" in run("explain", "m", *file).out) == (not signal)
    assert json.loads(run("explain", "m", *file, "--json").out)["beats_chance"] == bool(signal)
    if not file and not signal:
        run("explain", "m", "--report", "m.html")
        assert "No column stands out" in Path("m.html").read_text("utf-8")
