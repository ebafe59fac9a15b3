"""What holds for the tests and for the examples in docstrings alike."""

import os
import signal
import sys

import pytest

# There is a worker on each core already, and BLAS's idle threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A background job ignores Ctrl-C, and so would the programs that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "once: needs no run with other versions of the libraries")


def pytest_collection_modifyitems(items):
    """The bounds-checked run is by far the longest test, so it must not be the last to start."""
    items.sort(key=lambda item: item.path.name != "test_bounds.py")


@pytest.fixture(autouse=True)
def _figures_closed():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
