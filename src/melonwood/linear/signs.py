"""Monotone limits in a linear model: a slope of the given sign, and nothing else."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from melonwood._model.monotone import Directions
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


def at_face_value(terms: Terms, directions: Directions) -> Terms:
    """A wild value elsewhere counts as the mean, which in a limited column would be a step back."""
    limited = (directions != 0) & (terms.levels == 0)
    low, high = np.where(limited, -LARGEST, terms.low), np.where(limited, LARGEST, terms.high)
    return replace(terms, low=low, high=high)
