import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from melonwood import stats

REFERENCE = Path(__file__).parents[1] / "reference" / "stats"


def load(name):
    expected = json.loads((REFERENCE / f"friedman_{name}.json").read_text())
    return pd.read_csv(REFERENCE / expected["data"], index_col=0), expected


@pytest.mark.parametrize("name", ["book_table_2.5", "demsar_auc", "demsar_ranks", "no_ties"])
def test_friedman_and_nemenyi_match_r(name):
    table, expected = load(name)
    higher = expected["higher_is_better"]
    for corrected, key in [(True, "tie_corrected"), (False, "no_tie_correction")]:
        result = stats.friedman_test(table, higher, corrected)
        found = [result.chi2, result.chi2_pvalue, result.statistic, result.f_pvalue]
        assert found == approx(list(expected[key].values()), abs=1e-9)
        assert result.mean_ranks.tolist() == approx(expected["mean_ranks"], abs=1e-9)
    for alpha, key in [(0.05, "cd_05"), (0.1, "cd_10")]:
        result = stats.nemenyi_test(table, higher, alpha)
        assert result.critical_difference == approx(expected["nemenyi"][key], abs=1e-6)
        assert result.pvalues.to_numpy() == approx(np.array(expected["nemenyi"]["p"]), abs=1e-6)


def test_nemenyi_critical_values():
    expected = json.loads((REFERENCE / "nemenyi_q.json").read_text())
    for alpha, values in expected["q"].items():
        for k, q in zip(expected["k"], values, strict=True):
            result = stats.nemenyi_test(np.ones((6, k)), alpha=float(alpha))
            assert result.critical_difference == approx(q * np.sqrt(k * (k + 1) / 36), abs=1e-6)


def test_the_books_example_separates_only_a_from_c():
    result = stats.nemenyi_test(load("book_table_2.5")[0], higher_is_better=False)
    assert result.groups == [["A", "B"], ["B", "C"]]
    assert str(result).endswith("A beats C.")


@pytest.mark.parametrize("test", [stats.friedman_test, stats.nemenyi_test, stats.wilcoxon_test])
@pytest.mark.parametrize("row", [[0.3, 0.3], [0.3, 0.3, 0.3], [0.1 + 0.2, 0.3, 0.7 - 0.4]])
def test_ties_and_rounding_give_one(test, row):
    result = test([row] * 8)
    assert result.pvalue == 1
    assert "cannot separate" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_friedman_with_two_models_is_the_sign_test():
    result = stats.friedman_test([[1, 0]] * 8 + [[0, 1]] * 2 + [[1, 1]])
    assert (result.method, result.pvalue) == ("exact", approx(scipy.stats.binomtest(8, 10).pvalue))


def test_friedman_with_three_data_sets_counts_every_order():
    scores = np.array([[1, 2, 3], [1, 3, 2], [1, 2, 2]])
    shuffles = itertools.product(*map(itertools.permutations, scores))
    statistics = [scipy.stats.friedmanchisquare(*np.array(s).T).statistic for s in shuffles]
    expected = np.mean(np.array(statistics) >= statistics[0] - 1e-9)
    assert stats.friedman_test(scores).pvalue == approx(expected)


def test_friedman_with_too_many_orders_samples_them():
    result = stats.friedman_test(np.random.default_rng(0).random((3, 12)))
    assert (result.method, result.pvalue) == ("permutation", approx(result.chi2_pvalue, abs=0.1))


def test_full_agreement_has_an_exact_pvalue():
    assert stats.friedman_test([[1, 2, 3]] * 5).pvalue == approx(6 / 6**5)


@given(st.lists(st.integers(-4, 4).filter(bool), min_size=2, max_size=9))
def test_wilcoxon_counts_every_choice_of_signs(gaps):
    ranks = scipy.stats.rankdata(np.abs(gaps))
    sums = np.array([*itertools.product([-1, 1], repeat=len(gaps))]) @ ranks
    expected = np.mean(abs(sums) >= abs(np.sign(gaps) @ ranks))
    base = np.linspace(0.5, 0.9, len(gaps))  # So that equal gaps differ by rounding.
    assert stats.wilcoxon_test(np.c_[base + np.divide(gaps, 100), base]).pvalue == approx(expected)


@pytest.mark.parametrize("rows", [20, 300])
def test_wilcoxon_is_scipys_with_holms_correction(rows):
    scores = np.random.default_rng(0).random((rows, 3)) + np.array([0, 0.05, 0.6])
    pairs = stats.wilcoxon_test(scores, higher_is_better=False).pairs
    raw = [scipy.stats.wilcoxon(a, b).pvalue for a, b in itertools.combinations(scores.T, 2)]
    assert pairs["pvalue"].tolist() == approx(stats.holm(raw))
    assert pairs["better"].tolist()[1:] == [0, 1]


def test_a_first_column_of_names_is_not_a_model():
    result = stats.friedman_test(pl.read_csv(REFERENCE / "friedman_no_ties.csv"))
    assert result.mean_ranks.index.tolist() == ["A", "B", "C"]


def test_a_missing_value_is_never_ranked():
    table = pd.DataFrame({"forest": [1, 2], "tree": [1, np.nan]}, ["iris", "wine"])
    with pytest.raises(ValueError, match="'tree' on 'wine'"):
        stats.friedman_test(table)


def every_table(models, data_sets):
    """Each table of ranks, up to the order of its rows, and its chance if the models are alike."""
    orders = [*itertools.permutations(range(models))]
    for rest in itertools.combinations_with_replacement(orders, data_sets - 1):
        counts = [rest.count(order) for order in orders]
        chance = scipy.stats.multinomial.pmf(counts, len(rest), [1 / len(orders)] * len(orders))
        yield np.array([orders[0], *rest]), chance


@pytest.mark.parametrize(
    ("test", "models", "data_sets"),
    [(stats.friedman_test, 3, 4), (stats.nemenyi_test, 2, 4), (stats.nemenyi_test, 2, 7)],
)
def test_alike_models_differ_at_most_alpha_of_the_time(test, models, data_sets):
    size = sum(p for table, p in every_table(models, data_sets) if test(table).pvalue < 0.05)
    assert size <= 0.05


def test_friedman_matches_his_exact_table():
    # Three models on four data sets: χ² = 6.5 has a chance of 0.042, and 6 of 0.069.
    for last, expected in [([[1, 2, 3], [1, 3, 2]], 54 / 1296), ([[1, 3, 2]] * 2, 90 / 1296)]:
        assert stats.friedman_test([[1, 2, 3]] * 2 + last).pvalue == approx(expected)


def test_nemenyis_difference_widens_where_chance_would_pass_it():
    result = stats.nemenyi_test([[1, 0]] * 4)
    assert (result.critical_difference, result.pvalue, result.groups) == (1, 1 / 8, [[0, 1]])


def test_sampled_orders_agree_with_counted_ones(monkeypatch):
    scores = np.random.default_rng(0).integers(5, size=(8, 4))
    exact = stats.friedman_test(scores)
    monkeypatch.setattr("melonwood.stats.shuffles._MOST_ENUMERATED", 0)
    sampled = stats.friedman_test(scores)
    assert (exact.method, sampled.method) == ("exact", "permutation")
    assert sampled.pvalue == approx(exact.pvalue, abs=0.01)
