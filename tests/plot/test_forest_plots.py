import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import melonwood as mw


def drawn(plot, result, **options):
    ax = plot(result, Figure().add_subplot(), **options)
    ax.figure.draw_without_rendering()
    return ax


@pytest.fixture
def forest(credit):
    return mw.RandomForestClassifier(10, random_state=0).fit(*credit)


@pytest.mark.parametrize("method", ["permutation", "splits"])
def test_importance_shows_the_top_columns(forest, credit, method):
    table = mw.importance(forest, *credit, method)
    ax = drawn(mw.plot.importance, table, top=4)
    assert [text.get_text() for text in ax.get_yticklabels()] == list(table.index[:4])
    assert [bar.get_width() for bar in ax.patches] == list(table["importance"][:4])
    assert len(ax.collections) == (method == "permutation")


def test_the_curve_shows_each_measure(forest, credit):
    curve = mw.oob_curve(forest, *credit)
    lines = {line.get_label(): line for line in drawn(mw.plot.oob_curve, curve).lines}
    np.testing.assert_allclose(lines["Error rate"].get_xydata().T, [curve.index, curve["error"]])
    np.testing.assert_allclose(lines["Brier score"].get_ydata(), curve["brier"])


def test_partial_dependence_follows_the_rarer_of_two_classes(forest, credit):
    ages, jobs = (mw.partial_dependence(forest, credit[0], name) for name in ("Age", "Job"))
    (line,) = drawn(mw.plot.partial_dependence, ages).lines
    np.testing.assert_allclose(line.get_ydata(), ages["bad"])
    ax = drawn(mw.plot.partial_dependence, jobs)
    names = [text.get_text() for text in ax.get_yticklabels()]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), jobs["bad"][names])
    assert names[0] == jobs["bad"].idxmax()


def test_dates_truths_and_numeric_labels():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=900), "on": np.arange(900) % 2 == 0})
    forest = mw.RandomForestRegressor(5, random_state=0).fit(X, X.index)
    ax = drawn(mw.plot.partial_dependence, mw.partial_dependence(forest, X, "day"))
    assert "2021" in [text.get_text() for text in ax.get_xticklabels()]
    ax = drawn(mw.plot.partial_dependence, mw.partial_dependence(forest, X, "on"))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["False", "True"]
    (points,) = drawn(mw.plot.proximity_map, mw.proximity_map(forest, X, X.index)).collections
    assert sorted(points.get_array()) == list(X.index)


def test_the_map_has_a_colour_for_each_class(forest, credit):
    ax = drawn(mw.plot.proximity_map, mw.proximity_map(forest, *credit))
    _, counts = np.unique(ax.collections[0].get_facecolor(), axis=0, return_counts=True)
    assert sorted(counts) == sorted(credit[1].value_counts())
    assert [text.get_text() for text in ax.get_legend().texts] == ["bad", "good"]


@pytest.mark.parametrize(
    ("grades", "shown", "title"), [(35, 35, "grade"), (70, 50, "grade (the commonest 50 of 70)")]
)
def test_every_category_is_shown_or_the_cut_is_named(grades, shown, title):
    codes = np.arange(700) % grades
    X = pd.DataFrame({"grade": [f"G{code}" for code in codes]})
    forest = mw.RandomForestRegressor(2, random_state=0).fit(X, codes)
    table = mw.partial_dependence(forest, X, "grade")
    ax = drawn(mw.plot.partial_dependence, table[["prediction"]])
    assert (len(ax.get_yticklabels()), ax.get_ylabel()) == (shown, title)


def test_ordered_categories_keep_their_order():
    sizes = ["small", "medium", "large"]
    X = pd.DataFrame({"size": pd.Categorical(sizes * 20, sizes, ordered=True)})
    forest = mw.RandomForestRegressor(2, random_state=0).fit(X, [1, 3, 2] * 20)
    ax = drawn(mw.plot.partial_dependence, mw.partial_dependence(forest, X, "size"))
    assert [text.get_text() for text in ax.get_yticklabels()] == sizes
