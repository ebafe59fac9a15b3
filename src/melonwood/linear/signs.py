"""Monotonic constraints in a linear model: a slope of the given sign, and nothing else."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from melonwood._model.monotone import Directions
from melonwood.data.schema import Matrix
from melonwood.data.sparse import dense
from melonwood.linear.solving import Design, Solution
from melonwood.linear.terms import LARGEST, Terms


def solve_with_signs(
    solve: Callable[[Design], Solution],
    design: Design,
    terms: Terms,
    indicators: NDArray[np.intp],
    directions: Directions,
) -> Solution:
    """The best solution whose slopes have these signs or are 0, by the active-set method."""
    if not directions.any():
        return solve(design)
    owner = terms.starts.searchsorted(indicators, "right") - 1
    # An ordered category keeps its slope, but offsets for its levels could undo that.
    is_barred = (directions[owner] != 0) & (indicators != terms.starts[owner + 1] - 1)
    signs: NDArray[np.float64] = np.append(directions[terms.scale > 0], np.zeros(len(indicators)))
    allowed = np.append(np.ones(len(signs) - len(indicators), bool), ~is_barred)

    def solve_for(free: NDArray[np.bool_]) -> Solution:
        shift = None if design.shift is None else design.shift[free]
        found = solve(Design(design.cells[:, np.flatnonzero(free)], shift))
        coefficients = np.zeros((len(free), 1))
        coefficients[free] = found.coefficients
        return found._replace(coefficients=coefficients)

    def settle(free: NDArray[np.bool_], start: NDArray[np.float64]) -> Solution:
        """From `start`, go toward the solution. A slope that reaches 0 on the way stays there."""
        while True:
            found = solve_for(free)
            end = signs * found.coefficients[:, 0]
            wrong = np.flatnonzero(end < 0)
            if not len(wrong):
                return found
            steps = start[wrong] / (start[wrong] - end[wrong])
            free[wrong[np.lexsort((end[wrong], steps))[0]]] = False
            start = np.maximum(start + steps.min() * (end - start), 0)

    free, tried = allowed.copy(), set()
    best = settle(free, np.zeros(len(signs)))
    while free.tobytes() not in tried:  # A slope that was fixed early may be wanted again.
        tried.add(free.tobytes())
        for term in np.flatnonzero(allowed & ~free):
            wider = free | (np.arange(len(free)) == term)
            if signs[term] * solve_for(wider).coefficients[term, 0] > 0:
                free, best = wider, settle(wider, signs * best.coefficients[:, 0])
    return best


def levelling_off(terms: Terms, directions: Directions, matrix: Matrix) -> Terms:
    """In a limited column, a wild value counts as the furthest tame one: the mean is a step back.

    But if the training rows were wild on one side with one value that recurs, that is a code for a
    missing value, and it stays one.
    """
    limited = (directions != 0) & (terms.levels == 0)
    if not limited.any():
        return terms
    tame, widest = np.array([terms.low, terms.high]), np.array([[-LARGEST], [LARGEST]])
    levels_off = np.array([limited, limited])
    for at in np.flatnonzero(limited):
        values = dense(matrix[:, [at]])
        for side, is_wild in enumerate([values < terms.low[at], values > terms.high[at]]):
            wild = values[is_wild & np.isfinite(values)]
            levels_off[side, at] = len(wild) < 2 or wild.min() < wild.max()
    low, high = np.where(levels_off, widest, tame)
    return replace(terms, low=low, high=high, ends=np.where(levels_off, tame, widest))
