"""Ctrl-C waits while the compiler is at work on one of our functions."""

import signal

import numba
import pytest
from numba.extending import overload

import melonwood._kernels  # noqa: F401


@pytest.mark.parametrize(
    ("module", "waits"), [("melonwood.some", True), ("theirs", False), (None, False)]
)
def test_ctrl_c_waits_for_our_compilations_alone(module, waits):
    went_on = []

    def part():
        raise NotImplementedError

    @overload(part)
    def compile_part():
        if not went_on:
            signal.raise_signal(signal.SIGINT)
        went_on.append(True)
        return lambda: 1

    def function():
        return part()

    function.__module__ = module
    compiled = numba.njit(function)
    with pytest.raises(KeyboardInterrupt):
        compiled()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert bool(went_on) == waits
    went_on.append(True)
    assert compiled() == 1
