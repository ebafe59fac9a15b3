import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.spatial import ConvexHull
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import average_precision_score, roc_auc_score

from melonwood import Costs
from melonwood.metrics import Confusion, Ranking
from melonwood.metrics.tally import sort_with_order

CURVES = Path(__file__).parents[1] / "reference" / "curves"

# Few distinct scores, so that ties are the rule. The first two rows ensure both classes.
rows = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(0, 3)), max_size=25)
samples = rows.map(lambda rest: np.array([(0, 3, 1), (1, 2, 1), *rest]).T)


@pytest.mark.parametrize("name", ["no_ties", "ties", "ties_60"])
@pytest.mark.parametrize("column", ["score_a", "score_b"])
def test_matches_rocr_and_proc(name, column):
    table = pd.read_csv(CURVES / f"{name}.csv")
    expected = json.loads((CURVES / f"{name}.json").read_text())[column]
    ranking = Ranking(table["label"], table[column])

    for measure in ["auc", "rank_loss", "average_precision", "break_even"]:
        assert getattr(ranking, measure) == approx(expected[measure], abs=1e-9)
    assert ranking.roc["threshold"].tolist() == [np.inf, *expected["cutoffs"][1:]]
    assert ranking.roc["fpr"].tolist() == approx(expected["fpr"], abs=1e-9)
    assert ranking.roc["tpr"].tolist() == approx(expected["tpr"], abs=1e-9)
    assert ranking.pr["precision"].tolist() == approx(expected["precision"][1:], abs=1e-9)
    assert ranking.auc_variance == approx(expected["delong"]["variance"], abs=1e-9)
    assert ranking.auc_interval() == approx(expected["delong"]["ci95"], abs=1e-9)
    curve, envelope = ranking.cost_curve, expected["rocr_ecost"]
    assert curve.at(envelope["x"]) == approx(envelope["y"], abs=1e-9)
    assert curve.area == approx(expected["cost_curve_area"], abs=1e-9)


@given(samples)
def test_auc_counts_pairs_and_agrees_with_scikit_learn(sample):
    y, score, weight = sample
    pairs = np.sign(np.subtract.outer(score[y == 1], score[y == 0]))
    assert Ranking(y, score).auc == approx((pairs.mean() + 1) / 2)
    weighted = Ranking(y, score, sample_weight=weight)
    assert weighted.auc == approx(roc_auc_score(y, score, sample_weight=weight))
    assert weighted.average_precision == approx(
        average_precision_score(y, score, sample_weight=weight)
    )


@given(samples)
def test_a_weight_is_as_many_rows(sample):
    y, score, weight = sample
    weighted, repeated = Ranking(y, score, 1, weight), Ranking(*sample[:2].repeat(weight, axis=1))
    assert weighted.roc.notna().all(axis=None)
    pd.testing.assert_frame_equal(weighted.roc, repeated.roc)
    assert weighted.break_even == approx(repeated.break_even)


def test_the_unit_of_the_weights_does_not_narrow_the_interval():
    y, score = [0, 1, 0, 1, 1, 0], [1, 2, 3, 4, 5, 2]
    assert Ranking(y, score, 1, [1000] * 6).auc_variance == approx(Ranking(y, score).auc_variance)


@given(samples)
def test_cost_curve_is_the_lower_envelope_and_gives_back_the_hull(sample):
    ranking = Ranking(*sample[:2], sample_weight=sample[2] / 7)
    roc, curve, x = ranking.roc, ranking.cost_curve, np.linspace(0, 1, 41)
    lines = np.outer(roc["fpr"], 1 - x) + np.outer(1 - roc["tpr"], x)
    assert curve.at(x) == approx(lines.min(axis=0), abs=1e-12)
    hull = ConvexHull([*zip(roc["fpr"], roc["tpr"], strict=True), (1, 0)])
    assert np.trapezoid(curve.hull["tpr"], curve.hull["fpr"]) == approx(hull.volume)


@given(samples)
def test_each_threshold_costs_what_its_decisions_cost(sample):
    y, score, weight = sample
    costs, ranking = Costs(fn=5, fp=2), Ranking(y, score, sample_weight=weight)
    table = ranking.by_threshold(costs)
    for row in table.itertuples():
        confusion = Confusion(y, score >= row.threshold, sample_weight=weight)
        assert (row.error_rate, row.cost) == approx((confusion.error_rate, confusion.cost(costs)))
    worst = 5 * ranking.prevalence + 2 * (1 - ranking.prevalence)
    least = ranking.cost_curve.at(ranking.probability_cost(costs)) * worst
    assert least == approx(table["cost"].min())


def test_a_tie_counts_half_in_any_order():
    for order in itertools.permutations([(0, 0.5), (1, 0.9), (1, 0.5)]):
        assert Ranking(*zip(*order, strict=True)).auc == 0.75


def test_auc_is_never_flipped_and_the_positive_class_is_printed():
    ranking = Ranking([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1])
    assert ranking.auc == 0
    assert "positive class: 1" in str(ranking)


def test_a_constant_score_has_the_precision_of_guessing():
    assert Ranking([1] + [0] * 9, [0.3] * 10).average_precision == approx(0.1)


@pytest.mark.parametrize("y", [[0, 0], [1, 1], ["bad", "bad"]])
def test_one_class_is_undefined_with_the_reason(y):
    ranking = Ranking(y, [0.2, 0.7])
    with pytest.warns(UndefinedMetricWarning, match="only one class"):
        assert np.isnan(ranking.auc)
    with pytest.raises(ValueError, match="only one class"):
        _ = ranking.roc
    assert "only one class" in str(ranking)
    assert json.loads(json.dumps(ranking.to_dict()))["auc"] is None


def test_scores_are_for_the_second_column_of_predict_proba_unless_told():
    y, score = ["bad", "good", "good"], [0.1, 0.8, 0.9]
    assert Ranking(y, score).auc == roc_auc_score(y, score) == 1
    assert Ranking(pl.Series(y), pl.Series(score), " BAD").auc == 0


def test_infinite_and_adjacent_scores_keep_their_order():
    assert Ranking([0, 0, 1, 1], [-np.inf, 1, np.nextafter(1, 2), np.inf]).auc == 1


def test_many_scores_are_sorted_to_the_last_bit():
    random = np.random.default_rng(0)
    close = 1 + random.integers(0, 1000, 50_000) * 2.0**-52
    odd = np.repeat([-np.inf, -0.0, 0.0, 5e-324, np.inf], 1000)
    scores = random.permutation(np.r_[close, -close, odd, random.normal(size=50_000)])
    ordered, order = sort_with_order(scores)
    assert np.array_equal(ordered, np.sort(scores))
    assert np.array_equal(ordered, scores[order])
    assert np.array_equal(np.sort(order), np.arange(len(scores)))


def test_later_changes_to_the_input_do_not_reach_the_result():
    score = np.array([0.1, 0.6, 0.4, 0.9])
    ranking, expected = Ranking([0, 0, 1, 1], score), Ranking([0, 0, 1, 1], score).auc_variance
    score[:] = 0
    assert ranking.auc_variance == expected


def test_encloses():
    y = [1, 1, 0, 0]
    perfect, early, late = (Ranking(y, s) for s in ([4, 3, 2, 1], [4, 1, 3, 2], [3, 2, 4, 1]))
    assert perfect.encloses(early)
    assert not any([early.encloses(late), late.encloses(early), early.encloses(early)])


def test_calibration_of_true_probabilities_lies_on_the_diagonal():
    random = np.random.default_rng(0)
    score = random.random(50_000)
    table = Ranking(random.random(50_000) < score, score).calibration()
    assert table["rows"].tolist() == [5000] * 10
    assert table["observed"].tolist() == approx(table["score"].tolist(), abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0.1, np.nan]), "score has a missing value .* row 1"),
        (([0, 1], [0.1]), "2 rows but score has 1"),
        (([0, 1], ["bad", "good"]), "must hold numbers"),
        (([0, 1], [[0.9, 0.1], [0.2, 0.8]]), "2 columns"),
        (([], []), "empty"),
        ((list("abc"), [1, 2, 3]), "positive="),
        ((["bad", "good"], [1, 2], "bda"), "Did you mean 'bad'"),
    ],
)
def test_wrong_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Ranking(*arguments)


def test_costs_for_the_other_class_are_refused():
    with pytest.raises(ValueError, match="same positive class"):
        Ranking(["bad", "good"], [1, 2], "good").by_threshold(Costs(5, 1, "bad"))


def test_a_guessed_positive_class_never_turns_a_result_round_in_silence():
    y, chance_of_bad = ["bad", "good", "good"], np.array([0.9, 0.2, 0.1])
    with pytest.warns(UserWarning, match="pass positive='bad'"):
        assert Ranking(y, chance_of_bad).auc == 0
    with pytest.raises(ValueError, match="which class costs 5 to miss"):
        Ranking(y, 1 - chance_of_bad).by_threshold(Costs(fn=5, fp=1))
