import subprocess
import sys

import pytest

# Far longer than anything here takes, and far shorter than the fits that must be cut short.
PATIENCE = 120


@pytest.fixture
def start(tmp_path):
    """Starts a Python program in the test's folder. Whatever is left running is killed."""
    started = []

    def start(program, *args, before=(), **options):
        command = [*before, sys.executable, "-c", program, *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def python(start):
    """Runs a Python program, which must succeed, and gives what it printed."""

    def python(program, *args, **options):
        process = start(program, *args, **options)
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, err
        return out.strip()

    return python
