"""Each column's best ID3 or C4.5 split at a node. docs/methods/trees.md states the rules."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.generic import generic
from melonwood._kernels.jit import i64, inline, u32, u64
from melonwood._kernels.multiway.rows import NONE, Buffers, CodedTable, rows_of, sort_keys

WEIGHT_TOLERANCE = 1e-6

# The weight of one class among the rows with one code.
CELL = np.dtype([("code", np.int32), ("label", np.uint32), ("weight", np.float64)])

# One class at a cut: its weight on the left and in all, and w log w summed over the two sides.
SIDES = np.dtype([("left", np.float64), ("total", np.float64), ("terms", np.float64)])

# A column's best split at the current node. Its gain is NaN if it has no admissible one.
CANDIDATE = np.dtype(
    [
        ("column", np.int64),
        ("gain", np.float64),
        ("intrinsic_value", np.float64),
        ("low", np.int64),  # The codes on each side of a cut.
        ("high", np.int64),
    ]
)


class SplitRules(NamedTuple):
    c45: bool
    min_split: float
    min_branch: float
    max_depth: int
    max_copies: int
    tolerance: float  # Scores closer than this tie.
    class_count: int
    averaged: NDArray[np.bool_]  # Which columns count toward the average gain.
    charged: NDArray[np.bool_]  # Which have so many levels that they pay for them.


class Search(NamedTuple):
    candidates: NDArray[Any]
    labels: NDArray[np.uint32]  # Of the node's rows, counting only the classes present.
    label_of_class: NDArray[np.int64]  # All NONE between uses.
    table: NDArray[np.float64]  # All zero between uses.
    cells: NDArray[Any]
    sides: NDArray[Any]  # For each label
    logs: NDArray[np.float64]  # w log w for whole numbers.


@generic
def score_columns(
    data: CodedTable,
    rules: SplitRules,
    buffers: Buffers,
    search: Search,
    frame: Any,
    stop: NDArray[np.bool_],
) -> int:
    """Fill in the first `search.candidates`, in order of column, and return how many."""
    rows, weights = rows_of(buffers, frame)
    present = label_rows(data.classes, rows, search)
    for column in range(len(data.sizes)):
        if stop[0]:
            break
        codes, missing = data.codes[column], data.sizes[column]
        if (missing + 1) * present <= 4 * len(rows):
            filled = _cells_by_table(codes, missing, rows, weights, present, search)
        else:
            filled = _cells_by_sorting(codes, missing, rows, weights, buffers, search)
        candidate = search.candidates[column]
        candidate.column, candidate.gain = column, math.nan
        if filled == 0 or search.cells[0].code == search.cells[filled - 1].code:
            continue
        known, before = tally(search, filled, present)
        if data.value_start[column] != NONE:
            score_cuts(rules, search, filled, known, before, frame.weight, candidate)
        else:
            branches, pairs = _score_levels(
                rules, search, filled, known, before, frame.weight, candidate
            )
            if rules.charged[column]:
                bits = (branches - 1) * before / known + pairs - branches
                _charge(rules, candidate, bits / frame.weight)
            if _too_many_copies(rules, codes, missing, rows, branches):
                candidate.gain = math.nan
    return len(data.sizes)


@inline
def label_rows(classes: NDArray[np.int32], rows: NDArray[np.uint32], search: Search) -> int:
    """Number the classes present, so that the absent ones cost nothing."""
    present = 0
    for i in range(len(rows)):
        its_class = u32(classes[rows[i]])
        if search.label_of_class[its_class] == NONE:
            search.label_of_class[its_class] = present
            present += 1
        search.labels[i] = search.label_of_class[its_class]
    for i in range(len(rows)):
        search.label_of_class[u32(classes[rows[i]])] = NONE
    return present


@inline
def _cells_by_table(
    codes: NDArray[np.int32],
    missing: int,
    rows: NDArray[np.uint32],
    weights: NDArray[np.float64],
    present: int,
    search: Search,
) -> int:
    """List the weights of the known values, in order of code. For columns of few codes."""
    for i in range(len(rows)):
        search.table[u64(codes[rows[i]] * present + search.labels[i])] += weights[i]
    filled = 0
    for code in range(missing + 1):
        for label in range(present):
            at = u64(code * present + label)
            cell = search.cells[u64(filled)]
            cell.code, cell.label, cell.weight = code, label, search.table[at]
            filled += (search.table[at] > 0) & (code < missing)
            search.table[at] = 0
    return filled


@inline
def _cells_by_sorting(
    codes: NDArray[np.int32],
    missing: int,
    rows: NDArray[np.uint32],
    weights: NDArray[np.float64],
    buffers: Buffers,
    search: Search,
) -> int:
    """The same list, with a cell for each row. For columns of many codes."""
    filled = highest = i64(0)
    for i in range(len(rows)):
        code = int(codes[rows[i]])
        if code != missing:
            buffers.keys[0, u64(filled)] = code << 32 | i
            highest = max(highest, code)
            filled += 1
    side = sort_keys(buffers.keys, buffers.bins, filled, highest)
    for i in range(filled):
        key, cell = buffers.keys[side, i], search.cells[i]
        cell.code = key >> 32
        cell.label, cell.weight = search.labels[u32(key)], weights[u32(key)]
    return filled


@inline
def _w_log_w(search: Search, weight: float) -> float:
    if 0 <= weight < len(search.logs) and int(weight) == weight:
        return search.logs[u64(weight)]
    return weight * math.log2(weight) if weight > 0 else 0.0


@inline
def tally(search: Search, filled: int, present: int) -> tuple[float, float]:
    """Put every cell on the right of a cut. Returns their weight, and that times their entropy."""
    for label in range(present):
        search.sides[label].left = search.sides[label].total = 0
    for i in range(filled):
        search.sides[search.cells[i].label].total += search.cells[i].weight
    known = terms = 0.0
    for label in range(present):
        sides = search.sides[label]
        sides.terms = _w_log_w(search, sides.total)
        known += sides.total
        terms += sides.terms
    return known, _w_log_w(search, known) - terms


@inline
def score_cuts(
    rules: SplitRules,
    search: Search,
    filled: int,
    known: float,
    before: float,
    weight: float,
    candidate: Any,
) -> None:
    least, tenth = rules.min_branch, 0.1 * known / rules.class_count
    if rules.c45 and tenth > least + WEIGHT_TOLERANCE:
        least = min(tenth, 25.0) - WEIGHT_TOLERANCE
    terms = _w_log_w(search, known) - before
    left = best = best_left = 0.0
    cuts = 0
    for i in range(filled - 1):
        cell = search.cells[i]
        left += cell.weight
        if known - left < least:
            break
        # Only this cell's class changes sides, so the sum over classes is kept, not redone.
        sides = search.sides[cell.label]
        sides.left += cell.weight
        term = _w_log_w(search, sides.left) + _w_log_w(search, sides.total - sides.left)
        terms += term - sides.terms
        sides.terms = term
        if cell.code != search.cells[i + 1].code and left >= least:
            cuts += 1
            fall = before + terms - _w_log_w(search, left) - _w_log_w(search, known - left)
            if fall > best + rules.tolerance * weight:
                best, best_left = fall, left
                candidate.low, candidate.high = cell.code, search.cells[i + 1].code
    if rules.c45 and cuts:
        best -= math.log2(cuts)  # What it costs to say which cut was taken.
    if best > rules.tolerance * weight:
        sizes = _w_log_w(search, best_left) + _w_log_w(search, known - best_left)
        _record(search, candidate, best, sizes, known, weight)


@inline
def _score_levels(
    rules: SplitRules,
    search: Search,
    filled: int,
    known: float,
    before: float,
    weight: float,
    candidate: Any,
) -> tuple[int, int]:
    """Score a branch for each level. Returns how many branches, and pairs of branch and class."""
    sizes = terms = 0.0
    begin = branches = large = pairs = 0
    while begin < filled:
        end, size = begin, 0.0
        while end < filled and search.cells[end].code == search.cells[begin].code:
            search.sides[search.cells[end].label].left += search.cells[end].weight
            size += search.cells[end].weight
            end += 1
        for i in range(begin, end):
            pairs += search.sides[search.cells[i].label].left > 0
            terms += _w_log_w(search, search.sides[search.cells[i].label].left)
            search.sides[search.cells[i].label].left = 0
        sizes += _w_log_w(search, size)
        large += size >= rules.min_branch
        begin, branches = end, branches + 1
    if large >= 2:
        _record(search, candidate, max(0.0, before + terms - sizes), sizes, known, weight)
    return branches, pairs


@inline
def _charge(rules: SplitRules, candidate: Any, cost: float) -> None:
    """Take off what it costs to name each branch's classes, which covers the gain by chance."""
    if candidate.gain > cost:
        candidate.gain -= cost
    else:  # ID3 grows while there is any gain, so there it stays as a last resort.
        candidate.gain *= math.nan if rules.c45 else 1e-6


@inline
def _record(
    search: Search, candidate: Any, fall: float, sizes: float, known: float, weight: float
) -> None:
    candidate.gain = fall / weight
    unknown = _w_log_w(search, weight - known)
    candidate.intrinsic_value = (_w_log_w(search, weight) - sizes - unknown) / weight


@inline
def _too_many_copies(
    rules: SplitRules,
    codes: NDArray[np.int32],
    missing: int,
    rows: NDArray[np.uint32],
    branches: int,
) -> bool:
    """Whether copying the missing values to every branch would make the work quadratic."""
    allowed = max(rules.max_copies, 32 * len(rows))
    if branches * len(rows) <= allowed:
        return False
    copied = 0
    for i in range(len(rows)):
        copied += codes[rows[i]] == missing
    return branches * copied > allowed
