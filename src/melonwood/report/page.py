"""A whole page: one file that opens offline, runs no script and makes no request."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2

import melonwood
from melonwood.data.atomic import atomic_write
from melonwood.report.blocks import Block, Section


@dataclass(frozen=True)
class Page:
    """A report: its conclusion in `headline` and `lead`, then any warnings, then the sections."""

    title: str
    subtitle: str
    headline: str
    lead: str
    sections: Sequence[Section]
    warnings: Sequence[str] = ()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`, which keeps its old content if that fails."""
        html = (
            _templates().get_template("page.html").render(page=self, version=melonwood.__version__)
        )
        with atomic_write(path) as file:
            file.write(html.encode(errors="replace"))


def bare(blocks: Sequence[Block]) -> str:
    """Blocks without a page or a style sheet, for a notebook, which has its own."""
    return _templates().get_template("bare.html").render(blocks=blocks)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("melonwood.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"runs": _runs, "kind": lambda block: type(block).__name__}
    return templates


def _runs(blocks: Sequence[Block]) -> Iterator[tuple[bool, Iterator[Block]]]:
    """Runs of neighbouring blocks, and whether they stand side by side."""
    return itertools.groupby(blocks, lambda block: getattr(block, "beside", False))
