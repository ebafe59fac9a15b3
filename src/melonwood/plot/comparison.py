"""Plots of a comparison: its scores, its differences, its costs and its errors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from melonwood._errors import InputError, InputTypeError
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.plot.style import (
    COLORS,
    GUIDE,
    MUTED,
    canvas,
    figures,
    label,
    legend,
    mark,
    name_rows,
    rows_height,
    sentence,
    series,
)

_MOST_PAIRS, _MOST_POINTS = 6, 4_000


def scores(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each model's score on test rows with its interval, beside its score on training rows.

    Parameters
    ----------
    result : Comparison
        From `compare` or `evaluate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(random_state=0)
    >>> result = mw.evaluate(mw.DecisionTreeClassifier(max_depth=2), X, y, cv=3)
    >>> mw.plot.scores(result).get_xlabel()
    'Brier score (lower is better)'
    """
    result = _checked(result).as_shown()
    summary = result.summary
    with canvas(ax, rows_height(len(summary)) + 0.3) as ax:
        for row, model in enumerate(summary.itertuples()):
            color = MUTED if model.Index in result.references else COLORS[row % len(COLORS)]
            _interval(ax, row, model.mean, model.low, model.high, color)
            ax.plot(model.train, row, "o", color=color, markerfacecolor="none", markeredgewidth=1)
        name_rows(ax, map(label, summary.index))
        better = "higher" if result.higher_is_better else "lower"
        _name_x(ax, f"{sentence(label(result.metric_label, 30))} ({better} is better)")
        if summary["train"].notna().any():
            _key(ax, {"test rows": MUTED, "training rows": "none"})
    return ax


def differences(result: Comparison, ax: Axes | None = None) -> Axes:
    """The differences between models, with their intervals. A solid dot is a clear difference.

    Of more than six pairs, only those with the best model are drawn.

    Parameters
    ----------
    result : Comparison
        From `compare` or `evaluate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(random_state=0)
    >>> result = mw.evaluate(mw.DecisionTreeClassifier(max_depth=2), X, y, cv=3)
    >>> mw.plot.differences(result).get_xlabel()
    'Lead in Brier score'
    """
    result = _checked(result).as_shown()
    pairs = result.leads
    if len(pairs) > _MOST_PAIRS:
        pairs = pairs[(pairs[["a", "b"]] == result.summary.index[0]).any(axis=1)]
    with canvas(ax, rows_height(1.2 * len(pairs)) + 0.3) as ax:
        ax.axvline(0, **GUIDE)
        for row, pair in enumerate(pairs.itertuples()):
            clear = pair.pvalue < result.alpha
            color = COLORS[0 if pair.lead > 0 else 3] if clear else MUTED
            _interval(ax, row, pair.lead, pair.low, pair.high, color, solid=clear)
        name_rows(ax, map(_pair_name, pairs["a"], pairs["b"]))
        _name_x(ax, f"Lead in {label(result.metric_label, 30)}")
        if result.test:
            _key(ax, {"clear": COLORS[0], "cannot separate": "white"})
    return ax


def cost_by_ratio(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each model's cost as a share of the cheaper trivial rule's, as a miss grows dearer.

    Parameters
    ----------
    result : Comparison
        Of classifiers, for two classes.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(random_state=0)
    >>> result = mw.evaluate(mw.DecisionTreeClassifier(max_depth=2), X, y, cv=3)
    >>> mw.plot.cost_by_ratio(result).get_xlabel()
    'Cost of a miss : cost of a false alarm'
    """
    costs = _checked(result).cost_by_ratio
    if costs is None:
        raise InputError("This plot needs a comparison of classifiers for two classes.")
    shares = costs[result.ranked].div(costs.drop(columns=result.ranked).min(axis=1), axis=0)
    with canvas(ax) as ax:
        handles = [ax.plot(curve, **look)[0] for curve, look in series(dict(shares.items()))]
        ax.axhline(1, **GUIDE)
        if result.costs and result.costs.matrix is None and result.costs.fn * result.costs.fp:
            mark(ax, result.costs.fn / result.costs.fp, "your costs")
        ax.set(xscale="log", ylim=(0, 1.5), xlabel="Cost of a miss : cost of a false alarm")
        ax.set_ylabel("Share of a trivial rule's cost")
        ax.set_xticks([0.01, 0.1, 1, 10, 100], ["1:100", "1:10", "1:1", "10:1", "100:1"])
        ax.minorticks_off()
        ax.yaxis.set_major_formatter("{x:.0%}")
        legend(ax, handles, loc="best")
    return ax


def predictions(result: Comparison, ax: Axes | None = None) -> Axes:
    """The best regressor's held-out predictions against the truth, for a sample of the rows.

    Parameters
    ----------
    result : Comparison
        Of regressors.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(random_state=0)
    >>> result = mw.evaluate(mw.DecisionTreeRegressor(max_depth=2), X, y, cv=3)
    >>> mw.plot.predictions(result).get_xlabel()
    'Predicted by DecisionTreeRegressor'
    """
    table = _predicted_numbers(result)[result.ranked[0]].drop_duplicates("row")
    table = table.sample(min(len(table), _MOST_POINTS), random_state=0)
    with canvas(ax) as ax:
        dots: Any = {"s": 9, "color": COLORS[0], "linewidths": 0, "rasterized": True}
        faintness = float(np.clip(400 / len(table), 0.25, 0.8))
        ax.scatter(table["prediction"], table["truth"], alpha=faintness, **dots)
        middle = table["truth"].median()
        ax.axline((middle, middle), slope=1, **GUIDE)
        _name_x(ax, f"Predicted by {label(result.ranked[0])}")
        ax.set_ylabel("Truth")
        figures(ax.yaxis)
    return ax


def residuals(result: Comparison, ax: Axes | None = None) -> Axes:
    """How each regressor's held-out errors are spread, without the outer 1%.

    Parameters
    ----------
    result : Comparison
        Of regressors.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(random_state=0)
    >>> result = mw.evaluate(mw.DecisionTreeRegressor(max_depth=2), X, y, cv=3)
    >>> mw.plot.residuals(result).get_xlabel()
    'Prediction minus truth'
    """
    errors = {name: t["prediction"] - t["truth"] for name, t in _predicted_numbers(result).items()}
    ends = np.quantile(np.concatenate(list(errors.values())), [0.005, 0.995])
    edges = np.histogram_bin_edges([], int(np.clip(result.rows**0.5, 8, 50)), tuple(ends))
    with canvas(ax) as ax:
        ax.axvline(0, **GUIDE)
        handles = []
        for values, look in series(errors):
            shares = np.histogram(values, edges)[0] / len(values)
            handles += ax.plot((edges[1:] + edges[:-1]) / 2, shares, **look)
        _name_x(ax, "Prediction minus truth")
        ax.set(ylabel="Share of rows", ylim=(0, None))
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        legend(ax, handles, loc="upper right")
    return ax


def _checked(result: Any) -> Comparison:
    if not isinstance(result, Comparison):
        raise InputTypeError(f"This plot takes the result of compare, not {type(result).__name__}.")
    return result


def _predicted_numbers(result: Comparison) -> dict[str, pd.DataFrame]:
    if _checked(result).task != "regression":
        raise InputError("This plot needs a comparison of regressors.")
    return dict(iter(result.predictions.groupby("model", sort=False)))


def _interval(
    ax: Axes, row: int, value: float, low: float, high: float, color: str, solid: bool = True
) -> None:
    ax.plot([low, high], [row, row], color=color, linewidth=2, solid_capstyle="round")
    ax.plot(value, row, "o", color=color, markersize=6, markerfacecolor=color if solid else "white")


def _pair_name(a: str, b: str) -> str:
    text = f"{label(a, 18)}\nover {label(b, 18)}"
    return text if cell_len(text) > 22 else text.replace("\n", " ")


def _name_x(ax: Axes, text: str) -> None:
    ax.set_xlabel(text)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    figures(ax.xaxis)


def _key(ax: Axes, fills: dict[str, str]) -> None:
    """What solid and hollow dots mean, above the plot."""
    handles = [
        Line2D([], [], ls="", marker="o", mfc=fill, mec=fill if "#" in fill else MUTED, label=text)
        for text, fill in fills.items()
    ]
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    legend(ax, handles, ncols=2, handletextpad=0.1, columnspacing=0.8, **place)
