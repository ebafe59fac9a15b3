"""scikit-learn's scorers see the decisions and the positive class that our own metrics do."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

import melonwood as mw
from melonwood.cli import main

RECALL = make_scorer(metrics.recall_score)
PRECISIONS = make_scorer(
    metrics.average_precision_score, response_method=("decision_function", "predict_proba")
)


def means(X, y, metric, model=None, **options):
    result = mw.evaluate(model or GaussianNB(), X, y, metric=metric, cv=2, **options)
    return result.summary["mean"].abs().to_dict()


def own_recall(y, predicted, pos_label=1, sample_weight=None):
    weights = None if sample_weight is None else sample_weight[y == pos_label]
    return np.average(predicted[y == pos_label] == pos_label, weights=weights)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["good", "bad"], {"costs": mw.Costs(5, 1)}),
        ([1, 0], {"positive": 0, "sample_weight": 1 + np.arange(300) % 3}),
        ([True, False], {"costs": mw.Costs(5, 1, False)}),
    ],
)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("recall", RECALL),
        ("recall", make_scorer(own_recall)),
        ("f1", make_scorer(metrics.fbeta_score, beta=1)),
        ("accuracy", lambda model, X, y, **weights: model.score(X, y, **weights)),
        ("balanced_accuracy", "recall_macro"),
        ("brier", "neg_brier_score"),
        ("average_precision", PRECISIONS),
    ],
)
def test_a_scorer_agrees_with_our_metric(signal, labels, options, ours, theirs):
    X, y = signal[0], np.take(labels, signal[1] == "bad")
    assert means(X, y, theirs, **options) == pytest.approx(means(X, y, ours, **options))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("jaccard", metrics.jaccard_score),
        ("positive_likelihood_ratio", lambda *pair: metrics.class_likelihood_ratios(*pair)[0]),
    ],
)
def test_a_named_scorer_is_about_the_flagged_rows(signal, name, function):
    halves = [(np.arange(150), np.arange(150, 300))]
    result = mw.evaluate(GaussianNB(), *signal, metric=name, cv=halves, costs=mw.Costs(5, 1))
    rows = result.predictions
    assert result.score == pytest.approx(function(rows.truth == "bad", rows.p_bad > 1 / 6))


def test_margins_rank_the_positive_class(signal):
    theirs, ours = (means(*signal, m, RidgeClassifier()) for m in (PRECISIONS, "average_precision"))
    assert theirs == pytest.approx(ours)


def test_a_scorer_that_names_its_class_keeps_it(signal):
    scorer = make_scorer(metrics.recall_score, pos_label="good")
    expected = means(*signal, "recall", positive="good")["GaussianNB"]
    assert means(*signal, scorer, positive="bad")["GaussianNB"] == pytest.approx(expected)


def test_a_function_of_ones_own_sees_the_real_labels_and_the_decisions_by_cost(signal):
    def caught(model, X, y):
        return np.mean(model.predict(X)[y == "bad"] == "bad")

    theirs, ours = (
        means(*signal, metric, LogisticRegression(), costs=mw.Costs(5, 1))["LogisticRegression"]
        for metric in (caught, "recall")
    )
    assert theirs == pytest.approx(ours)


def test_a_function_that_cannot_be_told_the_class_is_named(noise):
    scorer = make_scorer(lambda y, predicted: metrics.recall_score(y, predicted))
    for positive in (0, 1):
        notes = mw.evaluate(GaussianNB(), *noise, metric=scorer, positive=positive, cv=2).notes
        assert any("pos_label" in note for note in notes) == (positive == 0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("recall", RECALL), ("average_precision", PRECISIONS), ("brier", "neg_brier_score")],
)
def test_one_class_among_many_with_a_matrix_of_costs(ours, theirs):
    X, y = load_iris(return_X_y=True)
    options = {"positive": 2, "costs": mw.Costs.from_matrix([[0, 1, 1], [1, 0, 1], [1, 9, 0]])}
    expected = means(X[:, :2], y, ours, **options)
    assert means(X[:, :2], y, theirs, **options) == pytest.approx(expected)


def test_given_predictions_are_scored_alike(tmp_path, capsys):
    table = pd.DataFrame({"y": [0, 0, 0, 1, 1, 1, 1, 1], "p_0": [9, 3, 1, 2.5, 1, 1, 0, 0]})
    table.assign(p_0=table.p_0 / 10).to_csv(tmp_path / "p.csv", index=False)
    options = "--truth y --positive 0 --cost fn=4,fp=1 --metric jaccard --json"
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(tmp_path / "p.csv"), *options.split()])
    # Above 0.2, two are caught, one is missed and one is a false alarm.
    assert json.loads(capsys.readouterr().out)["summary"][0]["mean"] == 0.5
