"""Lanes as a Numba type, their operators, and the means to write more operations in LLVM."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from melonwood._kernels.jit import CHECKING_BOUNDS

WIDTH = 16

INT = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


_CONDITION = LanesType(types.boolean)


class Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values, self.result = signature.args, arguments, signature.return_type

    def operand(self, position: int, like: Any) -> Any:
        """An argument as the type `like`; a number is repeated in every lane."""
        given, value = self.types[position], self.values[position]
        if given == _CONDITION != like:  # As a number, it is 1 where it holds.
            return self.builder.zext(value, self.context.get_value_type(like))
        if isinstance(given, LanesType):
            return value
        number = self.context.cast(self.builder, value, given, element_of(like))
        return self.spread(number) if isinstance(like, LanesType) else number

    def spread(self, number: Any) -> Any:
        empty = ir.Constant(ir.VectorType(number.type, WIDTH), ir.Undefined)
        first = self.builder.insert_element(empty, number, INT(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(INT, WIDTH)(None))

    def item(self, index: Any, span: int = 1) -> Any:
        """A pointer to `span` items of the array in argument 0."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        start = self.builder.zext(index, array.nitems.type)
        if CHECKING_BOUNDS:
            for end in start, self.builder.add(start, start.type(span - 1)):
                cgutils.do_boundscheck(self.context, self.builder, end, array.nitems)
        return self.builder.gep(array.data, [start])

    def address(self, span: int, target: Any) -> Any:
        """Like `item`, from the index in argument 1, as a pointer to the type `target`."""
        pointer = self.context.get_value_type(target).as_pointer()
        return self.builder.bitcast(self.item(self.operand(1, types.intp), span), pointer)

    def put(self, vector: Any, place: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(place, vector.type.as_pointer()), align=1)

    def bits(self, position: int) -> Any:
        """A condition among the arguments, as a number with a bit for each lane."""
        return self.builder.bitcast(self.values[position], ir.IntType(WIDTH))

    def count(self, bits: Any) -> Any:
        return self.builder.zext(self.builder.ctpop(bits), self.context.get_value_type(types.intp))

    def pick(self, indices: Any, look_up: Callable[[Any], Any]) -> Any:
        """A vector of what `look_up` finds for each index."""
        places = [INT(place) for place in range(indices.type.count)]
        found = [look_up(self.builder.extract_element(indices, place)) for place in places]
        vector = ir.Constant(ir.VectorType(found[0].type, len(found)), ir.Undefined)
        for place, value in zip(places, found, strict=True):
            vector = self.builder.insert_element(vector, value, place)
        return vector

    def call(self, name: str, returned: Any, *arguments: Any, **options: Any) -> Any:
        """Call the LLVM intrinsic `name` for the type of the first argument."""
        suffix = f"v{arguments[0].type.count}{arguments[0].type.element.intrinsic_name}"
        signature = ir.FunctionType(returned, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, arguments, **options)


def constant(numbers: Sequence[int], element: Any = INT) -> Any:
    return ir.VectorType(element, len(numbers))(list(numbers))


def element_of(kind: Any) -> Any:
    return getattr(kind, "element", kind)


def is_float(kind: Any) -> bool:
    return isinstance(element_of(kind), types.Float)


def common_type(*kinds: Any) -> Any:
    """The type of the lanes among `kinds`. Only conditions mix with other types."""
    found = {kind for kind in kinds if isinstance(kind, LanesType)}
    found = found - {_CONDITION} or found
    return found.pop() if len(found) == 1 else None


def operation(result_type: Callable[..., Any]) -> Callable[[Callable[[Emitter], Any]], Any]:
    """Make a function for kernels from one that emits its instructions."""

    def define(emit: Callable[[Emitter], Any]) -> Any:
        type_callable(emit)(lambda _: result_type)
        lower_builtin(emit, types.VarArg(types.Any))(lambda *call: emit(Emitter(*call)))
        return emit

    return define


def _define_operator(
    functions: list[Any], on_floats: str, on_integers: str, sign: str = ""
) -> None:
    def result_type(a: Any, b: Any) -> Any:
        return _CONDITION if sign and common_type(a, b) else common_type(a, b)

    def lower(*call: Any) -> Any:
        emitter = Emitter(*call)
        kind = common_type(*emitter.types)
        instruction = getattr(emitter.builder, on_floats if is_float(kind) else on_integers)
        operands = emitter.operand(0, kind), emitter.operand(1, kind)
        return instruction(sign, *operands) if sign else instruction(*operands)

    for function in functions:
        type_callable(function)(lambda _: result_type)
        for other in LanesType, types.Number:
            lower_builtin(function, LanesType, other)(lower)
        lower_builtin(function, types.Number, LanesType)(lower)


_define_operator([operator.add, operator.iadd], "fadd", "add")
_define_operator([operator.sub], "fsub", "sub")
_define_operator([operator.mul], "fmul", "mul")
_define_operator([operator.truediv], "fdiv", "sdiv")
_define_operator([operator.and_], "and_", "and_")
_define_operator([operator.rshift], "ashr", "ashr")
for _function, _sign in [
    (operator.eq, "=="),
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
]:
    _define_operator([_function], "fcmp_ordered", "icmp_signed", _sign)
