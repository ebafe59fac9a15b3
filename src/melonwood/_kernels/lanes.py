"""Sixteen numbers that kernels can compute with as one.

Lanes take `+ - * / & >>` and comparisons, with each other or with a number, much as small NumPy
arrays would. They are LLVM vectors, so each processor runs them with the widest registers it has.
Only this module and `emitter.py` speak LLVM; the functions exist inside kernels only.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from melonwood._kernels.emitter import (
    INT,
    Emitter,
    LanesType,
    common_type,
    constant,
    element_of,
    is_float,
    operation,
)
from melonwood._kernels.emitter import WIDTH as WIDTH

Lanes: TypeAlias = Any


@operation(lambda number: LanesType(types.unliteral(number)))
def full(emitter: Emitter) -> Any:
    """`full(number)`: that number in every lane."""
    return emitter.operand(0, emitter.result)


@operation(lambda: LanesType(types.int32))
def positions(emitter: Emitter) -> Any:
    """`positions()`: 0 to 15."""
    return emitter.context.get_value_type(emitter.result)(list(range(WIDTH)))


@operation(lambda array, start: LanesType(array.dtype))
def load(emitter: Emitter) -> Any:
    """`load(array, start)`: sixteen items of a contiguous array."""
    return emitter.builder.load(emitter.address(WIDTH, emitter.result), align=1)


@operation(lambda array, start, lanes: types.none)
def store(emitter: Emitter) -> Any:
    """`store(array, start, lanes)`: the reverse of `load`."""
    kind = LanesType(emitter.types[0].dtype)
    emitter.put(emitter.operand(2, kind), emitter.address(WIDTH, kind))
    return emitter.context.get_dummy_value()


@operation(lambda array, start: array)
def tail(emitter: Emitter) -> Any:
    """`tail(array, start)`: `array[start:]`, without the branches that clip a slice."""
    builder, start = emitter.builder, emitter.operand(1, types.intp)
    rest = emitter.context.make_array(emitter.result)(emitter.context, builder, emitter.values[0])
    rest.data, rest.nitems = emitter.item(start), builder.sub(rest.nitems, start)
    rest.shape = cgutils.pack_array(builder, [rest.nitems])
    return rest._getvalue()


@operation(lambda array, dtype: array.copy(dtype=dtype.instance_type))
def view(emitter: Emitter) -> Any:
    """`view(array, dtype)`: `array.view(dtype)`, which is slow to compile, for one dimension."""
    context, builder = emitter.context, emitter.builder
    array = context.make_array(emitter.types[0])(context, builder, emitter.values[0])
    seen = context.make_array(emitter.result)(context, builder)
    width = array.nitems.type(emitter.result.dtype.bitwidth // 8)
    size = builder.udiv(builder.mul(array.nitems, array.itemsize), width)
    populate_array(seen, builder.bitcast(array.data, seen.data.type), [size], [width], width, None)
    return seen._getvalue()


@operation(lambda lanes, dtype: LanesType(dtype.instance_type))
def convert(emitter: Emitter) -> Any:
    """`convert(lanes, dtype)`: to another kind of number. Integers can only become narrower."""
    builder, given, wanted = emitter.builder, emitter.types[0].element, emitter.result.element
    resize = builder.fptrunc if wanted.bitwidth < given.bitwidth else builder.fpext
    to_float = resize if is_float(given) else builder.sitofp if given.signed else builder.uitofp
    to_integer = builder.fptosi if is_float(given) else builder.trunc
    instruction = to_float if is_float(wanted) else to_integer
    return instruction(emitter.values[0], emitter.context.get_value_type(emitter.result))


@operation(lambda condition, a, b: common_type(a, b) or types.unliteral(a))
def where(emitter: Emitter) -> Any:
    """`where(condition, a, b)`: a or b in each lane. Plain numbers work too."""
    choices = emitter.operand(1, emitter.result), emitter.operand(2, emitter.result)
    return emitter.builder.select(emitter.values[0], *choices)


@operation(lambda lanes, position: lanes.element)
def lane(emitter: Emitter) -> Any:
    """`lane(lanes, position)`: one of the numbers."""
    return emitter.builder.extract_element(*emitter.values)


@operation(lambda lanes: lanes.element)
def largest(emitter: Emitter) -> Any:
    """`largest(lanes)`, none of which is NaN."""
    (lanes,) = emitter.values
    if is_float(emitter.result):
        flags = "nnan", "nsz"
        return emitter.call("vector.reduce.fmax", lanes.type.element, lanes, fastmath=flags)
    return emitter.call("vector.reduce.smax", lanes.type.element, lanes)


@operation(lambda lanes: lanes.element)
def smallest(emitter: Emitter) -> Any:
    """`smallest(lanes)` of integers."""
    return emitter.call("vector.reduce.smin", INT, *emitter.values)


@operation(lambda condition: types.intp)
def first_true(emitter: Emitter) -> Any:
    """`first_true(condition)`: the first lane where it holds, or 16."""
    position = emitter.builder.cttz(emitter.bits(0), ir.IntType(1)(0))
    return emitter.builder.zext(position, emitter.context.get_value_type(types.intp))


@operation(lambda condition: types.uint64)
def as_bits(emitter: Emitter) -> Any:
    """`as_bits(condition)`: a number whose bit i tells whether it holds in lane i."""
    return emitter.builder.zext(emitter.bits(0), ir.IntType(64))


@operation(lambda condition: types.intp)
def count_true(emitter: Emitter) -> Any:
    """`count_true(condition)`: the number of lanes where it holds."""
    return emitter.count(emitter.bits(0))


@operation(lambda array, start, lanes, condition: types.intp)
def store_where(emitter: Emitter) -> Any:
    """`store_where(array, start, lanes, condition)`: store the lanes where it holds, closed up.

    Returns their number. The rest of the sixteen places may be overwritten with other lanes.
    """
    builder, lanes, bits = emitter.builder, emitter.values[2], emitter.bits(3)
    element = element_of(emitter.types[2])
    place = emitter.address(WIDTH, element)
    has_compress = "+avx512f" in emitter.context.codegen().magic_tuple()[2]
    # One register at a time: LLVM 22 would join two with a misaligned store, which crashes.
    step = WIDTH if has_compress and element.bitwidth <= 32 else WIDTH // 2
    for first in range(0, WIDTH, step):
        kept = builder.trunc(builder.lshr(bits, bits.type(first)), ir.IntType(step))
        part = builder.shuffle_vector(lanes, lanes, constant(range(first, first + step)))
        emitter.put((_compressed if has_compress else _reordered)(emitter, part, kept), place)
        place = builder.gep(place, [emitter.count(kept)])
    return emitter.count(bits)


def _compressed(emitter: Emitter, part: Any, kept: Any) -> Any:
    mask = emitter.builder.bitcast(kept, ir.VectorType(ir.IntType(1), part.type.count))
    return emitter.call("experimental.vector.compress", part.type, part, mask, part)


def _reordered(emitter: Emitter, part: Any, kept: Any) -> Any:
    """Without AVX-512, LLVM would move the lanes one by one. A table orders eight at a time."""
    builder = emitter.builder
    if (orders := builder.module.globals.get("orders")) is None:
        orders = cgutils.global_constant(builder, "orders", _orders())
    row = builder.gep(orders, [INT(0), builder.zext(kept, INT)])
    order = builder.zext(builder.load(row), ir.VectorType(INT, part.type.count))
    return emitter.pick(order, partial(builder.extract_element, part))


def _orders() -> Any:
    """For each set of eight lanes, given as bits: the lanes in the set, and then the others."""
    orders = (sorted(range(8), key=lambda lane: not bits >> lane & 1) for bits in range(256))
    return ir.Constant.literal_array([constant(order, ir.IntType(8)) for order in orders])


@operation(lambda array, indices: LanesType(array.dtype))
def take(emitter: Emitter) -> Any:
    """`take(array, indices)`: the items at sixteen indices, none of them negative."""
    return emitter.pick(emitter.values[1], lambda index: emitter.builder.load(emitter.item(index)))


@operation(lambda array, indices, shift: LanesType(types.int32))
def take_words(emitter: Emitter) -> Any:
    """`take_words(bytes, indices, shift)`: the four bytes at each `index << shift`, as an int32."""
    builder, (_, indices, shift) = emitter.builder, emitter.values

    def word(index: Any) -> Any:
        place = emitter.item(builder.shl(builder.zext(index, shift.type), shift), 4)
        return builder.load(builder.bitcast(place, INT.as_pointer()), align=1)

    return emitter.pick(indices, word)


_RECORD = types.Tuple([LanesType(kind) for kind in (types.float64, types.int32, types.int32)])


@operation(lambda words, indices: _RECORD)
def take_records(emitter: Emitter) -> Any:
    """`take_records(words, indices)`: the float64 at each index, and the two int32 that follow it.

    One load brings a whole record. Shuffles then sort the fields, within 16 bytes where they can.
    """
    builder, indices = emitter.builder, emitter.values[1]
    record = ir.VectorType(INT, 4).as_pointer()
    places = (emitter.item(builder.extract_element(indices, INT(i)), 2) for i in range(WIDTH))
    records = [builder.load(builder.bitcast(place, record), align=1) for place in places]

    def shuffled(a: Any, b: Any, order: Sequence[int] = ()) -> Any:
        return builder.shuffle_vector(a, b, constant(order or range(2 * a.type.count)))

    def fields(r: list[Any]) -> list[Any]:
        """Of eight records."""
        pairs = [(shuffled(r[i], r[i + 2]), shuffled(r[i + 1], r[i + 3])) for i in (0, 4)]
        numbers = [shuffled(*pair, (0, 1, 8, 9, 4, 5, 12, 13)) for pair in pairs]
        rest = [shuffled(*pair, (2, 3, 10, 11, 6, 7, 14, 15)) for pair in pairs]
        return [shuffled(*numbers), *(shuffled(rest[0], rest[1], range(i, 16, 2)) for i in (0, 1))]

    numbers, *integers = map(shuffled, fields(records[:8]), fields(records[8:]))
    numbers = builder.bitcast(numbers, ir.VectorType(ir.DoubleType(), WIDTH))
    return emitter.context.make_tuple(builder, emitter.result, [numbers, *integers])


@operation(lambda array, start: LanesType(types.int32))
def load_pair(emitter: Emitter) -> Any:
    """`load_pair(array, start)`: two int16 items, as the halves of every lane."""
    return emitter.spread(emitter.builder.load(emitter.address(2, types.int32), align=1))


@operation(lambda sums, addends, keys, limits: sums)
def add_pairs(emitter: Emitter) -> Any:
    """`add_pairs(sums, addends, keys, limits)`: add where key <= limit, in each half of a lane."""
    builder, halves = emitter.builder, ir.VectorType(ir.IntType(16), 2 * WIDTH)
    sums, addends, keys, limits = (builder.bitcast(lanes, halves) for lanes in emitter.values)
    chosen = builder.select(builder.icmp_signed("<=", keys, limits), addends, halves(None))
    return builder.bitcast(builder.add(sums, chosen), emitter.values[0].type)


@operation(lambda a, b, c: c)
def multiply_add(emitter: Emitter) -> Any:
    """`multiply_add(a, b, c)`: a · b + c, in one instruction where there is one."""
    operands = (emitter.operand(position, emitter.result) for position in range(3))
    return emitter.call("fmuladd", emitter.values[2].type, *operands)


@operation(lambda lanes: lanes.element)
def added(emitter: Emitter) -> Any:
    """`added(lanes)`: the sum of floats, in the same order on every processor."""
    builder, (lanes,) = emitter.builder, emitter.values
    while half := lanes.type.count // 2:
        parts = (constant(range(first, first + half)) for first in (0, half))
        lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, part) for part in parts))
    return builder.extract_element(lanes, INT(0))


@operation(lambda x: types.UniTuple(x, 2))
def split_exponent(emitter: Emitter) -> Any:
    """`split_exponent(x)`: m in [1, 2) and e such that x = m · 2^e, for positive float64 x."""
    builder, (x,) = emitter.builder, emitter.values
    word = ir.IntType(64)
    kind = ir.VectorType(word, WIDTH) if isinstance(x.type, ir.VectorType) else word
    bits = builder.bitcast(x, kind)
    exponent = builder.sub(builder.lshr(bits, kind(52)), kind(1023))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, kind(52))), x.type)
    parts = [mantissa, builder.sitofp(exponent, x.type)]
    return emitter.context.make_tuple(builder, emitter.result, parts)


@operation(lambda array, index: types.none)
def prefetch(emitter: Emitter) -> Any:
    """`prefetch(array, index)`: start bringing an item into the cache."""
    address = emitter.address(1, types.uint8)
    signature = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
    function = cgutils.get_or_insert_function(emitter.builder.module, signature, "llvm.prefetch.p0")
    # For reading, into every level of the cache, as data.
    emitter.builder.call(function, [address, INT(0), INT(3), INT(1)])
    return emitter.context.get_dummy_value()
