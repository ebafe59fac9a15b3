"""Operations on pairs: a gradient in the upper half of an int64, and a hessian in the lower.

Hessians are positive and their sum is under 2³¹, so nothing carries from one half to the other.
"""

from typing import Any

from llvmlite import ir
from numba import types

from melonwood._kernels.boosting.layout import PANEL, PANEL_CELLS
from melonwood._kernels.emitter import INT, WIDTH, Emitter, LanesType, constant, operation
from melonwood._kernels.jit import inline

# Where a panel's features lie within a bin. In this order AVX2 parts the gradients from the
# hessians without moving anything between the halves of a register.
PLACES = (0, 1, 4, 5, 2, 3, 6, 7)


@inline
def gradient_of(pair: int) -> int:
    return pair >> 32


@inline
def hessian_of(pair: int) -> int:
    return pair & 0xFFFFFFFF


@operation(lambda panel, other, start: types.UniTuple(LanesType(types.int32), 2))
def load_bin(emitter: Emitter) -> Any:
    """`load_bin(panel, other, start)`: a bin's gradients and hessians, eight from each panel."""
    builder, start = emitter.builder, emitter.operand(2, types.intp)
    words = []
    for position in 0, 1:
        place = _item(emitter, position, start, PANEL)
        kind = ir.VectorType(INT, 2 * PANEL).as_pointer()
        words.append(builder.load(builder.bitcast(place, kind), align=1))
    firsts = [2 * (place + side) for side in (0, PANEL) for place in PLACES]
    orders = constant([first + 1 for first in firsts]), constant(firsts)
    parts = [builder.shuffle_vector(*words, order) for order in orders]
    return emitter.context.make_tuple(builder, emitter.result, parts)


@operation(lambda array, start, gradients, hessians: types.none)
def store_pairs(emitter: Emitter) -> Any:
    """`store_pairs(array, start, gradients, hessians)`: write sixteen pairs."""
    _, _, gradients, hessians = emitter.values
    order = constant([lane + half for lane in range(WIDTH) for half in (0, WIDTH)])
    halves = emitter.builder.shuffle_vector(hessians, gradients, order)
    emitter.put(halves, emitter.address(WIDTH, types.int64))
    return emitter.context.get_dummy_value()


@operation(lambda bins, start, width, cells, pair: types.none)
def add_row(emitter: Emitter) -> Any:
    """`add_row(bins, start, width, cells, pair)`: add a row to a group's histogram.

    Its bins are `bins[start : start + width]`. LLVM would leave this a loop; here it is one jump
    into sixteen additions.
    """
    builder, (_, start, width, _, pair) = emitter.builder, emitter.values
    steps = [builder.append_basic_block() for _ in range(WIDTH + 1)]
    cells = _item(emitter, 3, start.type(0), 2 * PANEL_CELLS)
    entry = builder.switch(width, steps[WIDTH])
    for feature in reversed(range(WIDTH)):
        entry.add_case(feature + 1, steps[feature + 1])
        builder.position_at_end(steps[feature + 1])
        found = builder.load(emitter.item(builder.add(start, start.type(feature))))
        offset = builder.mul(builder.zext(found, start.type), start.type(PANEL))
        place = feature // PANEL * PANEL_CELLS + PLACES[feature % PANEL]
        cell = builder.gep(builder.gep(cells, [offset]), [start.type(place)])
        builder.store(builder.add(builder.load(cell), pair), cell)
        builder.branch(steps[feature])
    builder.position_at_end(steps[0])
    return emitter.context.get_dummy_value()


def _item(emitter: Emitter, position: int, index: Any, span: int) -> Any:
    """`Emitter.item`, for the array at another position among the arguments."""
    signature = emitter.result(emitter.types[position])
    values = [emitter.values[position]]
    return Emitter(emitter.context, emitter.builder, signature, values).item(index, span)
