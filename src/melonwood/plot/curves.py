"""Curves of scores. Each takes a `Ranking`, a dict of them by name, or a result that holds some."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from melonwood._errors import InputError, InputTypeError
from melonwood.metrics import Costs, Ranking
from melonwood.plot.style import GUIDE, canvas, label, legend, mark, mark_levels, series

_UNIT = (-0.015, 1.015)
_STEPS_ACROSS = 300
_BUDGETS_ACROSS = 5


def roc(result: Any, ax: Axes | None = None) -> Axes:
    """ROC curves, with each one's AUC.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.roc(ranking).get_xlabel()
    'Share of other rows flagged (FPR)'
    """
    rankings = _rankings(result)
    with canvas(ax) as ax:
        ax.plot([0, 1], [0, 1], **GUIDE)
        handles = [
            _draw(ax, *ranking.roc[["fpr", "tpr"]].to_numpy().T, look, "AUC", ranking.auc)
            for ranking, look in series(rankings)
        ]
        ax.set(xlim=_UNIT, ylim=_UNIT, xlabel="Share of other rows flagged (FPR)")
        ax.set_ylabel(f"Share of {_positive(rankings)} rows flagged (TPR)")
        legend(ax, handles, loc="lower right")
    return ax


def pr(result: Any, ax: Axes | None = None) -> Axes:
    """Precision against recall, with each curve's average precision.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.pr(ranking).get_xlabel()
    'Recall of “1”'
    """
    rankings = _rankings(result)
    with canvas(ax) as ax:
        handles = []
        for ranking, look in series(rankings):
            recall, precision = ranking.pr[["recall", "precision"]].to_numpy().T
            # Steps, since a straight line between two points promises precision that is not there.
            look = look | {"drawstyle": "steps-pre"}
            curve = np.r_[0, recall], np.r_[precision[0], precision]
            handles.append(_draw(ax, *curve, look, "AP", ranking.average_precision))
        ax.axhline(ranking.prevalence, **GUIDE)
        ax.set(xlim=_UNIT, ylim=_UNIT, ylabel="Precision")
        ax.set_xlabel(f"Recall of {_positive(rankings)}")
        legend(ax, handles, loc="best")
    return ax


def gains(result: Any, ax: Axes | None = None, top: float | str | None = None) -> Axes:
    """The share of the positive rows that is caught, against the share of all rows flagged.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    top : int, float or str, optional
        A budget to mark, as a number of rows or a share, with each curve's lift there. By default
        the result's own, if it has one. The plot ends at five times the budget.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.gains(ranking, top=1).get_ylabel()
    'Share of “1” rows caught'
    """
    rankings, top = _rankings(result), getattr(result, "top", None) if top is None else top
    first = next(iter(rankings.values()))
    share = None if top is None else first.share_of(top)
    end = 1.0 if share is None else min(1, _BUDGETS_ACROSS * share)
    with canvas(ax) as ax:
        guides = ax.plot([0, first.prevalence, 1], [0, 1, 1], label="perfect", **GUIDE)
        guides += ax.plot([0, 1], [0, 1], label="at random", **GUIDE)
        guides[-1].set_linestyle(":")
        handles, highest = [], end
        for ranking, look in series(rankings):
            flagged, caught = ranking.gains[["flagged", "recall"]].to_numpy().T
            if share is not None:
                look["label"] += f"{', ' * bool(look['label'])}lift {ranking.lift_at(share):.2f}"
                ax.plot(share, ranking.recall_at(share), "o", color=look["color"], zorder=4)
            shown, highest = flagged < end, max(highest, last := ranking.recall_at(float(end)))
            handles.append(_draw(ax, np.r_[flagged[shown], end], np.r_[caught[shown], last], look))
        if share is not None:
            mark(ax, share, f"top {100 * share:.3g}%")
        ax.set(xlim=np.multiply(_UNIT, end), ylim=np.multiply(_UNIT, min(1, 1.1 * highest)))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(lambda value, _: f"{100 * value:z.3g}%")
        ax.set_xlabel("Share of all rows flagged, from the highest score")
        ax.set_ylabel(f"Share of {_positive(rankings)} rows caught")
        named = handles if any(rankings) or share is not None else []
        legend(ax, named + guides, loc="lower right")
    return ax


def cost_curve(result: Any, ax: Axes | None = None, costs: Costs | None = None) -> Axes:
    """Cost curves with their areas, between the lines for flagging no row and every row.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    costs : Costs, optional
        Marked on the x axis. By default the result's own, if it has any.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    .. [1] Drummond and Holte (2006). Cost curves: an improved method for visualizing
       classifier performance. Machine Learning 65.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.cost_curve(ranking).get_xlabel()
    'Probability cost of “1”'
    """
    rankings, costs = _rankings(result), _two_costs(result, costs)
    with canvas(ax) as ax:
        ax.plot([0, 0.5, 1], [0, 0.5, 0], **GUIDE)
        handles = []
        for ranking, look in series(rankings):
            curve = ranking.cost_curve
            handles.append(_draw(ax, curve.x, curve.y, look, "area", curve.area))
        if costs is not None:
            mark(ax, ranking.probability_cost(costs), "your costs")
        ax.set(xlim=_UNIT, ylim=(0, 0.52), ylabel="Normalised expected cost")
        ax.set_xlabel(f"Probability cost of {_positive(rankings)}")
        legend(ax, handles, loc="upper left")
    return ax


def thresholds(result: Any, ax: Axes | None = None, costs: Costs | None = None) -> Axes:
    """The cost of a row at each threshold or, without costs, the error rate.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    costs : Costs, optional
        By default the result's own, if it has any.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.thresholds(ranking).get_ylabel()
    'Error rate'
    """
    rankings, costs = _rankings(result), _two_costs(result, costs)
    measure, title = ("error_rate", "Error rate") if costs is None else ("cost", "Cost per row")
    with canvas(ax) as ax:
        handles = []
        for ranking, look in series(rankings):
            cuts, values = ranking.by_threshold(costs)[["threshold", measure]].to_numpy().T
            ends = {"flag none": values[0], "flag all": values[-1]}
            if ranking.is_probability:
                cuts, values = np.r_[1, cuts[1:], 0], np.r_[values, values[-1]]
            finite = np.isfinite(cuts)
            look = look | {"drawstyle": "steps-pre"}
            handles.append(_draw(ax, cuts[finite][::-1], values[finite][::-1], look))
        mark_levels(ax, ends)
        if costs is not None and all(ranking.is_probability for ranking in rankings.values()):
            mark(ax, costs.threshold, f"threshold {costs.threshold:.3g}")
        ax.set(xlabel=f"Threshold for flagging {_positive(rankings)}", ylabel=title)
        ax.set_ylim(0, 1.15 * ax.dataLim.y1)
        if any(rankings):
            legend(ax, handles, loc="best")
    return ax


def calibration(result: Any, ax: Axes | None = None) -> Axes:
    """The observed share against the predicted probability, in ten groups of about equal size.

    Parameters
    ----------
    result : Ranking, dict of Ranking or Comparison
        A curve is drawn for each ranking or model. In a comparison without a positive class, it is
        for each row's likeliest class.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> mw.plot.calibration(ranking).get_xlabel()
    'Predicted probability of “1”'
    """
    if isinstance(table := getattr(result, "calibration", None), pd.DataFrame):
        curves = {name: table[table["model"] == name] for name in result.summary.index}
        what = "the likeliest class" if result.positive is None else _quoted(result.positive)
    else:
        rankings = _rankings(result)
        tables = {name: ranking.calibration() for name, ranking in rankings.items()}
        curves = {name: t.rename(columns={"score": "predicted"}) for name, t in tables.items()}
        what = _positive(rankings)
    with canvas(ax) as ax:
        ax.plot([0, 1], [0, 1], **GUIDE)
        handles = [
            ax.plot(bins["predicted"], bins["observed"], marker="o", **look)[0]
            for bins, look in series(curves)
            if len(bins)
        ]
        # With a rare class every point lies near 0, and with an easy task near 1.
        points = pd.concat(curves.values())[["predicted", "observed"]].to_numpy(float)
        low, high = (points.min(), points.max()) if len(points) else (0, 1)
        room = 0.06 * (high - low) or 0.05
        span = low - room, high + room
        ax.set(xlim=span, ylim=span, ylabel="Observed share")
        ax.set_xlabel(f"Predicted probability of {what}")
        if any(curves):
            legend(ax, handles, loc="upper left")
    return ax


def _rankings(result: Any) -> Mapping[Any, Ranking]:
    if isinstance(result, Ranking):
        return {"": result}
    rankings = result if isinstance(result, Mapping) else getattr(result, "rankings", None)
    if rankings is None or not all(isinstance(one, Ranking) for one in rankings.values()):
        raise InputTypeError(
            "This plot takes a Ranking, a dict of them or a comparison, not "
            f"{type(result).__name__}. Make one with metrics.Ranking(y, score)."
        )
    if not rankings:
        raise InputError("This plot needs scores for one of two classes, and the result has none.")
    return rankings


def _positive(rankings: Mapping[Any, Ranking]) -> str:
    positives = {ranking.positive for ranking in rankings.values()}
    return _quoted(positives.pop()) if len(positives) == 1 else "positive"


def _quoted(name: object) -> str:
    return f"“{label(name, 14)}”"


def _two_costs(result: Any, costs: Costs | None) -> Costs | None:
    own = getattr(result, "costs", None)
    return costs or (own if own is not None and own.matrix is None else None)


def _draw(ax: Axes, x: NDArray[Any], y: NDArray[Any], look: Any, *measure: Any) -> Line2D:
    """A curve without the points that no eye could tell apart: a million rows draw as few."""
    if measure:
        look["label"] = "{}, {} {:.3f}".format(look["label"], *measure).removeprefix(", ")
    cells = np.floor([_STEPS_ACROSS * (v - v.min()) / (np.ptp(v) or 1) for v in (x, y)])
    moves = np.diff(cells).any(axis=0)
    leaps = (abs(np.diff(cells)) > 1).any(axis=0)
    kept = np.r_[True, moves] | np.r_[leaps, True]
    return ax.plot(x[kept], y[kept], **look)[0]
