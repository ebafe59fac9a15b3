"""The critical-difference diagram."""

import itertools
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from melonwood._errors import InputTypeError
from melonwood.evaluation.standings import Standings
from melonwood.plot.style import COLORS, INK, MUTED, WIDTH, canvas, label
from melonwood.stats.ranks import Nemenyi, runs


def critical_difference(result: Nemenyi | Standings, ax: Axes | None = None) -> Axes:
    """Models on a scale of mean rank, with a bar joining those that cannot be separated.

    Parameters
    ----------
    result : Nemenyi or Standings
        From `stats.nemenyi_test`, or the result of `melonwood rank`, whose own test sets the bars.
        A dotted line then joins a pair that no bar can, as a model between them differs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    .. [1] Demšar (2006). Statistical comparisons of classifiers over multiple data sets. JMLR
       7.

    Examples
    --------
    >>> import melonwood as mw
    >>> scores = {"a": [9, 8, 9, 7, 8, 9, 7], "b": [7, 7, 8, 6, 5, 4, 6], "c": [1] * 7}
    >>> mw.plot.critical_difference(mw.stats.nemenyi_test(scores)).get_xlabel()
    'Mean rank (1 is best)'
    """
    if not isinstance(result, Nemenyi | Standings):
        raise InputTypeError(
            f"This plot takes the result of stats.nemenyi_test, not {type(result).__name__}."
        )
    nemenyi = result if isinstance(result, Nemenyi) else result.nemenyi
    ranks = nemenyi.mean_ranks.sort_values(kind="stable")
    by_nemenyi = isinstance(result, Nemenyi) or result.test == "Nemenyi"
    alike = result.alike.loc[ranks.index, ranks.index]
    groups = runs(alike)
    links = [
        (a, b)
        for a, b in itertools.combinations(ranks.index, 2)
        if alike.at[a, b] and not any(a in group and b in group for group in groups)
    ]
    count, critical = len(ranks), nemenyi.critical_difference if by_nemenyi else 0
    left = (count + 1) // 2
    first_name = 0.9 + 0.45 * len([*groups, *links])
    depth = first_name + left
    last = max(count, 1 + critical)
    texts = {name: f"{label(name)} ({rank:.2f})" for name, rank in ranks.items()}
    margin = 0.085 * max(map(cell_len, texts.values()))
    with canvas(ax, 0.9 + 0.27 * depth, max(WIDTH, 2 * margin + min(4, 1.5 + 0.25 * count))) as ax:
        for place, (name, rank) in enumerate(ranks.items()):
            # The better half is named on the left and the rest on the right, so no lines cross.
            on_left = place < left
            row = first_name + (place if on_left else count - 1 - place)
            edge = 1 if on_left else last
            ax.plot([rank, rank, edge], [0, row, row], color=MUTED, linewidth=0.9, clip_on=False)
            ax.annotate(
                texts[name],
                (edge, row),
                (-5 if on_left else 5, 0),
                textcoords="offset points",
                ha="right" if on_left else "left",
                va="center",
                annotation_clip=False,
            )
        ax.plot(ranks, [0] * count, "o", color=INK, markersize=4, clip_on=False, zorder=3)
        bar: Any = {"color": COLORS[0], "lw": 3.5, "solid_capstyle": "round", "clip_on": False}
        link = bar | {"lw": 1.2, "linestyle": ":", "marker": "o"}
        for row, group in enumerate([*groups, *links]):
            look = bar if row < len(groups) else link
            ax.plot(ranks.loc[[group[0], group[-1]]], [0.6 + 0.45 * row] * 2, **look)
        if by_nemenyi:
            ax.plot([1, 1 + critical], [depth] * 2, "|-", color=INK, linewidth=1, clip_on=False)
            ax.text(1, depth + 0.3, f"critical difference {critical:.2f}", va="top", color=MUTED)
        ax.set(xlim=(1, last), ylim=(depth + by_nemenyi, 0), yticks=[])
        ax.set_xlabel("Mean rank (1 is best)")
        ax.xaxis.set(major_locator=MaxNLocator(8, integer=True), label_position="top")
        ax.xaxis.tick_top()
        ax.grid(visible=False)
        ax.spines[["left", "right", "bottom"]].set_visible(False)
        ax.spines["top"].set_visible(True)
    return ax
