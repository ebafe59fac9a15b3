"""Insight, bagging and exports on sparse rows, against the same rows as an array."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB

import melonwood as mw
from melonwood import limits
from melonwood._errors import InputError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(240, 12)) * (RANDOM.random((240, 12)) < np.linspace(0.6, 0, 12))
Y = np.digitize(X[:, 0] + X[:, 3] + RANDOM.normal(0, 0.2, 240), [-0.3, 0.3])
ROWS, OLD, NEW = sparse.csr_array(X), slice(160), slice(160, None)
MODELS = {
    "tree": mw.DecisionTreeClassifier(max_depth=5),
    "forest": mw.RandomForestClassifier(12, random_state=0),
    "bagging": mw.BaggingClassifier(n_estimators=6, max_features=8, random_state=0),
    "foreign": mw.BaggingClassifier(BernoulliNB(), 6, max_features=8, random_state=0),
}


def fitted(name):
    return clone(MODELS[name]).fit(ROWS[OLD], Y[OLD])


@pytest.mark.parametrize("name", ["bagging", "foreign"])
@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, sparse.csr_array])
def test_bagging_learns_what_it_would_from_an_array(name, form):
    model, twin = (clone(MODELS[name]).fit(rows, Y) for rows in (form(X), X))
    np.testing.assert_allclose(model.predict_proba(form(X)), twin.predict_proba(X))
    np.testing.assert_allclose(model.predict_proba(X), twin.predict_proba(form(X)))
    assert model.oob_score_ == twin.oob_score_


@pytest.mark.parametrize(
    ("name", "part", "rows"),
    [(name, NEW, "held_out") for name in MODELS]
    + [("forest", OLD, "auto"), ("bagging", OLD, "auto")],
)
def test_permutation_importance(name, part, rows):
    model, count = fitted(name), len(Y[part])
    for extra in {}, {"groups": np.arange(count) // 3, "sample_weight": np.arange(count) % 4}:
        found, expected = (
            mw.importance(model, cells[part], Y[part], rows=rows, n_repeats=2, **extra).sort_index()
            for cells in (ROWS, X)
        )
        assert found["importance"].idxmax() in ("x0", "x3")
        pd.testing.assert_frame_equal(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["tree", "forest", "bagging"])
def test_contributions_and_partial_dependence(name):
    model = fitted(name)
    found, expected = (mw.contributions(model, rows[:20], of=2) for rows in (ROWS, X))
    pd.testing.assert_frame_equal(found.values, expected.values)
    pd.testing.assert_frame_equal(found.top(), expected.top())
    pd.testing.assert_frame_equal(*(mw.partial_dependence(model, rows, 3) for rows in (ROWS, X)))


def test_contributions_refuse_a_result_that_is_too_large(monkeypatch):
    model = fitted("tree")
    monkeypatch.setattr(limits, "MAX_DENSE_CELLS", 100)
    with pytest.raises(InputError, match="fewer rows"):
        mw.contributions(model, ROWS, of=2)


def test_similar_rows_and_the_whole_explanation():
    forest = fitted("forest")
    pd.testing.assert_frame_equal(mw.similar(forest, ROWS, ROWS[:3]), mw.similar(forest, X, X[:3]))
    assert str(mw.explain(forest, ROWS[OLD], Y[OLD])) == str(mw.explain(forest, X[OLD], Y[OLD]))


def test_a_very_wide_model_is_saved_small_and_exported_by_the_columns_that_it_reads(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    wide = sparse.hstack([sparse.csr_array((len(X), 200_000)), ROWS], format="csr")
    tree = mw.DecisionTreeClassifier(max_depth=2).fit(wide, Y)
    mw.save(tree, tmp_path / "tree.mw")
    assert (tmp_path / "tree.mw").stat().st_size < 30_000
    np.testing.assert_array_equal(mw.load(tmp_path / "tree.mw").predict(wide), tree.predict(wide))
    np.testing.assert_array_equal(tree.to_rules().predict(wide), tree.predict(wide))
    assert "x200000" in mw.to_sql(tree, dialect="sqlite")
    mw.to_onnx(tree, tmp_path / "tree.onnx")
    session = runtime.InferenceSession(tmp_path / "tree.onnx")
    feed = {one.name: X[:, int(one.name[1:]) - 200_000] for one in session.get_inputs()}
    assert len(feed) <= 3
    np.testing.assert_array_equal(session.run(["prediction"], feed)[0], tree.predict(wide))
