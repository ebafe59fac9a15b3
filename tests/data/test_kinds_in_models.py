"""What a column's kind does to each model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import melonwood as mw

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 2)), columns=["a", "b"])
Y = X["a"] + RANDOM.normal(size=300) / 2 > 0.7
ADDRESSED = X.assign(address=[f"{n} Mill Road" for n in RANDOM.permutation(300)])
GRADES = list("GFEDCBA")


@pytest.mark.parametrize(
    "model",
    [
        mw.DecisionTreeClassifier(max_depth=3),
        mw.C45Classifier(),
        mw.BaggingClassifier(mw.C45Classifier(), 3, random_state=0),
        mw.BaggingClassifier(mw.DecisionTreeClassifier(max_depth=1), 3, random_state=0),
        mw.Rebalanced(mw.C45Classifier(), mw.RandomOverSampler(), random_state=0),
    ],
)
def test_free_text_is_named_and_changes_nothing(model):
    with pytest.warns(UserWarning, match="'address' is left out.*vectorizer"):
        fitted = clone(model).fit(ADDRESSED[:200], Y[:200])
    expected = clone(model).fit(X[:200], Y[:200]).predict_proba(X[200:])
    assert_allclose(fitted.predict_proba(ADDRESSED[200:]), expected, equal_nan=False)


def test_a_forest_never_splits_on_free_text():
    # One more column shifts a forest's random draws, so its trees cannot be the very same.
    with pytest.warns(UserWarning, match="'address' is left out"):
        forest = mw.RandomForestClassifier(10, random_state=0).fit(ADDRESSED, Y)
    assert forest.impurity_importances_[2] == 0


def test_a_vectorizer_still_gets_the_free_text_that_a_tree_does_not():
    table = X.assign(note=[f"call {n} was {'angry' if y else 'calm'}" for n, y in enumerate(Y)])
    reader = make_column_transformer((CountVectorizer(), "note"))
    models = {"words": make_pipeline(reader, LogisticRegression()), "tree": mw.C45Classifier()}
    result = mw.compare(models, table, Y, metric="auc", cv=3)
    assert (result.winner, result.left_out) == ("words", ["note"])


def test_a_rare_word_among_a_few_numbers_is_a_label_in_every_fold():
    table = X.assign(cylinders=["rotary", *RANDOM.choice(["4", "6", "8"], 299)])
    assert mw.evaluate(mw.C45Classifier(), table, Y, metric="accuracy", cv=3).score > 0.7


@pytest.mark.parametrize(
    "model",
    [
        mw.DecisionTreeClassifier(max_depth=1),
        mw.RandomForestClassifier(1, max_depth=1, bootstrap=False),
        mw.BaggingClassifier(mw.DecisionTreeClassifier(max_depth=1), 1, bootstrap=False),
    ],
)
def test_one_cut_of_an_ordered_category_never_joins_its_ends(model):
    table = pd.DataFrame({"grade": pd.Categorical(GRADES * 20, GRADES, ordered=True)})
    risk = model.fit(table, table["grade"].isin(["G", "F", "A"])).predict_proba(table[:7])[:, 1]
    assert risk[0] == risk[1] > risk[2] == risk[6]


@pytest.mark.filterwarnings("error:Column 'address' is left out")
def test_free_text_that_the_user_keeps_is_a_category():
    result = mw.evaluate(mw.C45Classifier(), ADDRESSED, Y, metric="accuracy", cv=2, keep="address")
    assert (result.left_out, result.score > 0.7) == ([], True)
