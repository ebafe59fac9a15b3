from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import melonwood as mw
from melonwood.evaluation.inspection import inspect_table
from melonwood.evaluation.leaks import find_leaks

RANDOM = np.random.default_rng(0)
TREE = DecisionTreeClassifier()


def test_a_row_number_in_a_sorted_file_is_left_out_and_named(noise):
    X = pd.DataFrame(noise[0], columns=list("abc")).assign(line=np.arange(200))
    result = mw.evaluate(TREE, X, np.sort(noise[1]), metric="auc", cv=5)
    assert result.score < 0.65
    assert result.notes[0] == "Column 'line' is left out: it numbers the rows."
    assert "--keep" in result.notes[1]
    kept = mw.evaluate(TREE, X, np.sort(noise[1]), metric="auc", cv=5, keep=["line"])
    assert "Warning: Column 'line' alone predicts the target" in kept.verdict


def test_leaving_out_shifts_no_column_that_a_model_picks_by_position(signal):
    X, y = signal
    picker = make_pipeline(make_column_transformer(("passthrough", [1, 2])), TREE)
    numbered = mw.evaluate(picker, np.c_[np.arange(300), X], y, cv=3)
    assert numbered.score == mw.evaluate(TREE, X[:, :2], y, cv=3).score


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("n", RANDOM.permutation(200) + 1000.0, True),
        ("n", np.cumsum(RANDOM.integers(1, 9, 200)), True),
        ("n", np.arange(200) * 100 + 7, True),
        ("customerID", RANDOM.integers(10**9, size=200), True),
        ("编号", np.repeat(np.arange(100) * 991, 2), True),
        ("code", [f"A-{n}" for n in range(200)], True),
        ("code", pd.Categorical([f"A-{n}" for n in range(200)]), True),
        ("paid", np.sort(RANDOM.integers(10**7, size=200)), False),
        ("n", np.arange(18, 218), False),
        ("pressure", np.arange(200) * 5, False),
        ("day", pd.date_range("2020", periods=200).astype(str), False),
        ("dose_mg", np.arange(200) * 5, False),
        ("timestamp", 1_700_000_000 + np.arange(200) * 3600, False),
        ("Jahr", np.arange(1820, 2020), False),
        ("offset", np.arange(-100, 100), False),
        ("NO", np.random.default_rng(1).integers(150, size=200), False),
        ("No.", np.repeat(np.arange(100), 2), True),
        ("age", RANDOM.integers(18, 90, 200), False),
        ("store_id", RANDOM.integers(20, size=200), False),
        ("height", np.sort(RANDOM.normal(size=200)), False),
        ("day", pd.date_range("2020", periods=200), False),
        ("remark", [f"the customer rang {n} times today" for n in range(200)], True),
        ("tags", [[n] for n in range(200)], False),
        ("empty", np.nan, False),
    ],
)
def test_what_counts_as_an_identifier(noise, name, values, is_identifier):
    leaks = find_leaks(pd.DataFrame({"x": noise[0][:, 0], name: values}), noise[1])
    assert list(leaks.left_out) == [name] * is_identifier


def test_an_identifier_that_rows_share_is_named_unless_groups_are_given(noise):
    X = pd.DataFrame({"x": noise[0][:, 0], "patient_id": np.arange(200) // 10})
    assert "give it as the groups" in mw.evaluate(TREE, X, noise[1], cv=3).notes[0]
    assert mw.evaluate(TREE, X, noise[1], cv=3, groups=X.patient_id).notes == []


def test_a_counter_without_a_name_is_left_out_only_if_the_target_is_sorted(noise):
    X = np.c_[np.arange(200), noise[0]]
    assert list(find_leaks(X, np.sort(noise[1])).left_out) == ["x0"]
    assert list(find_leaks(X, np.sort(noise[0][:, 0]), "regression").left_out) == ["x0"]
    trend = find_leaks(X, X[:, 0] + 20 * X[:, 1], "regression")
    assert (trend.left_out, trend.doubtful) == ({}, ["x0"])
    assert "'x0' is used as a feature" in trend.notes[0]


def test_answers_that_agree_by_chance_are_no_copies():
    random = np.random.default_rng(1)
    survey = random.integers(1, 6, (500, 1)) + random.integers(0, 2, (500, 6))
    assert find_leaks(survey).copies is None
    assert find_leaks(np.tile(random.integers(2, size=(300, 16)), (3, 1))).copied_rows >= 600


def test_the_only_column_is_never_left_out():
    assert find_leaks(np.arange(50)[:, None]).kept == [0]


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("cv", [None, "5x2", "holdout"])
def test_copies_stay_in_one_fold(noise, columns, cv):
    X, y = np.tile(noise[0][:, :columns], (3, 1)), np.tile(noise[1], 3)
    numbered = np.c_[X, np.arange(600)]
    result = mw.evaluate(KNeighborsClassifier(1), numbered, y, metric="accuracy", cv=cv)
    assert result.score < 0.65
    assert any("400 rows repeat an earlier row" in note for note in result.notes)


def test_a_splitter_that_parts_copies_is_followed_with_a_warning(noise):
    result = mw.evaluate(TREE, np.tile(noise[0], (3, 1)), np.tile(noise[1], 3), cv=KFold(3))
    assert "Warning: The given splits test on copies" in result.verdict
    assert not any("kept together" in note for note in result.notes)


def test_copies_join_the_groups_that_share_them(noise):
    X, y = np.tile(noise[0], (2, 1)), np.tile(noise[1], 2)
    result = mw.evaluate(TREE, X, y, groups=np.arange(400) // 4, metric="accuracy", cv=5)
    assert result.score < 0.65


def test_copies_that_discrete_columns_explain_are_left_alone():
    codes = RANDOM.integers(4, size=(600, 4))
    assert find_leaks(codes).copies is None
    assert find_leaks(np.c_[codes[:, :2], codes[:, :2] * 2.5, codes[:, :2] > 1]).copies is None
    assert find_leaks(pd.get_dummies(pd.DataFrame(codes).astype(str))).copies is None


def test_a_column_that_gives_the_answer_is_named(credit, line):
    X, y = credit
    blurred = y.where(RANDOM.random(len(y)) > 0.005, "good")
    leaky = X.assign(letter=blurred, fee=np.where(y == "bad", X.Price, np.nan))
    assert find_leaks(leaky, y).suspects == ["letter", "fee"]
    assert find_leaks(np.c_[line[0], np.exp(line[1])], line[1], "regression").suspects == ["x2"]


def test_honest_tables_raise_no_alarm(credit):
    for X, y in [credit, load_iris(return_X_y=True), load_breast_cancer(return_X_y=True)]:
        order = np.argsort(np.asarray(y), kind="stable")
        leaks = find_leaks(pd.DataFrame(X).iloc[order], np.asarray(y)[order])
        assert (leaks.left_out, leaks.suspects) == ({}, [])


def test_a_name_that_a_few_rows_share_with_their_label_is_named(noise):
    patients = np.arange(200) // 4
    X = pd.DataFrame({"patient": [f"P{n}" for n in patients], "x": noise[0][:, 0]})
    assert find_leaks(X, noise[1][patients]).suspects == ["patient"]
    assert find_leaks(X, noise[0][patients, 1], "regression").suspects == ["patient"]
    assert find_leaks(X, noise[1]).suspects == []


def test_copies_in_later_periods_get_a_warning(noise):
    result = mw.evaluate(TREE, np.tile(noise[0], (2, 1)), np.tile(noise[1], 2), time=range(400))
    assert "Warning: The later periods hold copies of earlier rows" in result.verdict


def test_a_model_that_needs_an_identifier_is_told_where_it_went(noise):
    X = pd.DataFrame({"id": range(200), "x": noise[0][:, 0]})
    model = make_pipeline(FunctionTransformer(lambda table: table.drop(columns="id")), TREE)
    with pytest.raises(ValueError, match=r"'id'.* is left out as an identifier"):
        mw.evaluate(model, X, noise[1], cv=2)


def test_one_extreme_row_makes_no_suspect(noise):
    y = np.r_[noise[0][1:, 0], 1e6]
    assert find_leaks(np.c_[np.arange(200) // 199], y, "regression").suspects == []


@pytest.fixture
def amounts():
    values = np.random.default_rng(0).lognormal(3, 0.5, (300, 14)).round(2)
    return pd.DataFrame(values, columns=list("abcdefghijklmn"))


@pytest.mark.parametrize(
    ("formula", "columns", "kind"),
    [
        ("b + e", "be", "sum"),
        ("b - 0.2 * e + n", "ben", "sum"),
        ("+".join("abcdefghijkl"), "abcdefghijkl", "sum"),
        ("b * e", "be", "product"),
        ("100 * b / e ** 2", "be", "ratio"),
    ],
)
def test_a_target_computed_from_columns_is_named(amounts, formula, columns, kind):
    leaks = find_leaks(amounts, amounts.eval(formula).round(2), "regression")
    assert leaks.suspects == list(columns)
    assert kind in leaks.warning


def test_a_formula_is_found_despite_slips_and_missing_values(amounts):
    total = (amounts.b + amounts.e) * np.where(np.arange(300) % 50, 1, 10)
    amounts.loc[::7, "b"] = np.nan
    assert find_leaks(amounts, total, "regression").suspects == ["b", "e"]


@pytest.mark.parametrize("scale", [1, 1e-170, 1e160])
def test_a_formula_is_found_among_decimals_and_text_at_any_scale(amounts, scale):
    X = amounts.assign(b=amounts.b.map(Decimal), e=amounts.e.map(str), a=[[1]] * 300, c="word")
    assert find_leaks(X, (amounts.b + amounts.e) * scale, "regression").suspects == ["b", "e"]


def test_a_duration_is_traced_to_its_two_dates(amounts):
    start = pd.Timestamp("2000") + pd.to_timedelta(amounts.a * 300, "D")
    X = amounts.assign(start=start, end=start + pd.to_timedelta(amounts.b.round(), "D"))
    X = X.drop(columns=["a", "b"])
    assert find_leaks(X, (X.end - X.start).dt.days, "regression").suspects == ["start", "end"]


@pytest.mark.parametrize("shape", [(12, 3), (30, 100), (300, 20)])
def test_chance_and_noisy_sums_are_no_formula(shape):
    random = np.random.default_rng(0)
    X, noise = random.normal(size=shape), random.normal(size=shape[0])
    for y in [noise, X[:, 0] + X[:, 1] + 0.2 * noise, noise * (noise > 1.5), np.exp(4 * noise)]:
        assert find_leaks(X, y, "regression").suspects == []


def test_the_verdict_names_the_terms_of_a_sum(amounts):
    result = mw.evaluate(LinearRegression(), amounts, amounts.b + amounts.e, cv=3)
    assert "Warning: The target is almost exactly a weighted sum of 'b' and 'e'." in result.verdict


@pytest.mark.parametrize(
    ("share", "inside", "outside", "words"),
    [
        (0.3, "amount", np.nan, "is filled in only for one class"),
        (0.3, np.nan, "amount", "is empty only for one class"),
        (0.7, "amount", 0, "differs from 0.0 only for one class"),
    ],
)
def test_a_column_that_marks_part_of_one_class_is_named(amounts, share, inside, outside, words):
    bad = np.arange(300) % 3 == 0
    cells = [amounts.a if value == "amount" else value for value in (inside, outside)]
    X = amounts.assign(a=np.where(bad & (np.arange(300) < 300 * share), *cells))
    assert find_leaks(X, bad).warning.startswith(f"Column 'a' {words}.")
    assert find_leaks(X, np.random.default_rng(0).permutation(bad)).suspects == []


def test_a_column_that_is_filled_in_only_where_something_was_paid(amounts):
    paid = amounts.pop("a").where(np.arange(300) % 3 == 0, 0)
    X = amounts.assign(b=amounts.b.where(paid > 0))
    assert (
        "'b' is filled in only where the target is not 0"
        in find_leaks(X, paid, "regression").warning
    )


def test_an_almost_perfect_score_is_named_whatever_its_cause():
    X = np.random.default_rng(0).integers(2, size=(300, 4))
    y = X[:, 0] ^ X[:, 1]
    assert find_leaks(X, y).suspects == []
    assert (
        "Warning: The best predictions are almost perfect" in mw.evaluate(TREE, X, y, cv=3).verdict
    )


def test_missing_a_rare_class_is_not_almost_perfect():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    result = mw.evaluate(
        DecisionTreeClassifier(max_depth=1), X, np.arange(1000) < 3, metric="accuracy", cv=3
    )
    assert result.score > 0.99
    assert "Warning" not in result.verdict


def test_a_clean_table_is_not_called_free_of_leaks(amounts):
    assert "cannot be told" in inspect_table(amounts, amounts.pop("a"), "regression").notes[-1]
    assert "need the target" in inspect_table(amounts).notes[-1]
