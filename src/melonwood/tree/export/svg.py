"""A tree as a picture: the root on the left, and the leaves one under another."""

import heapq
import html
import itertools
import re
from dataclasses import dataclass, field

import numpy as np
from rich.cells import cell_len, set_cell_size

from melonwood.tree.export.conditions import printable
from melonwood.tree.export.view import ROOT, View, Visit, figure_text, rows_text

# Okabe and Ito's colours, which stay apart for colour-blind readers. Rarer classes share the grey.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288"]
_GREY, _INK, _FAINT = "#b4b9bf", "#1c2128", "#59636e"
_FONTS = "system-ui, 'Noto Sans', 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"

MAX_LEAVES = 40
_CELL = 7.4  # A Latin letter's width, generously. A Chinese character takes two cells.
_MOST_CELLS = 44
_MOST_DEPTH = 12
_HEIGHT, _PITCH, _SPACE, _PAD, _MARGIN = 54, 62, 34, 9, 12


class Svg(str):
    """The text of an SVG file."""

    def _repr_svg_(self) -> str:
        return str(self)

    def inline(self) -> str:
        """As an element of an HTML page, which sets its width."""
        return re.sub(r'^<svg xmlns="\S+" width="\d+" height="\d+"', "<svg", self)


@dataclass
class _Box:
    title: str
    outcome: str
    evidence: str
    depth: int
    weight: float
    node: int | None = None  # None for branches that are summed up together.
    tooltip: str = ""
    children: list["_Box"] = field(default_factory=list)
    y: float = 0

    @property
    def width(self) -> float:
        cells = max(cell_len(self.title), cell_len(self.outcome) + 1 + 0.9 * len(self.evidence))
        return max(cells, 10) * _CELL + 2 * _PAD


def draw(view: View, max_depth: float, max_leaves: int = MAX_LEAVES) -> Svg:
    boxes = _unfold(view, _MOST_DEPTH if max_depth == np.inf else max_depth, max_leaves)
    widths = [0.0] * (1 + max(box.depth for box in boxes))
    for box in boxes:
        widths[box.depth] = max(widths[box.depth], box.width)
    lefts = list(itertools.accumulate((width + _SPACE for width in widths), initial=_MARGIN))
    colours = _class_colours(view)
    legend, width, top = _legend(view, colours, lefts[-1] - _SPACE + _MARGIN)
    height = _stack(boxes, top) + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="{_FONTS}" font-size="13" '
        f'fill="{_INK}" role="img" aria-label="A decision tree">',
        '<rect width="100%" height="100%" fill="white"/>',
        *legend,
    ]
    for box in boxes:
        x, width = lefts[box.depth], widths[box.depth]
        parts += [_edge(view, x + width, box, child) for child in box.children]
        parts += _box(view, box, x, width, colours)
    return Svg("\n".join([*parts, "</svg>\n"]))


def _unfold(view: View, max_depth: float, max_leaves: int) -> list[_Box]:
    """Open the heaviest splits first while there is room. A parent comes before its children."""
    boxes, room = [_describe(view, ROOT)], max_leaves - 1
    waiting = [(0.0, 0, ROOT)]
    while waiting:
        _, number, visit = heapq.heappop(waiting)
        box = boxes[number]
        if view.is_leaf(visit.node):
            continue
        below = view.below(visit) if room > 0 and visit.depth < max_depth else []
        fits = min(room + 1, len(below) if len(below) <= max_leaves else max(2, max_leaves // 3))
        if not below or (fits < len(below) and fits < 4 and visit.node):
            box.evidence += f" … {view.leaves_under[visit.node]:,} leaves"
            continue
        heaviest = sorted(range(len(below)), key=lambda i: -view.tree.weight[below[i].node])
        shown = heaviest if fits == len(below) else heaviest[: fits - 1]
        for child in (below[i] for i in sorted(shown)):
            heapq.heappush(waiting, (-view.tree.weight[child.node], len(boxes), child))
            boxes.append(_describe(view, child))
            box.children.append(boxes[-1])
        if rest := [below[i].node for i in heaviest[len(shown) :]]:
            weight = view.tree.weight[rest].sum()
            title = f"{len(rest):,} other values"
            boxes.append(_Box(title, "…", rows_text(weight), visit.depth + 1, weight))
            box.children.append(boxes[-1])
        room -= len(box.children) - 1
    return boxes


def _describe(view: View, visit: Visit) -> _Box:
    node, wordings = visit.node, [visit.wording(most_levels=most) for most in (6, 4, 3, 2, 1)]
    return _Box(
        title=next((text for text in wordings if cell_len(text) <= _MOST_CELLS), None)
        or _shorten(wordings[-1]),
        outcome=_shorten(view.outcome(node)),
        evidence=view.evidence(node),
        depth=visit.depth,
        weight=view.tree.weight[node],
        node=node,
        tooltip=f"Node {node}: {visit.wording(most_levels=50)}",
    )


def _stack(boxes: list[_Box], top: float) -> float:
    """Give each end a line of its own and centre each parent on its children. Returns the foot."""
    waiting = [boxes[0]]
    while waiting:
        box = waiting.pop()
        waiting += reversed(box.children)
        if not box.children:
            box.y, top = top, top + _PITCH
    for box in reversed(boxes):
        if box.children:
            box.y = (box.children[0].y + box.children[-1].y) / 2
    return top - _PITCH + _HEIGHT


def _class_colours(view: View) -> list[str]:
    """A colour for each class; none for a regression."""
    if view.classes is None:
        return []
    colours = [_GREY] * len(view.classes)
    commonest = np.argsort(-view.tree.value[0], kind="stable")[: len(_COLOURS)]
    for position, colour in zip(sorted(commonest), _COLOURS, strict=False):
        colours[position] = colour
    return colours


def _legend(view: View, colours: list[str], width: float) -> tuple[list[str], float, float]:
    """The key to the bars, with the width of the picture and where the tree can start."""
    if view.classes is None:
        low, high = view.tree.value.min(), view.tree.value.max()
        entries = [(_COLOURS[0], f"mean, from {figure_text(low, 6)} to {figure_text(high, 6)}")]
    else:
        labels = [_shorten(printable(label)) for label in view.classes]
        entries = [entry for entry in zip(colours, labels, strict=True) if entry[0] != _GREY]
        entries += [(_GREY, "other classes")] * (_GREY in colours)
    parts, x, y = [], float(_MARGIN), _MARGIN
    for colour, label in entries:
        room = 30 + cell_len(label) * _CELL
        if x > _MARGIN and x + room > width:
            x, y = _MARGIN, y + 20
        parts.append(f'<rect x="{x:.1f}" y="{y}" width="12" height="12" rx="2" fill="{colour}"/>')
        parts.append(f'<text x="{x + 17:.1f}" y="{y + 11}">{html.escape(label)}</text>')
        x += room
        width = max(width, x)
    return parts, width, y + 26


def _edge(view: View, x: float, parent: _Box, child: _Box) -> str:
    start, end, middle = parent.y + _HEIGHT / 2, child.y + _HEIGHT / 2, x + _SPACE / 2
    thickness = 1 + 7 * child.weight / view.tree.weight[0]
    return (
        f'<path d="M{x:.1f} {start:.1f}C{middle:.1f} {start:.1f} {middle:.1f} {end:.1f} '
        f'{x + _SPACE:.1f} {end:.1f}" fill="none" stroke="{_GREY}" stroke-width="{thickness:.1f}"/>'
    )


def _box(view: View, box: _Box, x: float, width: float, colours: list[str]) -> list[str]:
    is_leaf = box.node is not None and view.is_leaf(box.node)
    cut_short = not is_leaf and not box.children
    outline = f'stroke="{_FAINT if is_leaf else _GREY}"' + ' stroke-dasharray="4 3"' * cut_short
    emphasis = 'font-weight="700"' if is_leaf else f'fill="{_FAINT}"'
    return [
        f'<g transform="translate({x:.1f} {box.y:.1f})"><title>{html.escape(box.tooltip)}</title>',
        f'<rect width="{width:.1f}" height="{_HEIGHT}" rx="6" {outline} '
        f'fill="{"white" if is_leaf else "#f4f6f8"}"/>',
        f'<text x="{_PAD}" y="18">{html.escape(box.title)}</text>',
        f'<text x="{_PAD}" y="36"><tspan {emphasis}>{html.escape(box.outcome)}</tspan>'
        f'<tspan dx="7" font-size="11.5" fill="{_FAINT}">{html.escape(box.evidence)}</tspan>'
        "</text>",
        *(_bar(view, box.node, width - 2 * _PAD, colours) if box.node is not None else []),
        "</g>",
    ]


def _bar(view: View, node: int, width: float, colours: list[str]) -> list[str]:
    """The node's class probabilities, or its mean within the range of all nodes' means."""
    value = view.tree.value
    if view.tree.weight[node] == 0:
        return []
    if view.classes is None:
        part = (value[node, 0] - value.min()) / (np.ptp(value) or 1)
        widths = {_COLOURS[0]: part, "#dfe3e8": 1 - part}
    else:
        widths = dict.fromkeys([*_COLOURS, _GREY], 0.0)
        for colour, part in zip(colours, value[node], strict=True):
            widths[colour] += part
    starts = itertools.accumulate(widths.values(), initial=0.0)
    return [
        f'<rect x="{_PAD + start * width:.1f}" y="42" width="{part * width:.1f}" height="6" '
        f'fill="{colour}"/>'
        for (colour, part), start in zip(widths.items(), starts, strict=False)
        if part > 0
    ]


def _shorten(text: str) -> str:
    """Cut from the middle, since the end of a condition is the part that differs."""
    if cell_len(text) <= _MOST_CELLS:
        return text
    half = _MOST_CELLS // 2
    return (
        f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half - 1)[::-1].lstrip()}"
    )
