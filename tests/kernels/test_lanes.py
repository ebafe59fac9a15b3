"""The operations on lanes, against NumPy."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from melonwood._kernels.lanes import WIDTH, added, load, store_where, take


@numba.njit
def close_up(values, flags, out):
    return store_where(out, 0, load(values, 0), load(flags, 0) > 0)


@numba.njit
def sum_at(values, indices):
    return added(take(values, load(indices, 0)))


def test_store_where_keeps_the_chosen_lanes_in_order():
    values, out = np.arange(100, 100 + WIDTH, dtype=np.int32), np.empty(WIDTH, np.int32)
    for flags in (np.arange(1 << WIDTH)[:, None] >> np.arange(WIDTH) & 1).astype(np.int32):
        assert out[: close_up(values, flags, out)].tolist() == values[flags > 0].tolist()


def test_take_and_added():
    rng = np.random.default_rng(0)
    values, indices = rng.random(50), rng.integers(50, size=WIDTH, dtype=np.int32)
    assert sum_at(values, indices) == pytest.approx(values[indices].sum(), rel=1e-14)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM for x86")
def test_store_where_compiles_to_one_instruction_with_avx_512():
    """Compiled and not run, so that a machine without AVX-512 checks this route too."""
    script = (
        f"import runpy; f = runpy.run_path({__file__!r})['close_up'];"
        "f.compile('int32[::1], int32[::1], int32[::1]'); print(f.inspect_asm(f.signatures[0]))"
    )
    target = {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx512f"}
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | target, capture_output=True, text=True
    )
    assert "vpcompressd" in run.stdout, run.stderr
