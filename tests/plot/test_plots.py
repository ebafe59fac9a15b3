import io
import itertools
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import melonwood as mw
from melonwood.evaluation.standings import rank_models
from melonwood.metrics import Confusion, Ranking
from melonwood.plot.style import COLORS

# Matplotlib would refuse this as a formula, and hide it from a legend.
ODD = r"_$\x_$"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
NUMBERS = X[:, 0] + RANDOM.normal(size=200)
CLASSES = np.where(NUMBERS > 0.5, ODD, "other")


@pytest.fixture(scope="module")
def results():
    classifiers = {ODD: GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2)}
    return {
        "classes": mw.compare(classifiers, X, CLASSES, cv=3, costs=mw.Costs(5, 1, ODD)),
        "numbers": mw.compare({ODD: Ridge(), "tree": DecisionTreeRegressor()}, X, NUMBERS, cv=3),
        "ranks": mw.stats.nemenyi_test({ODD: [1, 2, 3], "b": [2, 3, 1], "c": [0, 0, 0]}),
    }


def drawn(plot, result):
    ax = Figure().add_subplot()
    assert plot(result, ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return ax


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "classes") for name in ["roc", "pr", "cost_curve", "thresholds", "calibration"]),
        *((name, "classes") for name in ["confusion", "scores", "differences", "cost_by_ratio"]),
        *((name, "numbers") for name in ["predictions", "residuals"]),
        ("critical_difference", "ranks"),
    ],
)
def test_names_stay_text_and_settings_stay_as_they_were(results, name, kind):
    before = matplotlib.rcParams.copy()
    ax = drawn(getattr(mw.plot, name), results[kind])
    assert any(ODD in text.get_text() for text in ax.findobj(Text))
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_the_users_backend_is_kept():
    program = (
        "import matplotlib; matplotlib.use('pdf'); import melonwood as mw;"
        "mw.plot.roc(mw.metrics.Ranking([0, 1], [1, 2])); print(matplotlib.get_backend())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "pdf"


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_names_have_glyphs():
    if not any("Noto Sans CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("No Chinese font is installed.")
    ax = drawn(mw.plot.confusion, Confusion(["好瓜", "坏瓜"], ["好瓜", "好瓜"]))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["坏瓜", "好瓜"]


def test_a_long_curve_keeps_its_shape_with_few_points():
    y = RANDOM.random(200_000) < 0.3
    ranking = Ranking(y, np.maximum(RANDOM.normal(y), 0))  # Half the rows tie, in one long step.
    x, height = drawn(mw.plot.roc, ranking).lines[-1].get_data()
    assert len(x) < 1000
    assert np.trapezoid(height, x) == pytest.approx(ranking.auc, abs=1e-4)


def test_a_lead_is_drawn_to_the_right_though_lower_is_better(results):
    result = results["numbers"]
    ax = drawn(mw.plot.differences, result)
    assert ax.get_yticklabels()[0].get_text() == f"{ODD} over tree"
    assert ax.lines[2].get_xdata() == pytest.approx([np.diff(result.summary["mean"] ** 0.5)[0]])


def test_the_parts_of_the_loss_add_up():
    result = mw.bias_variance(DecisionTreeRegressor(), X, NUMBERS)
    loss, *parts = (bar.get_width() for bar in drawn(mw.plot.bias_variance, result).patches)
    assert loss == pytest.approx(sum(parts))


def test_bias_and_variance_against_a_parameter():
    depths = {"param_name": "max_depth", "param_range": [1, None], "rounds": 10}
    result = mw.bias_variance(DecisionTreeRegressor(), X, NUMBERS, **depths)
    ax = drawn(mw.plot.bias_variance, result)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["1", "None"]
    assert ax.lines[0].get_ydata().tolist() == result.curve["loss"].tolist()


def test_the_wrong_result_is_refused(results):
    with pytest.raises(TypeError, match="Ranking"):
        mw.plot.roc([0.1, 0.9])
    with pytest.raises(ValueError, match="two classes"):
        mw.plot.roc(results["numbers"])


def joined(standings):
    """The pairs of models that a bar spans or a dotted line links."""
    ranks, pairs = standings.summary["mean_rank"], set()
    for line in drawn(mw.plot.critical_difference, standings).lines:
        if line.get_color() == COLORS[0]:
            ends = line.get_xdata()
            on_it = ranks.isin(ends) if line.get_linestyle() == ":" else ranks.between(*ends)
            pairs |= set(itertools.combinations(ranks.index[on_it], 2))
    return pairs


def test_the_diagram_parts_a_model_that_wins_every_time():
    standings = rank_models(
        {"A": np.arange(8) + 0.9, "B": np.arange(8) + 0.8, "C": range(8)}, True, 0.05
    )
    assert "A beats B and C" in standings.verdict
    assert joined(standings) == set()


@pytest.mark.parametrize(("data_sets", "test"), [(7, "Nemenyi"), (12, "Wilcoxon")])
def test_the_diagram_joins_just_the_pairs_that_the_text_does(data_sets, test):
    noise = np.random.default_rng(1).normal(size=(data_sets, 4)) * [0.1, 0.1, 0.1, 2]
    standings = rank_models(noise + np.array([1, 0.5, 0, 0]), True, 0.05)
    undecided = standings.pairs[standings.pairs["better"].isna()]
    assert standings.test == test
    assert 0 < len(undecided) < 6
    assert joined(standings) == set(zip(undecided["a"], undecided["b"], strict=True))


def test_calibration_of_a_rare_class_fills_its_axes():
    random = np.random.default_rng(0)
    chances = random.beta(2, 38, 5000)
    ax = drawn(mw.plot.calibration, Ranking(random.random(5000) < chances, chances))
    points, (low, high) = ax.lines[-1].get_xydata(), ax.get_xlim()
    assert ax.get_ylim() == (low, high)
    assert low < points.min() < points.max() < high < low + 1.2 * np.ptp(points)
