"""What a model can tell: importances, partial dependence, the out-of-bag curve and the map."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from melonwood.plot.style import (
    COLORS,
    GUIDE,
    INK,
    canvas,
    figures,
    label,
    legend,
    name_rows,
    rows_height,
    sentence,
)

_NO_EFFECT = "#b9c1bc"
_MOST_POINTS = 5_000
_SHADES = LinearSegmentedColormap.from_list("melonwood", ["#f2c879", "#45a08a", "#14304f"])


def importance(result: pd.DataFrame, ax: Axes | None = None, top: int = 20) -> Axes:
    """A bar for each of the most important columns, with two standard errors either way.

    A bar is grey if that interval reaches zero.

    Parameters
    ----------
    result : DataFrame
        From `melonwood.importance`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.
    top : int, default=20
        How many columns to show at most.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], list(range(40))
    >>> forest = mw.RandomForestRegressor(20, random_state=0).fit(X, y)
    >>> ax = mw.plot.importance(mw.importance(forest, X, y))
    >>> ax.get_xlabel()
    'Rise in mean squared error'
    """
    shown = result.nlargest(top, "importance")
    values, margins = shown["importance"].to_numpy(), 2 * shown["stderr"].to_numpy()
    with canvas(ax, rows_height(max(2, 0.75 * len(shown)))) as ax:
        places = np.arange(len(shown))
        ax.barh(places, values, 0.68, color=np.where(values <= margins, _NO_EFFECT, COLORS[0]))
        if not np.isnan(margins).all():
            ax.errorbar(values, places, xerr=margins, fmt="none", color=INK, linewidth=1)
        name_rows(ax, (label(name, 22) for name in shown.index))
        ax.axvline(0, color=_NO_EFFECT, linewidth=0.8)
        ax.xaxis.set_major_locator(_ticks(4))
        figures(ax.xaxis)
        ax.set_xlabel(sentence(result.attrs.get("measure", "importance")))
        if len(shown) < len(result):
            ax.set_ylabel(f"The top {len(shown)} of {len(result):,} columns")
    return ax


def oob_curve(result: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The out-of-bag error against the number of trees.

    Parameters
    ----------
    result : DataFrame
        From `melonwood.oob_curve`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], list(range(40))
    >>> forest = mw.RandomForestRegressor(20, random_state=0).fit(X, y)
    >>> ax = mw.plot.oob_curve(mw.oob_curve(forest, X, y))
    >>> ax.get_xlabel()
    'Trees'
    """
    names = result.attrs.get("measures", {})
    measures = result.drop(columns="coverage")
    with canvas(ax) as ax:
        handles = []
        for (name, values), color in zip(measures.items(), COLORS, strict=False):
            text = sentence(names.get(name, name))
            handles += ax.plot(values, color=color, label=text, marker="o", markevery=[-1])
            ax.axhline(values.iloc[-1], **GUIDE)
        ax.set(xlabel="Trees", xlim=(0, None))
        ax.xaxis.set_major_locator(_ticks(6, whole=True))
        figures(ax.yaxis)
        if len(handles) == 1:
            ax.set_ylabel(text)
        else:
            legend(ax, handles, loc="upper right")
    return ax


def partial_dependence(result: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The mean prediction against one column: lines for numbers and dates, dots for categories.

    Of two classes the rarer is shown, and of many the six that move most. Choose others with
    `result[classes]`.

    Parameters
    ----------
    result : DataFrame
        From `melonwood.partial_dependence`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], list(range(40))
    >>> forest = mw.RandomForestRegressor(20, random_state=0).fit(X, y)
    >>> ax = mw.plot.partial_dependence(mw.partial_dependence(forest, X, 0))
    >>> ax.get_ylabel()
    'Mean prediction'
    """
    shown = result.loc[:, (result.max() - result.min()).rank(method="first", ascending=False) <= 6]
    if shown.shape[1] == 2 and np.allclose(shown.sum(axis=1), 1):
        shown = shown.loc[:, shown.mean().rank(method="first") == 1]
    by_class, values = result.columns.name == "class", result.index
    measure = "Mean probability" if by_class else "Mean prediction"
    if by_class and shown.shape[1] == 1:
        measure += f" of {label(shown.columns[0], 16)}"
    in_rows = isinstance(values, pd.CategoricalIndex)
    if in_rows and shown.shape[1] == 1 and len(values) > 2 and not values.ordered:
        shown = shown.sort_values(shown.columns[0], ascending=False, kind="stable")
        values = shown.index
    with canvas(ax, 3.0 if not in_rows else max(3.0, rows_height(0.6 * len(values)))) as ax:
        handles, line = [], ".-" if len(values) <= 60 else "-"
        for (name, means), color in zip(shown.items(), COLORS, strict=False):
            points = (means, range(len(means)), "o") if in_rows else (values, means, line)
            handles += ax.plot(*points, color=color, label=label(name, 12), ms=7 if in_rows else 5)
        along, across = (ax.yaxis, ax.xaxis) if in_rows else (ax.xaxis, ax.yaxis)
        across.set(label_text=measure, major_locator=_ticks(6 - 2 * in_rows))
        figures(across)
        cut = result.attrs.get("left_out")
        part = f" (the commonest {len(values)} of {len(values) + cut:,})" if cut else ""
        along.set_label_text(label(values.name, 40) + part)
        if in_rows:
            name_rows(ax, (label(value, 18) for value in values))
            ax.grid(axis="y", visible=True)
        elif isinstance(values, pd.DatetimeIndex):
            locator = dates.AutoDateLocator(minticks=2, maxticks=7)
            along.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        else:
            along.set_major_locator(_ticks(5, whole=bool((values % 1 == 0).all())))
            if not 1500 < values.min() <= values.max() < 2500:  # Years take no comma.
                figures(along)
        if len(handles) > 1:
            legend(ax, handles, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    return ax


def proximity_map(result: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Rows as points, close together if the forest finds them alike, and coloured by any label.

    Up to 5,000 rows are drawn. Classes beyond the eight commonest are grey.

    Parameters
    ----------
    result : DataFrame
        From `melonwood.proximity_map`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], list(range(40))
    >>> forest = mw.RandomForestRegressor(20, random_state=0).fit(X, y)
    >>> ax = mw.plot.proximity_map(mw.proximity_map(forest, X))
    >>> len(ax.collections[0].get_offsets())
    40
    """
    # In a random order, so that no class lies on top of another throughout.
    shown = result.sample(min(len(result), _MOST_POINTS), random_state=0)
    size = float(np.clip(8_000 / len(shown), 6, 36))
    with canvas(ax) as ax:
        points = ax.scatter(shown["x"], shown["y"], size, COLORS[0], alpha=0.7, lw=0)
        points.set_rasterized(len(shown) > 500)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        if "label" not in result:
            return ax
        if isinstance(result["label"].dtype, pd.CategoricalDtype):
            counts = result["label"].value_counts()
            named = counts[counts > 0].index[: len(COLORS)].sort_values()
            palette = np.array([*COLORS[: len(named)], _NO_EFFECT])
            points.set_facecolor(palette[named.get_indexer(shown["label"])].tolist())
            names = [label(name, 14) for name in named]
            names += ["others"] if np.count_nonzero(counts) > len(named) else []
            handles = [
                Line2D([], [], marker="o", ls="", color=color, label=name)
                for name, color in zip(names, palette, strict=False)
            ]
            legend(ax, handles, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
        else:
            numbers = shown["label"].to_numpy(float)
            points.set(array=numbers, cmap=_SHADES, clim=np.quantile(numbers, [0.02, 0.98]))
            bar = ax.figure.colorbar(points, ax=ax, shrink=0.8)
            bar.outline.set_visible(False)
            figures(bar.ax.yaxis)
    return ax


def _ticks(most: int, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(most, integer=whole, steps=[1, 2, 5, 10])
