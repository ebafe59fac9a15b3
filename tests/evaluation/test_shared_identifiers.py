"""An identifier that is left out still keeps its rows together."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor

import melonwood as mw

NEAREST = KNeighborsRegressor(1)


@pytest.fixture
def visits():
    """Three like rows for each patient, whose outcome is pure chance."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 3)).repeat(3, axis=0), columns=[*"abc"])
    X += rng.normal(0, 0.01, X.shape)
    return X.assign(patient_id=np.arange(60).repeat(3)), rng.normal(size=60).repeat(3)


def test_the_score_is_that_of_new_subjects(visits):
    X, y = visits
    found = mw.evaluate(NEAREST, X, y, cv=3)
    assert found.score == mw.evaluate(NEAREST, X, y, cv=3, groups=X["patient_id"]).score
    assert found.recommended is None
    assert any("in 'patient_id' are kept together" in note for note in found.notes)


def test_so_is_the_score_out_of_bag(visits):
    assert mw.train("forest:n_estimators=20", *visits)[1].score > visits[1].var() / 2


def test_rows_without_a_value_stand_alone(visits):
    X, y = visits
    X["patient_id"] = X["patient_id"].where(X["patient_id"] >= 10)
    assert "each of 80 groups" in mw.evaluate(NEAREST, X, y, cv=3).design


def test_given_splits_are_followed_with_a_note(visits):
    result = mw.evaluate(NEAREST, *visits, cv=KFold(3, shuffle=True, random_state=0))
    assert any("in 'patient_id' may be parted" in note for note in result.notes)


def test_a_name_in_place_of_the_groups_is_explained(visits):
    with pytest.raises(ValueError, match=r"groups takes a column's values, as in table\['id'\]"):
        mw.evaluate(NEAREST, *visits, groups="id")


def test_the_verdict_says_when_a_feature_names_known_subjects(visits):
    X, y = visits[0].assign(patient_id=np.arange(180) % 20), visits[1]
    assert "values of 'patient_id' that were learnt" in mw.evaluate("cart", X, y, cv=2).verdict
    assert "learnt:" not in mw.evaluate("cart", X, y, cv=2, groups=X["patient_id"]).verdict


def test_a_stray_repeat_makes_no_groups(visits):
    X, y = visits
    assert "group" not in mw.evaluate(NEAREST, X.assign(patient_id=[0, *range(179)]), y).design
