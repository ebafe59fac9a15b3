"""Calling one kernel from another by its address.

Numba compiles a function again into each of its callers. Called by address, it is compiled once,
and the caller need not know which function it is. This uses Numba's own calling convention, which
is not public.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils

from melonwood._kernels.emitter import Emitter, operation

_addresses: dict[Any, int] = {}


def address_of(function: Any, *arguments: Any, by_reference: bool = False) -> int:
    """The address of a kernel that returns nothing, for arguments of exactly these types.

    With `by_reference`, it takes `reference_to` the first.
    """
    key = function, _outline(arguments), by_reference
    if key not in _addresses:
        first, *others = map(numba.typeof, arguments)
        signature = (types.CPointer(first) if by_reference else first, *others)
        function.compile(signature)
        code = function.overloads[signature]
        _addresses[key] = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
    return _addresses[key]


def _outline(value: Any) -> Any:
    """All that decides a value's type. `numba.typeof` would take milliseconds."""
    if isinstance(value, tuple):
        return tuple(map(_outline, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


@operation(lambda address, arguments: types.none)
def call(emitter: Emitter) -> Any:
    """`call(address, arguments)`, the arguments being a tuple."""
    builder, convention = emitter.builder, emitter.context.call_conv
    (address, arguments), signature = emitter.values, emitter.types[1].types
    kind = convention.get_function_type(types.none, signature).as_pointer()
    function, values = builder.inttoptr(address, kind), cgutils.unpack_tuple(builder, arguments)
    status, _ = convention.call_function(builder, function, types.none, signature, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return emitter.context.get_dummy_value()


@operation(lambda value: types.CPointer(value))
def reference_to(emitter: Emitter) -> Any:
    """`reference_to(value)`: a pointer to a copy of `value`, which lasts until the caller ends."""
    place = cgutils.alloca_once(emitter.builder, emitter.context.get_data_type(emitter.types[0]))
    emitter.context.pack_value(emitter.builder, emitter.types[0], emitter.values[0], place)
    return place


@operation(lambda reference: reference.dtype)
def dereference(emitter: Emitter) -> Any:
    """`dereference(reference)`: the reverse of `reference_to`."""
    return emitter.context.unpack_value(emitter.builder, emitter.result, emitter.values[0])
