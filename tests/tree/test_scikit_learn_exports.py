"""scikit-learn's exports, on our trees."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import tree as theirs

import melonwood as mw
from melonwood import tree as ours


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize("names", [None, ["a", "b"]])
def test_a_tree_of_numbers_is_shown_as_scikit_learns(name, names):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (300, 2))
    y = (X.sum(axis=1) + rng.integers(0, 9, 300)) // 16
    shown = []
    for library in (ours, theirs):
        model = getattr(library, name)(max_depth=2).fit(X, y)
        axes = FigureCanvasAgg(Figure()).figure.subplots()
        boxes = library.plot_tree(model, feature_names=names, filled=True, ax=axes)
        graph = library.export_graphviz(model, feature_names=names)
        labels = [line.partition("[")[2] for line in graph.splitlines()]  # Nodes' numbers differ.
        text = library.export_text(model, feature_names=names, show_weights=True)
        shown.append((text, labels, [box.get_text() for box in boxes]))
    assert shown[0] == shown[1]


def test_a_category_and_a_weekday_are_shown_as_one_hot_columns():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=210), "shop": list("abc") * 70})
    y = 10 * (X.day.dt.day_of_week == 6) + (X.shop == "b")
    forest = mw.RandomForestRegressor(1, max_features=None, smoothing=0, random_state=0)
    for model in (mw.DecisionTreeRegressor().fit(X, y), forest.fit(X, y)[0]):
        lines = [line.lstrip("|- ") for line in ours.export_text(model).splitlines()]
        assert lines[:3] == ["[day is Sunday] <= 0.50", "[shop = b] <= 0.50", "value: [0.00]"]
        assert lines[-1] == "value: [11.00]"


def test_trees_that_would_be_misread_are_refused():
    X, y = [[0], [1]] * 3, [0, 1] * 3
    for model in (mw.ID3Classifier(), mw.DecisionTreeClassifier(costs=mw.Costs(fn=5, fp=1))):
        with pytest.raises(mw.InputError, match="to_text"):
            ours.export_text(model.fit(X, y))
    with pytest.raises(mw.InputError, match="2 names"):
        ours.export_text(mw.DecisionTreeClassifier().fit(X, y), feature_names=["a", "b"])
