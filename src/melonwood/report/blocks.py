"""What a page is made of. Blocks hold plain text, which the template escapes."""

import io
import re
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

from markupsafe import Markup


class Text(NamedTuple):
    """A paragraph."""

    text: str


class Notes(NamedTuple):
    """A list of sentences."""

    items: Sequence[str]


class Code(NamedTuple):
    """A command or a program, to be copied."""

    text: str


class Facts(NamedTuple):
    """Short values by name."""

    values: dict[str, str]


class Table(NamedTuple):
    """Cells that are already text. The first column names the rows.

    Columns hold figures, set to the right, unless listed in `words`. Rows listed in `strong` stand
    out and those in `faint` recede. A `folded` table shows only those words until it is opened,
    and a narrow one may stand `beside` a picture.
    """

    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    words: Collection[int] = ()
    strong: Collection[int] = ()
    faint: Collection[int] = ()
    folded: str = ""
    beside: bool = False


class Picture(NamedTuple):
    """A drawing with a title, and a sentence on how to read it. Narrow ones stand side by side."""

    svg: Markup
    title: str
    caption: str
    beside: bool = True

    @classmethod
    def of(cls, plot: Callable[..., Any], result: Any, title: str, caption: str) -> "Picture":
        """Draw `result` with one of `melonwood.plot`'s functions."""
        from melonwood.plot.style import WIDTH, detached  # Matplotlib is slow to import.

        text = io.StringIO()
        # Text stays text, set in the reader's fonts, so a glyph that ours lack does no harm.
        settings = {"svg.fonttype": "none", "svg.image_inline": True, "svg.hashsalt": title}
        with detached(settings) as ax, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            plot(result, ax)
            unstamped = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            ax.figure.savefig(text, format="svg", metadata=unstamped, transparent=True, dpi=160)
        narrow = ax.figure.get_figwidth() <= WIDTH
        return cls(Markup(_inline(text.getvalue())), title, caption, narrow)


Block: TypeAlias = Text | Notes | Code | Facts | Table | Picture


class Section(NamedTuple):
    """Blocks under a heading. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


def _inline(svg: str) -> str:
    """A stand-alone SVG file as an element of a page, which sets its size and namespaces."""
    head = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg)
    assert head is not None
    return f'<svg {head[1]} role="img">{svg[head.end() :]}'
