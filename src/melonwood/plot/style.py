"""The one look of every plot. It is applied while a plot is made, and to nothing else."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from rich.cells import cell_len, set_cell_size

INK, MUTED, FAINT = "#22302b", "#6b7772", "#e4e8e5"
# Neighbours differ in lightness as well as hue, for readers who confuse red and green.
COLORS = ("#1b7a5a", "#e08a1e", "#3b6fc4", "#b8434f", "#8d6bc2", "#45b3c4", "#8a6a3d", "#e58bb8")
# A line to compare with, such as that of guessing.
GUIDE: dict[str, Any] = {"color": "#98a29d", "linewidth": 1, "linestyle": (0, (3, 3)), "zorder": 1}
WIDTH, HEIGHT = 5.0, 3.6

_ASIDE = {"color": MUTED, "fontsize": 9.5}
_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",  # The only name that older Matplotlib finds in Noto's collection.
    "Noto Sans SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "SimHei",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
)
_SETTINGS: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "font.size": 10.5,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLORS),
    "axes.axisbelow": True,
    "axes.edgecolor": "#b9c1bc",
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.7,
    "legend.edgecolor": "none",
    "legend.fontsize": 10,
    "legend.framealpha": 0.85,
    "legend.handlelength": 1.5,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "xtick.color": MUTED,
    "xtick.major.pad": 6,
    "xtick.major.size": 0,
    "ytick.color": MUTED,
    "ytick.major.pad": 5,
    "ytick.major.size": 0,
}


@contextmanager
def canvas(ax: Axes | None, height: float = HEIGHT, width: float = WIDTH) -> Iterator[Axes]:
    """`ax`, or new axes of this size in inches, to draw on in our style.

    Whatever is written on them is plain text: "$5 to $9" is a name, not a formula.
    """
    with matplotlib.rc_context(_settings()):
        if ax is None:
            from matplotlib import pyplot  # Only here, since it chooses a backend.

            _, ax = pyplot.subplots(figsize=(width, height))
        elif isinstance(ax.figure, _Detached):
            ax.figure.set_size_inches(width, height)
        theirs = set(ax.texts)
        yield ax
        # The caller's axes, and their labels, were made under the caller's settings.
        for text in ax.findobj(Text):
            if text not in theirs:
                text.set(parse_math=False, usetex=False, fontfamily=_fonts())


@contextmanager
def detached(settings: dict[Any, Any]) -> Iterator[Any]:
    """Axes for a report: unknown to pyplot, and untouched by the user's settings."""
    with matplotlib.style.context(["default", _settings() | settings]):
        yield _Detached(figsize=(WIDTH, HEIGHT)).add_subplot()


class _Detached(Figure):
    """A figure of our own, which a plot may therefore resize."""


def series(named: Mapping[Any, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each value, and how to draw it: its name, a new colour or dash, and the first on top."""
    looks = itertools.cycle(itertools.product(("-", "--", "-."), COLORS))
    for place, ((name, value), (ls, color)) in enumerate(zip(named.items(), looks, strict=False)):
        yield value, {"label": label(name), "color": color, "ls": ls, "zorder": 2 + 1 / (1 + place)}


def label(name: object, width: int = 26) -> str:
    """A user's name on one line, cut short enough to leave room for the plot."""
    text = "".join(filter(str.isprintable, " ".join(str(name).split())))
    if cell_len(text) <= width:
        return text
    # Long names often differ only at the end, as forest:n_estimators=500 does.
    head, tail = set_cell_size(text, width // 2), set_cell_size(text[::-1], (width - 1) // 2)
    return f"{head.rstrip()}…{tail.rstrip()[::-1]}"


def sentence(text: str) -> str:
    """`text` with a capital first letter. Unlike `str.capitalize`, it leaves "AUC" whole."""
    return text[:1].upper() + text[1:]


def legend(ax: Axes, handles: Sequence[Artist], **place: Any) -> None:
    """A legend of `handles`, including those whose label starts with an underscore."""
    ax.legend(handles, [str(handle.get_label()) for handle in handles], **place)


def mark(ax: Axes, x: float, text: str) -> None:
    """An upright guide at `x`, with a few words above the plot."""
    ax.axvline(x, **GUIDE).set_color(INK)
    ax.text(x, 1.01, text, _ASIDE, transform=ax.get_xaxis_transform(), ha="center", va="bottom")


def mark_levels(ax: Axes, levels: dict[str, float]) -> None:
    """Two level guides named in the right margin, the names facing apart so as never to meet."""
    for text, side in zip(sorted(levels, key=levels.__getitem__), ("top", "bottom"), strict=True):
        ax.axhline(levels[text], **GUIDE)
        ax.text(1.01, levels[text], text, _ASIDE, transform=ax.get_yaxis_transform(), va=side)


def figures(axis: Axis) -> None:
    """Label each tick with its whole value, such as 1,250 or 3M, and no factor in a corner."""
    axis.set_major_formatter(lambda value, _: _figure(value))


def name_rows(ax: Axes, names: Iterable[str]) -> None:
    """Label the rows at heights 0, 1, ... from the top down."""
    names = list(names)
    ax.set_yticks(range(len(names)), names, color=INK)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", visible=False)
    ax.spines["left"].set_visible(False)


def rows_height(rows: float) -> float:
    """The height in inches of a plot with one line for each of `rows` things."""
    return 0.8 + 0.34 * rows


def _figure(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if size <= abs(value) < 1e12:
            return f"{value / size:,.10g}{suffix}"
    return f"{value:z,.10g}"


def _settings() -> dict[Any, Any]:
    return _SETTINGS | {"font.family": _fonts()}


@functools.cache
def _fonts() -> list[str]:
    # Naming a font that is not installed would log a warning for every piece of text.
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *[name for name in _CHINESE_FONTS if name in installed][:1]]
