"""The kernels index without checks, so their tests run once more with the checks compiled in.

That run also targets a processor without wide registers, where lanes take another route.
"""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
CHECKED = [
    "kernels/test_grid.py",
    "kernels/test_lanes.py",
    "kernels/test_rank.py",
    "tree",
    "ensemble",
]


def test_no_kernel_reads_or_writes_out_of_bounds():
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", *(TESTS / name for name in CHECKED)],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-3000:]
