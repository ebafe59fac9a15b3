"""The confusion matrix as a picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from rich.cells import cell_len

from melonwood._errors import InputError, InputTypeError
from melonwood.metrics import Confusion
from melonwood.plot.style import COLORS, HEIGHT, INK, canvas, label

_SHADES = LinearSegmentedColormap.from_list("melonwood", [COLORS[1], "#f8f9f7", COLORS[0]])
_MOST_COUNTED, _MOST_NAMED = 10, 30


def confusion(result: Any, ax: Axes | None = None) -> Axes:
    """A confusion matrix, green where right and amber where wrong, by share of the true class.

    Parameters
    ----------
    result : Confusion or Comparison
        Of several models the best is drawn; `result.confusions` holds them all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import melonwood as mw
    >>> confusion = mw.metrics.Confusion([1, 1, 0, 0], [1, 0, 0, 0])
    >>> mw.plot.confusion(confusion).get_xlabel()
    'Predicted'
    """
    matrix = _confusion(result).matrix
    shares, size = matrix.div(matrix.sum(axis=1), axis=0).fillna(0).to_numpy(), len(matrix)
    with canvas(ax, HEIGHT if size <= _MOST_COUNTED else 4.6) as ax:
        # Mistakes spread over many cells are each small, and the root keeps them visible.
        shades = np.where(np.eye(size), shares, -(shares ** (1 if size <= 4 else 0.5)))
        ax.imshow(shades, _SHADES, vmin=-1, vmax=1, aspect="auto", interpolation="none")
        if size <= _MOST_COUNTED:
            _write_counts(ax, matrix.to_numpy(), shares)
        named = range(0, size, -(-size // _MOST_NAMED))
        names = [label(matrix.index[position], 16) for position in named]
        font: Any = {"color": INK, "fontsize": 10.5 if size <= _MOST_COUNTED else 8}
        slanted = (max(map(cell_len, names)) + 0.5) * len(names) > 50
        slant: Any = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        ax.set_xticks(named, names, **font, **slant)
        ax.set_yticks(named, names, **font)
        ax.set(xlabel="Predicted", ylabel="Truth")
        ax.grid(visible=False)
        ax.spines[:].set_visible(False)
    return ax


def _confusion(result: Any) -> Confusion:
    if isinstance(result, Confusion):
        return result
    if not hasattr(result, "confusions"):
        raise InputTypeError(
            f"This plot takes a Confusion or a comparison, not {type(result).__name__}."
        )
    if not result.confusions:
        raise InputError("This plot needs predicted classes, and the result has none.")
    return next(iter(result.confusions.values()))


def _write_counts(ax: Axes, counts: Any, shares: Any) -> None:
    size = len(counts)
    for (row, column), count in np.ndenumerate(counts):
        text = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
        if size <= 4:
            text += f"\n{shares[row, column]:.0%}"
        if count or size <= 4:
            color = "white" if row == column and shares[row, column] > 0.7 else INK
            font = {"color": color, "fontsize": min(12, 66 / size)}
            ax.text(column, row, text, font, ha="center", va="center")
