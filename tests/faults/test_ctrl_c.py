"""Ctrl-C during fits that would take many minutes."""

import signal

import pytest

SETUP = """
import signal, sys, threading, time, traceback
import numpy as np, pandas as pd, melonwood as mw
import polars  # It replaces the handler with one that wakes fewer waits.

# Each split peels one stripe off the end, so the time grows as the square of the rows.
rows = np.arange(3_000_000)
X, y = pd.DataFrame({"x": rows / 3}), rows // 64 % 2

def announce_a_long_kernel():
    def places():
        frames = sys._current_frames().items()
        return {(t, f.f_code, f.f_lasti) for t, f in frames if growing(f)}

    def growing(frame):
        # A pool runs its task in `run`. A task that is neither moving nor waiting is in a kernel.
        code = [f.f_code for f, _ in traceback.walk_stack(frame)]
        in_task = any(c.co_name == "run" and c.co_filename.endswith("thread.py") for c in code)
        return in_task and not code[0].co_filename.endswith("threading.py")

    before, deadline = set(), time.monotonic() + 90
    while not (found := before & (before := places())) and time.monotonic() < deadline:
        time.sleep(0.5)
    print("growing" if found else "no long kernel was seen", flush=True)

def watch():
    threading.Thread(target=announce_a_long_kernel, daemon=True).start()
"""
FIT = """
model = eval(sys.argv[1])
model.fit(X[:500], y[:500])
watch()
model.fit(X, y)
"""
COMPARE = """
from melonwood.cli import main
from melonwood.warmup.running import compile_ahead
compile_ahead(["forest", "cart"], "classification")  # Or waiting for that would pass for a kernel.
mw.DecisionTreeClassifier().fit(X[:500], y[:500])
mw.RandomForestClassifier().fit(X[:500], y[:500])
X.assign(y=y).to_parquet("stripes.parquet")
watch()
main(sys.argv[1:])
"""


def interrupt(process):
    assert process.stdout.readline() == "growing\n"
    process.send_signal(signal.SIGINT)
    return process.communicate(timeout=30)[1]


@pytest.mark.parametrize(
    "model",
    [
        "mw.RandomForestClassifier()",
        "mw.DecisionTreeClassifier()",
        "mw.C45Classifier()",
        "mw.BaggingClassifier(n_jobs=2)",
    ],
)
def test_a_fit_stops(start, model):
    assert interrupt(start(SETUP + FIT, model)).endswith("KeyboardInterrupt\n")


def test_compare_stops_with_all_its_folds(start):
    options = ["--target", "y", "--models", "forest,cart", "--cv", 5, "--jobs", 2]
    process = start(SETUP + COMPARE, "compare", "stripes.parquet", *options)
    assert "Traceback" not in interrupt(process)
    assert process.returncode == 130
