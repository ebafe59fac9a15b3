import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import melonwood as mw

LINE, TREE = LogisticRegression(), DecisionTreeClassifier()


def shape(result):
    """The verdict with its figures hidden."""
    return re.sub(r"-?\d+\.\d+", "#", result.verdict).replace("p <", "p =")


class Fragile(GaussianNB):
    """Fails when a marked row is missing from the training part."""

    def fit(self, X, y):
        if not (X == 9).any():
            raise RuntimeError("the marked row is missing\nand more")
        return super().fit(X, y)


def test_a_clear_winner(signal):
    assert shape(mw.compare({"tree": TREE, "line": LINE}, *signal)) == (
        "Brier score (lower is better): line #, tree #, baseline #. Here line beats the tree by # "
        "(95% interval # to #, p = #). Only line is shown to beat the baseline. Use line."
    )


def test_a_draw_goes_to_the_simpler_model(signal):
    result = mw.compare({"bag": BaggingClassifier(LINE, 3), "line": LINE}, *signal, cv=5)
    assert (result.winner, result.recommended) == (None, "line")
    assert "Both beat the baseline. These data cannot separate" in result.verdict
    assert result.verdict.endswith("so use the simpler one, line.")


def test_the_simpler_model_is_not_advised_when_it_may_be_far_worse():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 2))
    y = 6 * X[:, 0] + X[:, 1] ** 2 + random.normal(0, 0.3, 150)
    models = {
        "line": LinearRegression(),
        "curve": GaussianProcessRegressor(RBF(3, "fixed"), alpha=0.01),
    }
    result = mw.compare(models, X, y, cv=3)
    assert result.summary["mean"]["line"] > 2 * result.score
    assert (result.winner, result.recommended) == (None, None)
    assert result.verdict.endswith("yet line may be much worse: too few rows or folds to tell.")


def test_twins_are_not_called_equal(signal):
    assert shape(mw.compare({"a": LINE, "b": clone(LINE)}, *signal)) == (
        "Brier score (lower is better): a #, b #, baseline #. Both beat the baseline. These data "
        "cannot separate a from b (no split tells them apart, p = 1), so choose on other grounds, "
        "such as speed or ease of explaining."
    )


def test_rounding_is_no_difference(line):
    class Nudged(LinearRegression):
        def predict(self, X):
            return super().predict(X) * (1 + 2e-16)

    result = mw.compare([LinearRegression(), Nudged()], *line, cv=5)
    assert (result.pairs.pvalue[0], result.winner) == (1, None)


def test_a_constant_difference_has_no_p_of_zero(noise):
    models = {k: DummyClassifier(strategy="constant", constant=k) for k in (0, 1)}
    pair = mw.compare(models, noise[0], np.arange(200) // 150, metric="accuracy").pairs.iloc[0]
    assert pair.difference == 0.5
    assert pair.pvalue > 0


def test_nothing_beats_the_baseline(noise):
    result = mw.compare({"line": LINE, "tree": TREE}, *noise, cv=10)
    assert re.search("No model (clearly )?beats the baseline", result.verdict)
    assert "use " not in result.verdict.lower()
    assert (result.winner, result.recommended) == ("line", None)


def test_one_model(signal, noise):
    assert shape(mw.compare({"line": LINE}, *signal, cv=5)).endswith(
        "line beats the baseline by # (95% interval # to #, p = #)."
    )
    result = mw.compare({"tree": TREE}, *noise, cv=10)
    assert "tree does not beat the baseline: it is worse by #" in shape(result)
    assert result.winner is None
    assert result.pairs.empty


def test_a_model_that_fails_on_one_split_is_named_and_not_ranked(signal):
    X, y = signal
    X[0, 3] = 9
    result = mw.compare({"frail": Fragile(), "line": LINE, "tree": TREE}, X, y, cv=5)
    assert (
        "frail is not ranked, as it failed on 1 of 5 splits: the marked row is missing."
        in result.verdict
    )
    assert "frail" not in {*result.summary.index, *result.scores, *result.pairs.a}
    assert (result.winner, result.recommended) == (None, "line")
    with pytest.raises(ValueError, match="'Fragile' failed on 1 of 5 splits"):
        mw.evaluate(Fragile(), X, y, cv=5)


def test_a_prediction_of_nan_is_a_failure(line):
    class Blank(LinearRegression):
        def predict(self, X):
            return np.full(len(X), np.nan)

    assert "NaN" in mw.compare([Blank(), LinearRegression()], *line, cv=3).failures["Blank"]


def test_one_sided_test_parts_are_pooled_and_not_tested(signal):
    order = signal[1].argsort()
    result = mw.evaluate(LINE, signal[0][order], signal[1][order], metric="auc", cv=KFold(6))
    assert "too one-sided to be scored alone, so there is no p-value" in result.verdict
    with pytest.raises(ValueError, match="undefined here: the test rows hold only one class"):
        mw.evaluate(LINE, *signal, metric="auc", cv=[(order[:-20], order[-20:])])


def test_a_good_f1_must_beat_flagging_every_row(noise):
    result = mw.evaluate(TREE, *noise, metric="f1", cv=5)
    assert "does not beat the baseline of flagging every row" in result.verdict


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_figures_suit_the_scale(line, unit):
    models = {"line": LinearRegression(), "tree": DecisionTreeRegressor()}
    result = mw.compare(models, line[0], line[1] * unit, cv=10)
    shown = re.search(r"line ([\d.,e+-]+), tree", result.verdict)[1]
    assert float(shown.replace(",", "")) == pytest.approx(result.score, rel=0.01, abs=0)
    assert result.winner == "line"


def test_four_rows_name_no_winner():
    X = pd.DataFrame({"id": [1, 2, 3, 4], "x": [0.1, 0.2, 0.8, 0.9]})
    result = mw.compare({"tree": TREE, "line": LINE}, X, [0, 0, 1, 1])
    assert (result.winner, result.left_out) == (None, ["id"])
    assert "only 4 rows" in result.verdict


def test_brackets_describe_the_model_that_they_follow(signal):
    result = mw.compare({"line": LINE, "bayes": GaussianNB()}, *signal, cv=5)
    best, other = result.ranked
    assert f"cannot separate {best} from {other} (behind by" in result.verdict


def test_a_lead_is_rounded_like_the_large_scores_that_it_parts(line):
    models = {"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=4)}
    result = mw.compare(models, line[0], line[1] * 1100, cv=10)
    lead = result.leads["lead"][0]
    assert lead < 1e6 < result.score
    assert f" by {round(lead, -4):,.0f}" in result.verdict


def test_recall_alone_is_not_blamed_on_the_data(signal):
    assert mw.evaluate(LINE, *signal, metric="recall", cv=5).verdict.endswith("by cost or by F1.")


def test_leads_put_the_better_first_whichever_way_the_metric_runs(signal):
    by_error, by_accuracy = (
        mw.compare({"tree": TREE, "line": LINE}, *signal, metric=metric, cv=5)
        for metric in ("error", "accuracy")
    )
    pd.testing.assert_frame_equal(by_error.leads, by_accuracy.leads)
    means = by_accuracy.summary["mean"]
    assert by_error.leads.iloc[0, :3].tolist() == [
        "line",
        "tree",
        pytest.approx(means["line"] - means["tree"]),
    ]
