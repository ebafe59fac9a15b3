"""What a tree tells of its table, and how a wrapper puts its own decisions in the exports."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import melonwood as mw
from melonwood.tree.export.methods import TreeExports

X = pd.DataFrame({"x": [0] * 4 + [1] * 4})
Y = pd.Series(["no"] * 7 + ["yes"], name="answer")


class Wary(TreeExports):
    def view(self):
        view = mw.DecisionTreeClassifier().fit(X, Y).view()
        yes = np.sqrt(view.tree.value[:, 1])
        return view.deciding(np.c_[1 - yes, yes], np.where(yes > 0.4, "yes", "no"), "It is wary.")


def test_every_export_gives_a_wrappers_decisions():
    model = Wary()
    assert model.to_text() == "x <= 0.5: no (4 rows, 100%)\nx > 0.5: yes (4 rows, 50%)"
    assert model.to_rules().predict(X).tolist() == ["no"] * 4 + ["yes"] * 4
    assert "It is wary." in model.to_rules().notes
    assert '<tspan font-weight="700">yes' in model.to_svg()
    query = f"SELECT {model.to_sql()}, {model.to_sql(probability_of='yes')} FROM (SELECT 1 AS x)"
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(query).fetchall() == [("yes", 0.5)]


@pytest.mark.parametrize(
    "kind",
    [mw.DecisionTreeClassifier, mw.DecisionTreeRegressor, mw.ID3Classifier, mw.C45Classifier],
)
def test_a_tree_keeps_its_targets_name(kind, tmp_path):
    mw.save(kind().fit(X, (Y == "yes") * 1, sample_weight=[0] + [1] * 7), tmp_path / "tree.melon")
    assert mw.load(tmp_path / "tree.melon").target_name_ == "answer"
