"""The plot of a comparison in time order."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from melonwood._errors import InputError
from melonwood.evaluation.conclusion.comparison import Comparison
from melonwood.evaluation.scoring.metrics import METRICS
from melonwood.plot.style import GUIDE, MUTED, WIDTH, canvas, figures, label, legend, series


def error_over_time(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each model's error along the tested periods, beside that of the best trivial rule.

    An upright line marks the start of each period, where the models were fitted anew.

    Parameters
    ----------
    result : Comparison
        In time order.
    ax : Axes, optional
        Where to draw. By default new axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X = [[day % 7] for day in range(140)]
    >>> result = mw.evaluate("cart", X, [10.5 * x for (x,) in X], time=range(140))
    >>> mw.plot.error_over_time(result).get_ylabel()
    'Root mean squared error'
    """
    if not isinstance(result, Comparison) or result.periods is None:
        raise InputError("This plot needs the result of a comparison in time order.")
    errors = result.errors_over_time()
    times = errors.index.get_level_values("start")
    if times.dtype.kind in "iufM":
        times = times + (errors.index.get_level_values("end") - times) / 2
        starts = result.periods.index.get_level_values("start")
    else:  # Such as ordered labels, which have no middle.
        times = times.astype(str)
        starts = result.periods.index.get_level_values("start").astype(str)
    with canvas(ax, width=2 * WIDTH) as ax:
        models = series({name: errors[name] for name in result.ranked})
        handles = [ax.plot(times, curve, **look)[0] for curve, look in models]
        bar = result.against_baseline["b"].iloc[0]
        handles += ax.plot(times, errors[bar], label=label(bar), color=MUTED, linewidth=1.2)
        for start in starts:
            ax.axvline(start, **GUIDE)
        ax.grid(axis="x", visible=False)
        if isinstance(times, pd.DatetimeIndex):
            ax.xaxis.set_major_locator(locator := AutoDateLocator())
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        words = METRICS[str(errors.columns.name)].label
        ax.set(ylabel=words[0].upper() + words[1:], ylim=(0, None))
        figures(ax.yaxis)
        legend(ax, handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
    return ax
