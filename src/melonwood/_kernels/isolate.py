"""Growing isolation trees, and measuring how soon they set a row apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.jit import inline, kernel
from melonwood._kernels.random import below, fraction, start

Array = NDArray[Any]

# A row goes to `child`, or to the node after it if its cell is within [low, high]. That one test
# cuts a number, singles out a category and sets gaps apart. A leaf is its own child, with nothing
# within, so every row can take the same number of steps.
CUT = np.dtype(
    [("low", "f8"), ("high", "f8"), ("column", "u4"), ("child", "u4"), ("path", "f8")], align=True
)
# While a tree grows: a node's range of the sample.
SPAN = np.dtype([("start", "i8"), ("end", "i8"), ("depth", "i8")])
BLOCK = 256


@kernel
def grow_isolation_tree(
    matrix: Array,
    is_category: Array,
    rows: Array,
    columns: Array,
    max_depth: int,
    expected_path: Array,
    random: Array,
    spans: Array,
    cuts: Array,
) -> int:
    """Grow a tree on `rows` and `columns`, which are shuffled, and return its number of nodes.

    A node's `path` is its depth plus the `expected_path` for its number of rows.
    """
    _set_span(spans[0], 0, len(rows), 0)
    node, count = 0, 1
    while node < count:
        cut, span = cuts[node], spans[node]
        own = rows[span.start : span.end]
        cut.path = span.depth + expected_path[len(own)]
        may_split = len(own) > 1 and span.depth < max_depth
        if may_split and _draw_cut(matrix, is_category, own, columns, random, cut):
            middle = span.start + _partition(matrix, own, cut)
            _set_span(spans[count], span.start, middle, span.depth + 1)
            _set_span(spans[count + 1], middle, span.end, span.depth + 1)
            cut.child = count
            count += 2
        else:
            cut.low, cut.high, cut.column, cut.child = np.inf, -np.inf, 0, node
        node += 1
    return count


@inline
def _set_span(span: Any, first: int, end: int, depth: int) -> None:
    span.start, span.end, span.depth = first, end, depth


@inline
def _draw_cut(
    matrix: Array, is_category: Array, rows: Array, columns: Array, random: Array, cut: Any
) -> bool:
    """Cut a random column among those in which the rows differ. False if there is none."""
    for tried in range(len(columns)):
        pick = tried + np.int64(below(random, len(columns) - tried))
        column = columns[pick]
        columns[pick], columns[tried] = columns[tried], column
        cells, cut.column = matrix[:, column], column
        least, most, gaps = _extent(cells, rows)
        if 0 < gaps < len(rows):
            cut.low, cut.high = -np.inf, np.inf
        elif not least < most:
            continue
        elif is_category[column]:
            cut.low = cut.high = _random_level(cells, rows, random)
        elif np.isinf(least) or np.isinf(most):
            cut.low = cut.high = least if np.isinf(least) else most
        else:
            cut.low, cut.high = _random_side(cells, rows, least, most, random)
        return True
    return False


@inline
def _extent(cells: Array, rows: Array) -> tuple[float, float, int]:
    least, most, gaps = np.inf, -np.inf, 0
    for row in rows:
        value = cells[row]
        least = value if value < least else least
        most = value if value > most else most
        gaps += value != value
    return least, most, gaps


@inline
def _random_level(cells: Array, rows: Array, random: Array) -> float:
    """One of the categories present, a rare one as likely as a common one: the lowest hash."""
    salt, hashed = int(np.int64(below(random, 1 << 31))) << 32, random[1:]
    level, lowest = 0.0, np.uint64(2**64 - 1)
    for row in rows:
        start(hashed, salt + int(cells[row]))
        if hashed[0] <= lowest:
            level, lowest = cells[row], hashed[0]
    return level


@inline
def _random_side(
    cells: Array, rows: Array, least: float, most: float, random: Array
) -> tuple[float, float]:
    """The fuller side of a uniform cut, so that a gap at prediction goes with the fewer rows."""
    share = fraction(random)
    threshold = least * (1 - share) + most * share  # most - least could overflow.
    if not least <= threshold < most:
        threshold = least
    under = 0
    for row in rows:
        under += cells[row] <= threshold
    if 2 * under >= len(rows):
        return -np.inf, threshold
    return np.nextafter(threshold, np.inf), np.inf


@inline
def _partition(matrix: Array, rows: Array, cut: Any) -> int:
    """Move the rows that are not within the cut to the front, and count them."""
    outside = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[outside] = rows[outside], row
        outside += not _is_within(cut, matrix[row, cut.column])
    return outside


@inline
def _is_within(cut: Any, value: float) -> bool:
    return (cut.low <= value) & (value <= cut.high)


@inline
def _next_node(cut: Any, matrix: Array, row: np.uint64) -> np.uint32:
    return cut.child + _is_within(cut, matrix[row, cut.column])


@kernel
def add_paths(
    matrix: Array, first: int, cuts: Array, roots: Array, depth: int, nodes: Array, paths: Array
) -> None:
    """Add up, over the trees, the paths of the rows from `first` on. `nodes` is scratch space.

    A block of rows takes each step together, so that no step waits for the one before.
    """
    for block in range(0, len(paths), BLOCK):
        size, offset = np.uint64(min(BLOCK, len(paths) - block)), np.uint64(first + block)
        totals = paths[block:]
        for root in roots:
            for row in range(size):
                nodes[row] = _next_node(cuts[root], matrix, offset + row)
            for _ in range(depth - 1):
                for row in range(size):
                    nodes[row] = _next_node(cuts[nodes[row]], matrix, offset + row)
            for row in range(size):
                totals[row] += cuts[nodes[row]].path


@kernel
def add_savings(
    matrix: Array, first: int, cuts: Array, roots: Array, depth: int, nodes: Array, saved: Array
) -> None:
    """As `add_paths`, but credit each column with how much its cuts shorten the expected path."""
    for block in range(0, len(saved), BLOCK):
        size, offset = np.uint64(min(BLOCK, len(saved) - block)), np.uint64(first + block)
        totals = saved[block:]
        for root in roots:
            nodes[:] = root
            for _ in range(depth):
                for row in range(size):
                    cut = cuts[nodes[row]]
                    nodes[row] = _next_node(cut, matrix, offset + row)
                    totals[row, cut.column] += cut.path - cuts[nodes[row]].path


@kernel
def lower_to_rarity(
    matrix: Array, low: Array, high: Array, starts: Array, level_factors: Array, out: Array
) -> None:
    """Lower `out` to each cell's factor or, if it has one column, to the least of each row's."""
    for row in range(len(matrix)):
        for column in range(len(low)):
            value = matrix[row, column]
            if not (value < low[column] or value > high[column]):
                continue
            if starts[column + 1] > starts[column]:
                factor = level_factors[starts[column] + int(value)]
            else:
                span = high[column] - low[column]
                beyond = max(low[column] - value, value - high[column])
                factor = 0.5 + span / (beyond + span) if beyond > span else 1.0
            place = min(column, out.shape[1] - 1)
            out[row, place] = min(out[row, place], factor)


@kernel
def widen_ranges(matrix: Array, part_of_row: Array, low: Array, high: Array) -> None:
    """Make `low` and `high`, which are parts by columns, cover each part's rows."""
    for row in range(len(matrix)):
        least, most = low[part_of_row[row]], high[part_of_row[row]]
        for column in range(len(least)):
            value = matrix[row, column]
            least[column] = value if value < least[column] else least[column]
            most[column] = value if value > most[column] else most[column]
