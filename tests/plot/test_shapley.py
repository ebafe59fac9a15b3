import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import melonwood as mw

X = pd.DataFrame({"<b>job": list("aabb"), "age": [20, 60, 20, 60]})


@pytest.fixture(scope="module")
def model():
    return mw.DecisionTreeRegressor().fit(X, [0, 2, 10, 12])


def names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_each_row_is_a_dot_and_extreme_levels_are_named(model):
    ax = mw.plot.contributions(mw.contributions(model, X), Figure().add_subplot())
    assert names(ax) == ["<b>job", "age"]
    dots = [np.sort(points.get_offsets()[:, 0]).round(9).tolist() for points in ax.collections]
    assert dots == [[-5, -5, 5, 5], [-1, -1, 1, 1]]
    assert [text.get_text().strip() for text in ax.texts] == ["a", "b"]


def test_one_row_leads_from_the_base_to_its_score(model):
    c = mw.contributions(model, X)
    ax = mw.plot.contributions(c, Figure().add_subplot(), row=1, top=1)
    assert names(ax) == ["Base", "<b>job = a", "1 other column", "This row"]
    assert [text.get_text() for text in ax.texts] == ["6.00", "−5.00", "+1.00", "2.00"]
    with pytest.raises(mw.InputError, match="row"):
        mw.plot.contributions(c, row=4)


def test_the_report_has_both_pictures(model, tmp_path):
    mw.explain(model, X).to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Contribution to the prediction" in page
    assert "&lt;b&gt;job = b" in page
    assert "<b>job" not in page
