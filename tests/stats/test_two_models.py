import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from melonwood import stats

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = json.loads((REFERENCE / "stats" / "tests.json").read_text())
SCORES = np.array([0.81, 0.84, 0.79, 0.9, 0.85, 0.8, 0.77, 0.83, 0.88, 0.7])

FOLD_TESTS = [
    lambda a, b: stats.paired_t_test(a, b, 0),
    lambda a, b: stats.paired_t_test(a, b, 1 / 9),
    *[
        lambda a, b, method=method: stats.five_by_two_test(a.reshape(5, 2), b.reshape(5, 2), method)
        for method in ["f", "t", "book"]
    ],
]


def assert_matches(result, statistic, pvalue):
    assert (result.statistic, result.pvalue) == approx((statistic, pvalue), abs=1e-9)


@pytest.mark.parametrize("case", CASES["binomial"])
def test_binomial(case):
    result = stats.binomial_test(case["errors"], case["m"], case["epsilon0"], case["alpha"])
    assert_matches(result, case["errors"], case["p"])
    assert result.critical_errors == case["critical_errors"]
    assert result.significant == case["reject"] == (result.low > 0)


def test_binomial_tail_equal_to_alpha_does_not_reject():
    assert stats.binomial_test(2, 2, 0.5, alpha=0.25).critical_errors == 2


@pytest.mark.parametrize("case", CASES["one_sample_t"])
def test_t(case):
    result = stats.t_test(case["errors"], case["epsilon0"])
    assert_matches(result, case["t"], case["p"])
    assert np.add([result.low, result.high], case["epsilon0"]) == approx(case["ci95"], abs=1e-9)


@pytest.mark.parametrize("case", CASES["paired_t"])
def test_paired_t(case):
    plain, expected = stats.paired_t_test(case["a"], case["b"], 0), case["nadeau_bengio"]
    assert_matches(plain, case["plain"]["t"], case["plain"]["p"])
    assert [plain.low, plain.high] == approx(case["plain"]["ci95"], abs=1e-9)
    corrected = stats.paired_t_test(case["a"], case["b"], expected["test_train_ratio"])
    assert_matches(corrected, expected["t"], expected["p"])
    assert corrected.significant == (corrected.high < 0)


@pytest.mark.parametrize("case", CASES["five_by_two"])
def test_five_by_two(case):
    for method, key in [("f", "alpaydin_f"), ("t", "dietterich"), ("book", "book_variant")]:
        result = stats.five_by_two_test(case["a"], case["b"], method)
        assert_matches(result, case[key]["f" if method == "f" else "t"], case[key]["p"])


@pytest.mark.parametrize("case", CASES["mcnemar"])
def test_mcnemar(case):
    counts = [case[key] for key in ["e00", "e01", "e10", "e11"]]
    a, b = np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)
    y = np.ones_like(a)
    exact = stats.mcnemar_test(y, a, b)
    assert exact.pvalue == approx(case["exact_p"], abs=1e-9)
    assert exact.low < exact.difference == approx(a.mean() - b.mean())
    assert_matches(stats.mcnemar_test(y, a, b, exact=False), *case["corrected_r"].values())


@pytest.mark.parametrize("name", ["no_ties", "ties", "ties_60"])
def test_delong(name):
    table = pd.read_csv(REFERENCE / "curves" / f"{name}.csv")
    expected = json.loads((REFERENCE / "curves" / f"{name}.json").read_text())["delong_paired"]
    result = stats.delong_test(table["label"], table["score_a"], table["score_b"])
    assert_matches(result, expected["z"], expected["p"])
    assert [result.low, result.high] == approx(expected["ci95_of_difference"], abs=1e-9)


@pytest.mark.parametrize("test", FOLD_TESTS)
def test_identical_scores_and_rounding_are_ties(test):
    for other in [SCORES, np.nextafter(SCORES, 1), SCORES + 0.1 - 0.1]:
        result = test(SCORES, other)
        assert (result.pvalue, result.difference) == (1, 0)
        assert "cannot separate" in str(result)


def test_identical_predictions_give_one():
    y, predicted = [0, 1] * 5, SCORES > 0.8
    assert stats.mcnemar_test(y, predicted, predicted).pvalue == 1
    assert stats.mcnemar_test(y, predicted, predicted, exact=False).pvalue == 1
    assert stats.delong_test(y, SCORES, SCORES * 2).pvalue == 1
    assert stats.t_test([0.1 + 0.2] * 3, 0.3).pvalue == 1


@pytest.mark.parametrize("test", FOLD_TESTS)
def test_a_constant_difference_is_judged_by_its_signs(test):
    result = test(SCORES + 0.01, SCORES)
    assert (result.difference, result.pvalue) == approx((0.01, 2 / 2**10))
    json.dumps(result.to_dict(), allow_nan=False)


def test_two_perfect_but_opposite_rankings_of_four_rows_prove_nothing():
    result = stats.delong_test([0, 0, 1, 1], [1, 2, 3, 4], [4, 3, 2, 1])
    assert (result.difference, result.pvalue) == (1, 0.5)


def test_overwhelming_evidence_is_still_not_zero():
    assert 0 < stats.mcnemar_test([1] * 5000, [1] * 5000, [0] * 5000).pvalue < 1e-300


def test_a_result_says_what_it_means():
    case = CASES["paired_t"][0]
    assert str(stats.paired_t_test(case["a"], case["b"], 0)) == (
        "Paired t test: a is below b. The difference is -0.02 "
        "(95% interval -0.0326 to -0.00738, p = 0.006)."
    )


def test_holm():
    corrected = stats.holm([0.04, 0.01, np.nan, 0.03, 0.9])
    assert np.isnan(corrected[2])
    assert np.delete(corrected, 2) == approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.paired_t_test([1, np.nan], [1, 2], 0), "nan at position 1"),
        (lambda: stats.paired_t_test([1, 2, 3], [1], 0), "same splits"),
        (lambda: stats.paired_t_test([1], [2], 0), "at least two"),
        (lambda: stats.paired_t_test([1, 2], [2, 4], -1), "test_train_ratio"),
        (lambda: stats.t_test([1, 2], 1, alpha=5), "alpha"),
        (lambda: stats.five_by_two_test(SCORES, SCORES), "5 repeats"),
        (lambda: stats.binomial_test(0.2, 10, 0.1), "counts"),
        (lambda: stats.delong_test([0, 0, 1], [1, 2, 3], [3, 2, 1]), "two rows of each"),
    ],
)
def test_wrong_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
