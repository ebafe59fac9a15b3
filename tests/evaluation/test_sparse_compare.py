"""`compare` and its kin on sparse tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sparse_tables import classes_of, mostly_zeros

import melonwood as mw
from melonwood.data import copies
from melonwood.evaluation.leaks import find_leaks
from melonwood.evaluation.setup.design import plan
from melonwood.evaluation.setup.task import build_task

MODELS = ["c45", "boosting:n_estimators=5"]


def test_the_comparison_is_that_of_the_dense_table(tmp_path):
    cells, target = mostly_zeros()
    cells[:, 20], y = np.arange(300), classes_of(target)  # A row number
    cells[250:, :20], cells[250:, 21:], y[250:] = cells[:50, :20], cells[:50, 21:], y[:50]
    cells[:, 20] += 1000 * y
    cells[:, 20] = cells[:, 20].argsort().argsort()  # Numbered in the order of the classes
    rows, costs = sparse.coo_matrix(cells), mw.Costs(fn=3, fp=1)
    own, twin = (mw.compare(MODELS, X, y, cv=2, costs=costs) for X in (rows, cells))
    assert str(own) == str(twin)
    assert "'x20' is left out" in str(own)
    assert "repeat an earlier row" in " ".join(str(own).split())
    rest = np.delete(cells, 20, axis=1)
    np.testing.assert_array_equal(
        own.refit("c45").predict(sparse.csr_array(rest)), twin.refit("c45").predict(rest)
    )
    own.to_html(tmp_path / "report.html")
    assert "x20" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("named", [False, True])
def test_a_word_that_gives_a_rare_class_away_is_found_among_thousands(named):
    words = sparse.random_array((600, 1500), density=0.02, rng=0, format="lil")
    y = np.arange(600) % 20 == 0
    X = words.tocsr()
    assert not find_leaks(X, y).notes
    words[np.flatnonzero(y), 77] = np.linspace(0.1, 0.9, 30)[:, None]
    words[np.flatnonzero(~y), 77] = 0
    X = words.tocsr()
    if named:
        X = pd.DataFrame(X.toarray()[:, :300]).astype(pd.SparseDtype(float, 0)).add_prefix("w")
    assert find_leaks(X, y).suspects == ["w77" if named else "x77"]


@pytest.mark.parametrize("levels", [2, 4, 60])
@pytest.mark.parametrize("repeated", [0, 40, 200])
def test_copies_are_told_from_chance_as_in_the_dense_table(levels, repeated):
    random = np.random.default_rng(0)
    cells = random.integers(-1, levels, (200, 6)) * (random.random((200, 6)) < 0.6) * 1.0
    cells[random.random(cells.shape) < 0.03] = np.nan
    cells = np.vstack([cells, cells[:repeated]])
    own, twin = copies._matched(sparse.csr_array(cells)), copies._matched(cells)
    np.testing.assert_array_equal(own.copies(), twin.copies())
    np.testing.assert_array_equal(pd.factorize(own.keys)[0], pd.factorize(twin.keys)[0])
    equal = copies.agreement(np.bincount(pd.factorize(twin.keys)[0]))
    if equal:
        assert own.chance == pytest.approx(twin.chance)
        assert own._nearly_equal(equal) == pytest.approx(twin._nearly_equal(equal))


@pytest.mark.parametrize("name", ["linear", "c45", "smote+boosting:n_estimators=5:cv=2"])
def test_a_vectorizer_may_stand_before_a_model(name):
    texts = [f"{'good' if row % 2 else 'bad'} film w{row % 7} v{row % 11}" for row in range(60)]
    y = np.arange(60) % 2
    model = make_pipeline(TfidfVectorizer(), mw.make_model(name))
    result = mw.evaluate(model, texts, y, cv=2, metric="accuracy", sample_weight=1 + y)
    assert result.score == 1
    assert result.refit(result.ranked[0]).predict(["a good one", "bad"]).tolist() == [1, 0]


@pytest.mark.parametrize(("columns", "splits"), [(4096, 30), (4097, 10)])
def test_a_very_wide_table_gets_fewer_splits(columns, splits):
    task = build_task([mw.LinearRegressor()], sparse.eye_array(600, columns), np.arange(600))
    assert len(plan(task, None, 0).splits) == splits


def test_a_one_hot_encoder_may_stand_before_a_model():
    X = pd.DataFrame({"town": list("abcde") * 20, "day": list("wxyz") * 25})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), mw.LinearRegressor())
    assert mw.evaluate(model, X, 3.0 * (X["town"] == "b") + (X["day"] == "w"), cv=2).score < 0.01


def test_bias_and_variance_are_those_of_the_dense_table():
    cells, target = mostly_zeros(100)
    cells, target = np.tile(cells, (2, 1)), np.append(target, target + 1)
    model = mw.GradientBoostingRegressor(3)
    own, twin = (
        mw.bias_variance(model, X, target, rounds=10) for X in (sparse.csr_array(cells), cells)
    )
    assert str(own) == str(twin)


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_copied_documents_do_not_make_noise_look_learnable(form):
    random = np.random.default_rng(0)
    notes = [" ".join(f"w{n}" for n in random.integers(300, size=8)) for _ in range(60)]
    X, y = form(notes * 2 + ["Thank you"] * 10), np.resize(random.integers(2, size=60), 130)
    model = make_pipeline(TfidfVectorizer(), mw.DecisionTreeClassifier())
    assert build_task([model], X, y).leaks.copied_rows == 60
    assert "beats the baseline" not in str(mw.compare({"tree": model}, X, y, cv=3))


def test_a_few_stock_phrases_are_no_copies():
    phrases = [f"The parcel was left at door number {n}" for n in range(12)]
    assert copies.copied_documents(phrases * 10) is None
    assert copies.copied_documents(phrases) is None


def test_inspection_is_that_of_the_dense_table():
    X, y = mw.datasets.load_credit(return_X_y=True)
    X, y = X[["Income", "Home"]][:200], y[:200]
    plain = pd.get_dummies(X)
    assert str(mw.inspect_table(pd.get_dummies(X, sparse=True), y)) == str(
        mw.inspect_table(plain, y)
    )
    cells = plain.to_numpy(float)
    assert str(mw.inspect_table(sparse.csr_array(cells), y)) == str(mw.inspect_table(cells, y))
