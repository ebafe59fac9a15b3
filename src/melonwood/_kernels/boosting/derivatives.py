"""Calling a loss for its gradients and hessians.

A loss is a small kernel of its own, called by its address. So the booster is compiled once for all
losses, and knows none of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.calls import address_of, call
from melonwood._kernels.boosting.layout import BLOCK, RowState
from melonwood._kernels.jit import inline
from melonwood._kernels.lanes import WIDTH, added, full, load, store, where

Singles = NDArray[np.float32]
# Takes a block's scores, its targets and the loss's parameter. Fills in the gradients and hessians.
# All arrays but the targets are outputs by rows.
Derivatives = Callable[[Singles, Singles, float, Singles, Singles], None]

_EXP_TERMS = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2))


class CompiledLoss(NamedTuple):
    address: int
    parameter: float


def compile_loss(derivatives: Derivatives, parameter: float) -> CompiledLoss:
    """`derivatives` is a kernel."""
    matrix = np.empty((2, 2), np.float32)
    address = address_of(derivatives, matrix, matrix[0], np.float32(parameter), matrix, matrix)
    return CompiledLoss(address, parameter)


@inline
def derive(loss: CompiledLoss, rows: RowState, first: int, last: int, scratch: Singles) -> None:
    """Find the weighted derivatives and their magnitudes, for the blocks `first` to `last`."""
    for block in range(first, last):
        start = block * BLOCK
        target = rows.target[start : start + BLOCK]
        scores, parameter = rows.scores[block], np.float32(loss.parameter)
        call(loss.address, (scores, target, parameter, scratch[0], scratch[1]))
        for output in range(len(rows.pairs)):
            unrounded = rows.pairs[output].view(np.float32)
            gradient_sum = hessian_sum = full(np.float32(0))
            for i in range(0, BLOCK, WIDTH):
                weight = load(rows.weight, start + i)
                gradient = load(scratch[0, output], i) * weight
                hessian = load(scratch[1, output], i) * weight
                store(unrounded, 2 * (start + i), gradient)
                store(unrounded, 2 * (start + i) + WIDTH, hessian)
                gradient_sum += where(gradient < 0, 0 - gradient, gradient)
                hessian_sum += hessian
            rows.magnitudes[output, block, 0] = added(gradient_sum)
            rows.magnitudes[output, block, 1] = added(hessian_sum)


@inline
def exp(x: Any) -> Any:
    """e^x in float32, for x clipped to ±40. Unlike the C library's, it can be vectorised."""
    f32 = np.float32
    x = f32(-40) if x < f32(-40) else f32(40) if x > f32(40) else x
    # x = n · log 2 + r, with n offset by float32's exponent bias.
    biased = np.int32(x * f32(1.4426950408889634) + f32(127.5))
    n = f32(biased) - f32(127)
    r = x - n * f32(0.693359375) + n * f32(2.1219444e-4)
    a, b, c, d, e = _EXP_TERMS
    square = r * r  # In this order, few of the steps wait for each other.
    series = (r + f32(1)) + square * ((d * r + e) + square * ((b * r + c) + square * a))
    return series * np.int32(biased << 23).view(np.float32)
