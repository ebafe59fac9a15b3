"""A tree as an outline."""

from melonwood.tree.export.view import View, Visit

# Deeper lines give their depth instead, or a chain's text would grow with the square of its length.
_MOST_INDENTS = 30


def write_text(view: View, max_depth: float, node_numbers: bool) -> str:
    visits = list(view.walk(max_depth))
    shown = visits if node_numbers or len(visits) == 1 else visits[1:]
    indents = 0 if node_numbers else -1
    return "\n".join(
        _indent(visit.depth + indents)
        + (f"[{visit.node}] " if node_numbers else "")
        + _line(view, visit, max_depth)
        for visit in shown
    )


def _indent(depth: int) -> str:
    return "|   " * min(depth, _MOST_INDENTS) + (
        f"(+{depth - _MOST_INDENTS}) " * (depth > _MOST_INDENTS)
    )


def _line(view: View, visit: Visit, max_depth: float) -> str:
    node, is_leaf = visit.node, view.is_leaf(visit.node)
    if not is_leaf and visit.depth < max_depth:
        return visit.wording()
    hidden = "" if is_leaf else f" ... {view.leaves_under[node]:,} leaves"
    return f"{visit.wording()}: {view.outcome(node)} ({view.evidence(node)}){hidden}"
