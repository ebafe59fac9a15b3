"""A metric that is registered once works everywhere."""

import numpy as np
import pytest

import melonwood as mw
from melonwood.evaluation.scoring.metrics import METRICS, register


@pytest.fixture
def cubed():
    @register("mean cubed error", "numbers", per_row=True, shown="always")
    def cubed(y_pred, truth, _):
        """The mean of the cubed sizes of the errors."""
        return np.abs(y_pred - truth) ** 3

    yield
    del METRICS["cubed"]


@pytest.mark.usefixtures("cubed")
def test_a_new_metric_reaches_the_verdict_the_table_and_the_report(line, tmp_path):
    tree = mw.DecisionTreeRegressor(max_depth=3)
    result = mw.evaluate(tree, *line, metric="cubed", cv=2)
    errors = result.predictions.truth - result.predictions.prediction
    assert result.score == pytest.approx((errors.abs() ** 3).mean())
    assert result.verdict.startswith("Mean cubed error (lower is better)")
    assert "cubed" in mw.evaluate(tree, *line, cv=2).table()
    result.to_html(tmp_path / "report.html")
    assert "the cubed sizes of the errors" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("cubed")
def test_a_new_metric_reaches_importance(line):
    X, y = line
    forest = mw.RandomForestRegressor(5, random_state=0).fit(X[:100], y[:100])
    found = mw.importance(forest, X[100:], y[100:], metric="cubed")
    assert found.attrs["measure"] == "rise in mean cubed error"
