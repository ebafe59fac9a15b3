import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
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
        "(95% interval # to #, p = #). Use line, the only one that is shown to beat the baseline."
    )


def test_a_draw_goes_to_the_simpler_model(signal):
    result = mw.compare({"bag": BaggingClassifier(LINE, 3), "line": LINE}, *signal, cv=5)
    assert (result.winner, result.recommended) == (None, "line")
    assert "These data cannot separate" in result.verdict
    assert result.verdict.endswith("Use line, which is simpler than bag and beats the baseline.")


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
    assert (result.winner, result.recommended) == (None, "curve")
    assert "line is simpler but may be much worse; with 3 folds the test is weak" in result.verdict


def test_twins_are_not_called_equal(signal):
    result = mw.compare({"a": LINE, "b": clone(LINE)}, *signal)
    assert (result.winner, result.recommended) == (None, "a")
    assert result.headline == "No clear winner: use a"
    assert shape(result) == (
        "Brier score (lower is better): a #, b #, baseline #. These data cannot separate a from b: "
        "a ties with b on every split (p = 1). Use a, which beats the baseline, unless "
        "speed or ease of explaining favours b."
    )


def test_no_model_is_advised_when_a_leak_is_suspected(signal):
    X, y = signal
    result = mw.compare({"line": LINE, "tree": TREE}, np.c_[X, y == "bad"], y, cv=5)
    assert result.against_baseline.pvalue.lt(0.05).all()
    assert result.recommended is None
    assert "Use " not in result.verdict


def test_wild_targets_are_counted_and_spoil_r2_as_they_do_the_rmse():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 1))
    y = 10 + 3 * X[:, 0] + random.normal(size=1000)
    y[:2] = 1000
    result = mw.evaluate(LinearRegression(), X, y, cv=10)
    rmse, r2 = result.measures.loc["LinearRegression", ["rmse", "r2"]]
    assert r2 == pytest.approx(1 - rmse**2 / y.var())
    assert "of its variance in 2 rows" in mw.evaluate(DecisionTreeRegressor(), X, y, cv=3).verdict


def test_a_shuffled_smooth_series_is_sent_to_time_order():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=200)})
    result = mw.evaluate(
        mw.DecisionTreeRegressor(), X, np.sin(np.arange(200) / 20), cv=2, time=False
    )
    assert "give the date to --time" in result.verdict


def test_folds_keep_the_text_that_the_whole_table_keeps(signal):
    X, y = signal
    table = pd.DataFrame({"x": X[:, 0], "surname": [f"n{row % 240}q" for row in range(300)]})
    result = mw.evaluate(mw.DecisionTreeClassifier(max_depth=2), table, y, cv=2)
    assert not [note for note in result.notes if "left out" in note]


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
    assert float(shown.replace(",", "")) == pytest.approx(result.score**0.5, rel=0.01, abs=0)
    assert result.winner == "line"


def test_four_rows_name_no_winner():
    X = pd.DataFrame({"id": [1, 2, 3, 4], "x": [0.1, 0.2, 0.8, 0.9]})
    result = mw.compare({"tree": TREE, "line": LINE}, X, [0, 0, 1, 1])
    assert (result.winner, result.left_out) == (None, ["id"])
    assert "only 4 rows" in result.verdict


def test_a_draw_says_who_is_ahead(signal):
    result = mw.compare({"line": LINE, "bayes": GaussianNB()}, *signal, cv=5)
    best, other = result.ranked
    assert f"cannot separate {best} from {other}: {best} is ahead of {other} by" in result.verdict


def test_a_lead_is_rounded_like_the_large_scores_that_it_parts(line):
    models = {"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=4)}
    result = mw.compare(models, line[0], line[1] * 2e6, cv=10, metric="mae")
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
    assert by_error.leads.notna().all(axis=None)
    pd.testing.assert_frame_equal(by_error.leads, by_accuracy.leads)
    means = by_accuracy.summary["mean"]
    assert by_error.leads.iloc[0, :3].tolist() == [
        "line",
        "tree",
        pytest.approx(means["line"] - means["tree"]),
    ]


def test_squared_errors_are_stated_in_the_unit_of_the_target(line):
    models = {"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=4)}
    result = mw.compare(models, line[0], line[1] * 1000, cv=10)
    roots = result.summary["mean"] ** 0.5
    lead = result.as_shown().leads.iloc[0]
    assert lead.lead == pytest.approx(roots["tree"] - roots["line"])
    assert f"line {roots['line']:,.0f}, tree {roots['tree']:,.0f}" in result.verdict
    assert f"by {lead.lead:.0f} (95% interval {lead.low:.0f} to {lead.high:.0f}," in result.verdict
    assert result.table()["rmse"]["line"] == f"{roots['line']:,.0f}"
    untested = mw.compare(models, line[0], line[1] * 1000, time=range(200), cv=2)
    assert not re.search(r"\d,\d{3},\d{3}", str(untested))


@pytest.mark.parametrize("count", [4, 8])
@pytest.mark.parametrize("step", [1, 30])
def test_many_models_take_three_sentences(line, count, step):
    models = {f"m{n}": Ridge(step * n**2) for n in range(count)}
    verdict = mw.compare(models, *line, cv=5).verdict
    assert len(verdict.split(". ")) == 3
    assert len(verdict.split()) < 80


def test_few_folds_are_named_when_they_hide_a_large_lead():
    random = np.random.default_rng(1)
    X = random.normal(size=(200, 1))
    y = 3 * X[:, 0] + random.normal(size=200)
    result = mw.evaluate(LinearRegression(), X, y, cv=3, alpha=0.01)
    assert result.measures["r2"].iloc[0] > 0.8
    assert result.verdict.endswith("With 3 folds the test is weak: use more, as with --cv 10.")
    assert mw.evaluate(LinearRegression(), X, y, cv=10, alpha=0.01).recommended


def test_few_groups_are_named_and_not_the_folds(line):
    result = mw.evaluate(LinearRegression(), *line, groups=np.arange(200) % 2, alpha=0.001)
    assert result.verdict.endswith("It would take more than 2 groups to tell.")


def test_a_long_tail_is_named_and_its_remedies_work(line):
    X, y = line[0], np.exp(0.7 * line[1])
    tree = DecisionTreeRegressor(min_samples_leaf=5)
    verdict = mw.evaluate(tree, X, y, cv=10).verdict
    assert "long tail" in verdict
    assert verdict.endswith("compare by --metric mae, or predict its logarithm.")
    assert mw.evaluate(tree, X, np.log(y), cv=10).recommended


def test_accuracy_with_a_rare_class_is_not_blamed_on_the_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 1))
    y = X[:, 0] + 1.5 * random.normal(size=1000) > 3
    assert "the columns tell something" in mw.evaluate(LINE, X, y, metric="accuracy", cv=5).verdict


def test_columns_are_blamed_only_when_a_real_gain_is_ruled_out():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    many, few = (mw.evaluate(Ridge(), X[:n, 1:], X[:n, 0], cv=10).verdict for n in (2000, 20))
    assert "Little or nothing was learnt from these columns" in many
    assert "20 rows" in few


@pytest.mark.parametrize("cv", ["5x2", mw.splits.FiveByTwo()])
def test_five_repeats_of_two_folds_over_few_groups_count_as_two_folds(signal, cv):
    result = mw.compare({"line": LINE, "tree": TREE}, *signal, groups=np.arange(300) % 6, cv=cv)
    gaps = result.scores["line"] - result.scores["tree"]
    t = gaps.mean() / np.sqrt(gaps.var() * (1 / 2 + 1))
    assert result.pairs.pvalue[0] == pytest.approx(2 * scipy.stats.t.sf(abs(t), 5))


def test_two_groups_can_be_split_only_one_way(signal):
    assert len(mw.evaluate(LINE, *signal, groups=np.arange(300) % 2, cv="5x2").scores) == 2


def test_unused_free_text_is_named_as_the_cause(noise):
    remarks = [f"call {n} was {'angry' if y else 'calm'} in tone" for n, y in enumerate(noise[1])]
    X = pd.DataFrame({"x": noise[0][:, 0], "remark": remarks})
    verdict = mw.evaluate(LINE, X, noise[1], cv=5).verdict
    assert "The free text in 'remark' was not used: turn it into numbers" in verdict
