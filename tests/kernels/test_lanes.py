"""The operations on lanes, against NumPy."""

import os
import platform
import re
import subprocess
import sys

import numba
import numpy as np
import pytest

from melonwood._kernels.lanes import (
    WIDTH,
    added,
    convert,
    load,
    store,
    store_where,
    tail,
    take,
    view,
)


@numba.njit
def close_up(values, flags, out):
    return store_where(out, 0, load(values, 0), load(flags, 0) > 0)


@numba.njit
def sum_at(values, indices):
    return added(take(values, load(indices, 0)))


@numba.njit
def bytes_as_floats(words, start, out):
    rest = tail(view(words, np.uint8), start)
    store(out, 0, convert(load(rest, 0), np.float32))
    return len(rest)


@numba.njit
def halve(values):
    store(values, 0, load(values, 0) >> 1)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_store_where_keeps_the_chosen_lanes_in_order(dtype):
    values, out = np.arange(100, 100 + WIDTH, dtype=dtype), np.empty(WIDTH, dtype)
    for flags in (np.arange(1 << WIDTH)[:, None] >> np.arange(WIDTH) & 1).astype(np.int32):
        assert out[: close_up(values, flags, out)].tolist() == values[flags > 0].tolist()


def test_take_and_added():
    rng = np.random.default_rng(0)
    values, indices = rng.random(50), rng.integers(50, size=WIDTH, dtype=np.int32)
    assert sum_at(values, indices) == pytest.approx(values[indices].sum(), rel=1e-14)


def test_view_tail_and_unsigned_bytes():
    words, out = np.arange(65_000, 65_020, dtype=np.uint16), np.empty(WIDTH, np.float32)
    assert bytes_as_floats(words, 7, out) == 33
    assert out.tolist() == words.view(np.uint8)[7 : 7 + WIDTH].tolist()


def test_a_shift_keeps_the_sign():
    values = np.arange(-8, 8, dtype=np.int32)
    halve(values)
    assert values.tolist() == [value // 2 for value in range(-8, 8)]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM for x86")
@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_store_where_stays_in_registers_with_avx_512(dtype):
    """Compiled and not run, so that a machine without AVX-512 checks this route too."""
    script = (
        f"import runpy; f = runpy.run_path({__file__!r})['close_up'];"
        f"f.compile('{dtype}[::1], int32[::1], {dtype}[::1]');"
        "print(f.inspect_asm(f.signatures[0]))"
    )
    target = {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx512f"}
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | target, capture_output=True, text=True
    )
    assert "compress" in run.stdout, run.stderr
    assert not re.search(r"%zmm\d+, \d*\(%rsp", run.stdout)  # LLVM misaligns such a store.
