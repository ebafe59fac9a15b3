"""Sixteen numbers that kernels can compute with as one.

Lanes take `+ - * /`, comparisons and `&`, with each other or with a number, much as small NumPy
arrays would. They are LLVM vectors, so each processor runs them with the widest registers it has.
This module is the only one that speaks LLVM; its functions exist inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from melonwood._kernels.jit import CHECKING_BOUNDS

WIDTH = 16

Lanes: TypeAlias = Any


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


class _Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values, self.result = signature.args, arguments, signature.return_type

    def operand(self, position: int, like: Any) -> Any:
        """An argument as the type `like`; a number is repeated in every lane."""
        given, value = self.types[position], self.values[position]
        if isinstance(given, _LanesType):
            return value
        number = self.context.cast(self.builder, value, given, _element(like))
        if not isinstance(like, _LanesType):
            return number
        empty = ir.Constant(self.context.get_value_type(like), ir.Undefined)
        first = self.builder.insert_element(empty, number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))

    def address(self, span: int, target: Any) -> Any:
        """A pointer to `span` items of the array in argument 0, from the index in argument 1."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        start = self.operand(1, types.intp)
        if CHECKING_BOUNDS:
            for index in start, self.builder.add(start, start.type(span - 1)):
                cgutils.do_boundscheck(self.context, self.builder, index, array.nitems)
        pointer = self.context.get_value_type(target).as_pointer()
        return self.builder.bitcast(self.builder.gep(array.data, [start]), pointer)

    def call(self, name: str, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
        """Call the LLVM intrinsic `name` for the type of the first argument."""
        kind = arguments[0].type
        suffix = f"v{WIDTH}{kind.element.intrinsic_name}"
        returned = self.context.get_value_type(self.result)
        signature = ir.FunctionType(returned, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, arguments, fastmath=fastmath)


def _element(kind: Any) -> Any:
    return getattr(kind, "element", kind)


def _is_float(kind: Any) -> bool:
    return isinstance(_element(kind), types.Float)


def _common(*kinds: Any) -> Any:
    """The type of the lanes among `kinds`. Lanes of different types do not mix."""
    found = {kind for kind in kinds if isinstance(kind, _LanesType)}
    return found.pop() if len(found) == 1 else None


def _operation(result_type: Callable[..., Any]) -> Callable[[Callable[[_Emitter], Any]], Any]:
    """Make a function for kernels from one that emits its instructions."""

    def define(emit: Callable[[_Emitter], Any]) -> Any:
        type_callable(emit)(lambda _: result_type)
        lower_builtin(emit, types.VarArg(types.Any))(lambda *call: emit(_Emitter(*call)))
        return emit

    return define


def _define_operator(
    functions: list[Any], on_floats: str, on_integers: str, sign: str = ""
) -> None:
    def result_type(a: Any, b: Any) -> Any:
        return _LanesType(types.boolean) if sign and _common(a, b) else _common(a, b)

    def lower(*call: Any) -> Any:
        emitter = _Emitter(*call)
        kind = _common(*emitter.types)
        instruction = getattr(emitter.builder, on_floats if _is_float(kind) else on_integers)
        operands = emitter.operand(0, kind), emitter.operand(1, kind)
        return instruction(sign, *operands) if sign else instruction(*operands)

    for function in functions:
        type_callable(function)(lambda _: result_type)
        for other in _LanesType, types.Number:
            lower_builtin(function, _LanesType, other)(lower)
        lower_builtin(function, types.Number, _LanesType)(lower)


_define_operator([operator.add, operator.iadd], "fadd", "add")
_define_operator([operator.sub], "fsub", "sub")
_define_operator([operator.mul], "fmul", "mul")
_define_operator([operator.truediv], "fdiv", "sdiv")
_define_operator([operator.and_], "and_", "and_")
for _function, _sign in [
    (operator.eq, "=="),
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
]:
    _define_operator([_function], "fcmp_ordered", "icmp_signed", _sign)


@_operation(lambda number: _LanesType(types.unliteral(number)))
def full(emitter: _Emitter) -> Any:
    """`full(number)`: that number in every lane."""
    return emitter.operand(0, emitter.result)


@_operation(lambda: _LanesType(types.int32))
def positions(emitter: _Emitter) -> Any:
    """`positions()`: 0 to 15."""
    return emitter.context.get_value_type(emitter.result)(list(range(WIDTH)))


@_operation(lambda array, start: _LanesType(array.dtype))
def load(emitter: _Emitter) -> Any:
    """`load(array, start)`: sixteen items of a contiguous array."""
    return emitter.builder.load(emitter.address(WIDTH, emitter.result), align=1)


@_operation(lambda array, start, lanes: types.none)
def store(emitter: _Emitter) -> Any:
    """`store(array, start, lanes)`: the reverse of `load`."""
    kind = _LanesType(emitter.types[0].dtype)
    emitter.builder.store(emitter.operand(2, kind), emitter.address(WIDTH, kind), align=1)
    return emitter.context.get_dummy_value()


@_operation(lambda array, start: types.uint32)
def load_word(emitter: _Emitter) -> Any:
    """`load_word(bytes, start)`: four bytes as one number, from any address."""
    return emitter.builder.load(emitter.address(4, types.uint32), align=1)


@_operation(lambda lanes, dtype: _LanesType(dtype.instance_type))
def convert(emitter: _Emitter) -> Any:
    """`convert(lanes, dtype)`: integers to floats, floats to integers, float32 to float64."""
    builder, from_float = emitter.builder, _is_float(emitter.types[0])
    widen = builder.fpext if from_float else builder.sitofp
    instruction = widen if _is_float(emitter.result) else builder.fptosi
    return instruction(emitter.values[0], emitter.context.get_value_type(emitter.result))


@_operation(lambda condition, a, b: _common(a, b) or types.unliteral(a))
def where(emitter: _Emitter) -> Any:
    """`where(condition, a, b)`: a or b in each lane. Plain numbers work too."""
    choices = emitter.operand(1, emitter.result), emitter.operand(2, emitter.result)
    return emitter.builder.select(emitter.values[0], *choices)


@_operation(lambda lanes, position: lanes.element)
def lane(emitter: _Emitter) -> Any:
    """`lane(lanes, position)`: one of the numbers."""
    return emitter.builder.extract_element(*emitter.values)


@_operation(lambda lanes: lanes.element)
def largest(emitter: _Emitter) -> Any:
    """`largest(lanes)`, none of which is NaN."""
    if _is_float(emitter.result):
        return emitter.call("vector.reduce.fmax", *emitter.values, fastmath=("nnan", "nsz"))
    return emitter.call("vector.reduce.smax", *emitter.values)


@_operation(lambda lanes: lanes.element)
def smallest(emitter: _Emitter) -> Any:
    """`smallest(lanes)` of integers."""
    return emitter.call("vector.reduce.smin", *emitter.values)


@_operation(lambda condition: types.intp)
def first_true(emitter: _Emitter) -> Any:
    """`first_true(condition)`: the first lane where it holds, or 16."""
    bits = emitter.builder.bitcast(emitter.values[0], ir.IntType(WIDTH))
    position = emitter.builder.cttz(bits, ir.IntType(1)(0))
    return emitter.builder.zext(position, emitter.context.get_value_type(types.intp))


@_operation(lambda condition: types.intp)
def count_true(emitter: _Emitter) -> Any:
    """`count_true(condition)`: the number of lanes where it holds."""
    bits = emitter.builder.bitcast(emitter.values[0], ir.IntType(WIDTH))
    return emitter.builder.zext(
        emitter.builder.ctpop(bits), emitter.context.get_value_type(types.intp)
    )


@_operation(lambda lanes, condition: lanes)
def compress(emitter: _Emitter) -> Any:
    """`compress(lanes, condition)`: the lanes where it holds, moved to the front; then zeros."""
    lanes, condition = emitter.values
    return emitter.call("experimental.vector.compress", lanes, condition, lanes.type(None))


@_operation(lambda x: types.UniTuple(x, 2))
def split_exponent(emitter: _Emitter) -> Any:
    """`split_exponent(x)`: m in [1, 2) and e such that x = m · 2^e, for positive float64 x."""
    builder, (x,) = emitter.builder, emitter.values
    word = ir.IntType(64)
    kind = ir.VectorType(word, WIDTH) if isinstance(x.type, ir.VectorType) else word
    bits = builder.bitcast(x, kind)
    exponent = builder.sub(builder.lshr(bits, kind(52)), kind(1023))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, kind(52))), x.type)
    parts = [mantissa, builder.sitofp(exponent, x.type)]
    return emitter.context.make_tuple(builder, emitter.result, parts)


@_operation(lambda array, index: types.none)
def prefetch(emitter: _Emitter) -> Any:
    """`prefetch(array, index)`: start bringing an item into the cache."""
    address, flag = emitter.address(1, types.uint8), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(emitter.builder.module, signature, "llvm.prefetch.p0")
    # For reading, into every level of the cache, as data.
    emitter.builder.call(function, [address, flag(0), flag(3), flag(1)])
    return emitter.context.get_dummy_value()
