"""Bias and variance."""

import numbers

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from melonwood.evaluation.bias_variance import BiasVariance
from melonwood.plot.style import COLORS, INK, canvas, figures, label, legend, name_rows, rows_height


def bias_variance(result: BiasVariance, ax: Axes | None = None) -> Axes:
    """The loss and the parts that add up to it, against the parameter if one was varied.

    Parameters
    ----------
    result : BiasVariance
        From `melonwood.bias_variance`.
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
    >>> tree = mw.DecisionTreeClassifier()
    >>> result = mw.bias_variance(tree, X, y, param_name="max_depth", param_range=[1, 4], rounds=10)
    >>> mw.plot.bias_variance(result).get_xlabel()
    'max_depth'
    """
    parts = result.terms
    colors = [INK, *COLORS][: len(parts)]

    if result.curve is None:
        with canvas(ax, rows_height(len(parts))) as ax:
            bars = ax.barh(
                range(len(parts)), [getattr(result, p) for p in parts], 0.6, color=colors
            )
            ax.bar_label(bars, fmt="{:,.4g}", padding=4)
            name_rows(ax, parts.values())
            ax.margins(x=0.2)
            ax.xaxis.set_major_locator(MaxNLocator(5))
            figures(ax.xaxis)
        return ax

    with canvas(ax) as ax:
        # Evenly spaced, since the values may double each time, or include None.
        values = result.curve.index
        handles = [
            ax.plot(result.curve[part].to_numpy(), marker="o", ms=4, color=color, label=name)[0]
            for (part, name), color in zip(parts.items(), colors, strict=True)
        ]
        named = range(0, len(values), -(-len(values) // 10))
        ax.set_xticks(named, [_short(values[position]) for position in named])
        ax.set_xlabel(label(result.parameter, 40))
        figures(ax.yaxis)
        legend(ax, handles, loc="best")
    return ax


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, numbers.Real) and value % 1 else label(value, 8)
