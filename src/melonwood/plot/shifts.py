"""Drift: how far each column has moved, and whether that matters to the model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from melonwood._model.parameters import Count, check
from melonwood.insight.drift.reliance import is_relied_on
from melonwood.insight.drift.result import Drift
from melonwood.plot.style import COLORS, canvas, label, legend, name_rows, rows_height

_KINDS = {
    "Moved, and relied on": COLORS[3],
    "Moved, hardly used": COLORS[1],
    "Not moved": "#c3cac6",
}


def drift(result: Drift, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """A bar for each column's distance from training, with the change in words if it moved.

    Parameters
    ----------
    result : Drift
        From `melonwood.drift`.
    ax : Axes, default=None
        Where to draw. By default, in a new figure.
    top : int, default=12
        How many columns to show at most.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[row] for row in range(100)], list(range(100))
    >>> found = mw.drift(mw.LinearRegressor().fit(X, y), [[row + 50] for row in y])
    >>> [text.get_text() for text in mw.plot.drift(found).texts]
    ['median 49 → 99']
    """
    check("top", top, Count)
    table = result.table[:top]
    kinds = np.where(table["drifted"], ~is_relied_on(result.table["importance"])[:top], 2)
    names, colors = list(_KINDS), list(_KINDS.values())
    with canvas(ax, rows_height(max(3, 0.8 * len(table)) + 0.7), 6.4) as ax:
        ax.barh(range(len(table)), table["distance"], 0.68, color=[colors[k] for k in kinds])
        moved = table[table["drifted"]]
        for place, (end, change) in enumerate(zip(moved["distance"], moved["change"], strict=True)):
            text = label(change.replace(" -> ", " → "), 44)
            ax.annotate(text, (end, place), (5, 0), textcoords="offset points", va="center", size=9)
        ax.set_xlim(0, max(1, 2.2 * table["distance"].max()))
        ax.grid(visible=False)
        name_rows(ax, (label(name, 22) for name in table.index))
        ax.set_xlabel("Distance from training (0.4 is half a standard deviation)")
        if len(table) < len(result.table):
            ax.set_ylabel(f"The top {len(table)} of {len(result.table):,} columns")
        handles = [Patch(color=colors[k], label=names[k]) for k in np.unique(kinds)]
        legend(ax, handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize=9)
    return ax
