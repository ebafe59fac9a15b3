"""A save that is cut short, and output that nobody reads."""

import os
import signal
from importlib.resources import files

import pytest

import melonwood as mw
from melonwood.data.atomic import atomic_write

SAVE = """
import pathlib, resource, signal, sys, melonwood as mw
model, fault = mw.load("new.melon"), sys.argv[1]
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # A test runner may have it ignored.

def signal_part_way(frame, event, called):
    if event == "c_return" and called.__name__ == "write":
        if any(file.stat().st_size > 50_000 for file in pathlib.Path("models").iterdir()):
            sys.setprofile(None)
            signal.raise_signal(getattr(signal, fault))

if fault == "no room":  # As on a full disk, the system takes part of a write and refuses the rest.
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
else:
    sys.setprofile(signal_part_way)
mw.save(model, "models/m.melon")
"""
COMMAND = "from melonwood.cli import main; main()"


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        ("SIGINT", -signal.SIGINT, "KeyboardInterrupt"),
        ("no room", 1, "File too large: 'models/m.melon'"),
        ("SIGTERM", -signal.SIGTERM, ""),
        ("SIGHUP", -signal.SIGHUP, ""),
        ("SIGKILL", -signal.SIGKILL, ""),
    ],
)
def test_a_save_that_is_cut_short_leaves_the_old_file(start, credit, tmp_path, fault, code, said):
    (models := tmp_path / "models").mkdir()
    mw.save(mw.RandomForestClassifier(1).fit(*credit), models / "m.melon")
    mw.save(mw.RandomForestClassifier(20).fit(*credit), tmp_path / "new.melon")
    old = (models / "m.melon").read_bytes()
    process = start(SAVE, fault)
    assert said in process.communicate()[1]
    assert process.returncode == code
    assert (models / "m.melon").read_bytes() == old
    # Only a killed process cannot clear its draft away.
    assert len(list(models.iterdir())) == 1 + (fault == "SIGKILL")


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_program_keeps_its_own_way_with_a_signal(tmp_path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with atomic_write(tmp_path / "file"):
            assert (signal.getsignal(signal.SIGTERM) == handler) == (handler != signal.SIG_DFL)
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize(
    "args", [["--help"], ["inspect", files("melonwood.datasets") / "credit.csv"]]
)
def test_a_pipe_that_is_closed_from_the_start_ends_quietly(start, args):
    read, write = os.pipe()
    os.close(read)
    process = start(COMMAND, *args, stdout=write)
    os.close(write)
    said = process.communicate()[1]
    assert process.returncode == 1
    assert not any(word in said for word in ("Error", "Exception", "pipe")), said
