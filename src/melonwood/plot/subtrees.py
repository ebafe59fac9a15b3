"""Error against size along a tree's pruning sequence."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from melonwood._errors import InputError
from melonwood.plot.style import COLORS, GUIDE, MUTED, canvas, figures, legend, mark
from melonwood.tree.pruning import PruningCurve


def pruning(result: Any, ax: Axes | None = None) -> Axes:
    """Training and held-out error for each subtree of the weakest-link sequence.

    Parameters
    ----------
    result : single tree or PruningCurve
        A tree from `prune_with` or fitted with `ccp_alpha="cv"`, or its `pruning_`.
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
    >>> tree = mw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(X, y)
    >>> mw.plot.pruning(tree).get_xlabel()
    'Leaves'
    """
    curve = getattr(result, "pruning_", result)
    if not isinstance(curve, PruningCurve):
        raise InputError(
            'There is no pruning sequence to plot. Fit with ccp_alpha="cv", or call prune_with '
            'with method="weakest_link".'
        )
    leaves, errors, stderrs = curve.leaves, curve.errors, curve.stderrs
    marker = "o" if len(leaves) <= 30 else ""
    with canvas(ax) as ax:
        name = "validation" if stderrs is None else "cross-validated ± 1 s.e."
        handles = ax.plot(leaves, errors, marker=marker, color=COLORS[0], label=name)
        handles += ax.plot(
            leaves, curve.training_errors, marker=marker, color=MUTED, label="training"
        )
        if stderrs is not None:
            band = errors - stderrs, errors + stderrs
            ax.fill_between(leaves, *band, color=COLORS[0], alpha=0.15, linewidth=0)
            ax.axhline(band[1][errors.argmin()], **GUIDE)
        mark(ax, leaves[curve.chosen], f"kept: {leaves[curve.chosen]:,}")
        if leaves[0] > 30:
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if leaves[0] < 3000 else (1,)))
            ax.xaxis.set_minor_locator(NullLocator())
        else:
            ax.locator_params("x", integer=True)
        figures(ax.xaxis)
        figures(ax.yaxis)
        ax.set(xlabel="Leaves", ylabel=curve.measure.capitalize())
        ax.set_ylim(bottom=0)
        legend(ax, handles, loc="best")
    return ax
