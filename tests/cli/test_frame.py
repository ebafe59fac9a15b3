import subprocess
import sys

import melonwood as mw


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "melonwood", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "numba", "matplotlib"}


def test_version(run):
    assert run("--version").out == f"melonwood {mw.__version__}\n"


def test_an_unknown_option_is_one_message(run):
    ended = run("--nonsense")
    assert (ended.code, ended.out, ended.err.count("\n")) == (2, "", 1)


def test_help_shows_no_value_beside_a_flag(run):
    shown = run("--help").out + run("predict", "--help").out
    assert "--strict" in shown
    assert "bool>" not in shown


def test_help_fills_its_paragraphs_to_the_terminal(run, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    assert "If none is advised, nothing is saved." in run("compare", "--help").out
