"""The compile cache, on a tiny package that has melonwood's decorators and quick kernels."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_name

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
    for name in "__init__", "jit", "cache", "compiler", "interrupts", "processors":
        shutil.copy(Path(melonwood.__file__).parent / "_kernels" / f"{name}.py", folder)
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


def test_no_writable_folder_is_no_error(start, kernels, tmp_path):
    # Not even root can make a folder where a file stands.
    (blocked := kernels / "__pycache__").touch()
    homeless = os.environ | {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    out, notice = start(CALL, 5, env=homeless).communicate()
    assert out == "10 compiled\n"
    assert "as every run will" in notice
    assert "once" not in notice
    assert not list(tmp_path.rglob("*.nbc"))


def test_the_wait_is_explained_only_when_there_is_one(start, kernels):
    first, second = (start(CALL, 5, 0.25).communicate()[1] for _ in range(2))
    assert (first.count("compiled once"), second) == (1, "")


def test_a_full_disk_is_no_error(python, kernels):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))"
    assert [python(limit + CALL, 5), python(CALL, 5)] == ["10 compiled"] * 2


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a hole": lambda whole: whole[:-2000] + bytes(1000) + whole[-1000:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_mended(python, kernels, damage):
    python(CALL, 5)
    (file,) = kernels.rglob("*.nbc")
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


# Holds a process up just before it puts its file in place, until the other has got as far.
TOGETHER = """
import pathlib, sys, time
def meet(event, args):
    if event == "os.rename":
        pathlib.Path(f"ready {sys.argv[1]}").touch()
        while len(list(pathlib.Path().glob("ready *"))) < 2:
            time.sleep(0.01)
sys.addaudithook(meet)
"""


def test_two_first_runs_at_once_both_keep_their_code(start, python, kernels):
    runs = [start(TOGETHER + CALL, number) for number in (5, 0.25)]
    assert [run.communicate()[0] for run in runs] == ["10 compiled\n", "0.5 compiled\n"]
    assert python(CALL + "print(len(work.stats.cache_misses))", 0.25, 5) == "0.5 10 cached\n0"


def test_portable_code_serves_unless_a_processor_is_named(python, kernels):
    unnamed = {name: value for name, value in os.environ.items() if "NUMBA_CPU" not in name}
    assert python(CALL, 5, env=unnamed | {"NUMBA_CPU_NAME": "generic"}) == "10 compiled"
    assert python(CALL, 5, env=unnamed) == "10 cached"
    assert python(CALL, 5, env=unnamed | {"NUMBA_CPU_NAME": get_host_cpu_name()}) == "10 compiled"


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
