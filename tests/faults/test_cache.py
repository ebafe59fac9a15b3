"""The compile cache, on a tiny package that has melonwood's decorators and quick kernels."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import melonwood

KERNELS = {
    "inner": "@inline\ndef factor():\n    return 2\n",
    "middle": "from melonwood._kernels.inner import factor\n"
    "@inline\ndef scaled(x):\n    return factor() * x\n",
    "outer": "from melonwood._kernels.middle import scaled\n"
    "@kernel\ndef work(x):\n    return scaled(x)\n",
}
CALL = """
import sys
from melonwood._kernels.outer import work
print(*(work(eval(x)) for x in sys.argv[1:]), "cached" if work.stats.cache_hits else "compiled")
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """The package's kernel folder. Programs run beside the package, so they import it."""
    (folder := tmp_path / "melonwood" / "_kernels").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for name in "__init__.py", "jit.py", "cache.py":
        shutil.copy(Path(melonwood.__file__).parent / "_kernels" / name, folder)
    for name, source in KERNELS.items():
        header = "from melonwood._kernels.jit import inline, kernel\n"
        (folder / f"{name}.py").write_text(header + source)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return folder


def test_an_edit_to_a_callee_in_another_file_is_not_hidden(python, kernels):
    assert [python(CALL, 5), python(CALL, 5)] == ["10 compiled", "10 cached"]
    inner = kernels / "inner.py"
    inner.write_text(inner.read_text().replace("return 2", "return 3"))
    assert python(CALL, 5) == "15 compiled"


def test_no_writable_folder_is_no_error(python, kernels, tmp_path):
    # Not even root can make a folder where a file stands.
    (blocked := kernels / "__pycache__").touch()
    homeless = os.environ | {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert python(CALL, 5, env=homeless) == "10 compiled"
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_full_disk_is_no_error(python, kernels):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))"
    assert [python(limit + CALL, 5), python(CALL, 5)] == ["10 compiled"] * 2


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a hole": lambda whole: whole[:-2000] + bytes(1000) + whole[-1000:],
}


@pytest.mark.parametrize(
    ("ending", "damage"), [("nbi", "empty"), ("nbi", "cut short"), *(("nbc", d) for d in DAMAGE)]
)
def test_a_damaged_file_is_compiled_again_and_mended(python, kernels, ending, damage):
    python(CALL, 5)
    (file,) = kernels.rglob(f"*.{ending}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [python(CALL, 5), python(CALL, 5)] == ["10 compiled", "10 cached"]


def read_only(folder):
    """A command prefix. A mount binds root too, which permissions do not, and ends with it."""
    mount = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    mounted = ["unshare", "-rm", "sh", "-c", mount, str(folder)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("This system does not let a process have mounts of its own.")
    return mounted


@pytest.mark.parametrize("named", [False, True], ids=["in the package", "in NUMBA_CACHE_DIR"])
def test_a_filled_read_only_cache_is_used(python, kernels, tmp_path, tmp_path_factory, named):
    env = os.environ | ({"NUMBA_CACHE_DIR": str(tmp_path / "named")} if named else {})
    python(CALL, 5, env=env)
    mounted = read_only(tmp_path)
    # The working folder is entered again, as the old one lies under the mount.
    mounted += ["sh", "-c", 'cd "$0" && exec "$@"', str(tmp_path)]
    nowhere = env | {"XDG_CACHE_HOME": str(tmp_path / "home")}
    assert python(CALL, 5, env=nowhere, before=mounted) == "10 cached"
    # What it lacks goes to a folder that can be written.
    env["XDG_CACHE_HOME"] = str(home := tmp_path_factory.mktemp("home"))
    assert python(CALL, 5, 0.25, env=env, before=mounted) == "10 0.5 cached"
    assert len(list(home.rglob("*.nbc"))) == 1


# Holds each process up just before it puts a cache file in place, to force the worst order.
IN_TURN = """
import pathlib, sys, time
def take_turns(event, args):
    if event == "os.rename" and (turn := {turns}.get(pathlib.Path(args[1]).suffix)):
        pathlib.Path(turn[0]).touch()
        while not pathlib.Path(turn[1]).exists():
            time.sleep(0.01)
sys.addaudithook(take_turns)
"""


def test_two_first_runs_at_once_do_not_mix_their_code(start, python, kernels, tmp_path):
    first = {".nbi": ("1 ready", "2 ready"), ".nbc": ("1 listed", "2 ended")}
    second = {".nbi": ("2 ready", "1 listed")}
    whole = start(IN_TURN.format(turns=first) + CALL, 5)
    assert python(IN_TURN.format(turns=second) + CALL, 0.25) == "0.5 compiled"
    (tmp_path / "2 ended").touch()
    assert whole.communicate()[0] == "10 compiled\n"
    # The index is now the second's, and the file that it names is the first's.
    assert python(CALL, 0.25).startswith("0.5 ")
    assert python(CALL, 0.25, 5) == "0.5 10 cached"


READ_ONLY = """
import importlib.resources, pathlib, pytest, melonwood as mw
with pytest.raises(OSError, match="Read-only"):
    (pathlib.Path(mw.__file__).parent / "probe").touch()
table = mw.read_table(importlib.resources.files("melonwood.datasets") / "credit.csv")
print(len(mw.SMOTE().fit_resample(table[["Age", "Price"]], table["Status"])[1]))
"""


def test_a_read_only_install_works(python, tmp_path, monkeypatch):
    mounted = read_only(Path(melonwood.__file__).parent)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert python(READ_ONLY, before=mounted) == "6400"
