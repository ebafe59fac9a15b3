"""Contributions: a swarm for all rows, and a waterfall for one."""

from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._model.parameters import Count, Range, check
from melonwood._wording import counted, decimals_for, figure
from melonwood.data.notation import units_of
from melonwood.insight.contributions import Contributions
from melonwood.insight.reasons import cell_text
from melonwood.plot.style import (
    COLORS,
    GUIDE,
    INK,
    MUTED,
    canvas,
    figures,
    label,
    name_rows,
    rows_height,
    sentence,
)

_MOST_POINTS = 2_000
_BINS = 80
_UNORDERED = "#a3aca7"
_SHADES = LinearSegmentedColormap.from_list("cells", ["#27509b", COLORS[4], COLORS[1]])


def contributions(
    result: Contributions, ax: Axes | None = None, *, row: int | None = None, top: int = 12
) -> Axes:
    """What the columns add to the score: in every row, or step by step in one.

    For all rows, each is a dot, shaded by the rank of its cell if that is a number or a date. Other
    dots are grey, and a category's levels that add least and most are named. Above 2,000 rows a
    sample is drawn.

    Parameters
    ----------
    result : Contributions
        From `melonwood.contributions`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.
    row : int, default=None
        The position of one row, from 0.
    top : int, default=12
        How many columns to show at most. For one row, the rest are summed.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 10, 12]
    >>> c = mw.contributions(mw.DecisionTreeRegressor().fit(X, y), X)
    >>> mw.plot.contributions(c).get_xlabel()
    'Contribution to the prediction'
    >>> [name.get_text() for name in mw.plot.contributions(c, row=2).get_yticklabels()]
    ['Base', 'x0 = 1', 'x1 = 0', 'This row']
    """
    check("top", top, Count)
    if result.values.empty:
        raise InputError("There are no rows to plot.")
    if row is None:
        return _swarm(result, ax, top)
    check("row", row, Annotated[int, Range(0, len(result.values) - 1)])
    return _waterfall(result, ax, row, top)


def _swarm(result: Contributions, ax: Axes | None, top: int) -> Axes:
    shown = result.values.abs().mean().nlargest(top).index
    rows = np.random.default_rng(0).permutation(len(result.values))[:_MOST_POINTS]
    values, data = result.values.iloc[rows][shown], result.data.iloc[rows]
    low, high = values.min(axis=None), values.max(axis=None)
    with canvas(ax, rows_height(max(3, 1.15 * len(shown)))) as ax:
        is_shaded = False
        for place, name in enumerate(shown):
            amounts, cells = values[name].to_numpy(), data[name]
            colors = np.full(len(cells), _UNORDERED, object).tolist()
            if cells.dtype.kind in "iufMmb" or getattr(cells.dtype, "ordered", False):
                ranks = cells.rank().to_numpy(float, na_value=np.nan) - 0.5
                colors = _SHADES.with_extremes(bad=_UNORDERED)(ranks / max(1, cells.count()))
                is_shaded = True
                if (is_missing := cells.isna().to_numpy()).any():
                    _name(ax, place, amounts[is_missing].mean(), "missing", "center")
            else:
                _name_levels(ax, place, values[name].groupby(cells.to_numpy(), sort=False).mean())
            heights = place + _spread((amounts - low) / (high - low or 1))
            ax.scatter(amounts, heights, 7, colors, linewidths=0, rasterized=True)
        ax.axvline(0, **GUIDE)
        name_rows(ax, (label(name, 22) for name in shown))
        _label_scores(ax, f"Contribution to {result.measure}")
        if len(shown) < (columns := result.values.shape[1]):
            ax.set_ylabel(f"The top {len(shown)} of {columns:,} columns")
        if is_shaded:
            bar = ax.figure.colorbar(ScalarMappable(cmap=_SHADES), ax=ax, aspect=40, shrink=0.6)
            bar.set_ticks([0, 1], labels=["Low", "High"])
            bar.set_label("The cell's value", labelpad=-18)
            bar.outline.set_visible(False)
    return ax


def _spread(positions: Numbers) -> Numbers:
    """Heights that stack the dots of one bin on either side of their line."""
    turns = pd.Series(positions).groupby((positions * _BINS).round()).cumcount().to_numpy()
    heights = (turns + 1) // 2 * (-1.0) ** turns
    return 0.27 * heights / max(5, heights.max())


def _name_levels(ax: Axes, place: int, means: pd.Series) -> None:
    """Write the extreme levels facing apart, so that they never meet."""
    if len(means) > 1 and means.min() < means.max():
        for level, side in (means.idxmin(), "right"), (means.idxmax(), "left"):
            _name(ax, place, means[level], f" {label(level, 14)} ", side)


def _name(ax: Axes, place: int, amount: float, text: str, side: str) -> None:
    ax.text(amount, place - 0.22, text, ha=side, va="bottom", size=8, color=MUTED)


def _waterfall(result: Contributions, ax: Axes | None, row: int, top: int) -> Axes:
    values = result.values.iloc[row]
    shown = values[values != 0].abs().nlargest(top).index
    units, data = units_of(result.data), result.data
    cells = (
        cell_text(label(name, 18), data[name].iloc[row], units.get(name, "")) for name in shown
    )
    names = [label(cell, 34) for cell in cells]
    steps, rest = values[shown].tolist(), values.drop(shown)
    if rest.any():
        names, steps = [*names, counted(len(rest), "other column")], [*steps, rest.sum()]
    levels = result.base + np.cumulative_sum(np.array(steps, float), include_initial=True)
    decimals, last = decimals_for(np.abs(steps).max(initial=0), 3), len(steps) + 1
    with canvas(ax, rows_height(0.85 * (last + 1))) as ax:
        colors = [COLORS[1 if step > 0 else 2] for step in steps]
        ax.barh(range(1, last), steps, 0.68, levels[:-1], color=colors)
        ax.vlines(levels, range(last), range(1, last + 1), MUTED, linewidth=0.7, zorder=0.9)
        ax.plot(levels[[0, -1]], [0, last], "o", color=INK)
        moves = [f"{'+' if step > 0 else '−'}{figure(abs(step), decimals)}" for step in steps]
        texts = [figure(levels[0], decimals), *moves, figure(levels[-1], decimals)]
        ends = [levels[0], *np.maximum(levels[:-1], levels[1:]), levels[-1]]
        for place, (text, end) in enumerate(zip(texts, ends, strict=True)):
            ax.annotate(text, (end, place), (5, 0), textcoords="offset points", va="center", size=9)
        room = np.ptp(levels) or 1
        ax.set_xlim(levels.min() - 0.04 * room, levels.max() + 0.2 * room)
        name_rows(ax, ["Base", *names, "This row"])
        _label_scores(ax, result.measure.removeprefix("the "))
    return ax


def _label_scores(ax: Axes, text: str) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    figures(ax.xaxis)
    ax.set_xlabel(label(sentence(text), 56))
