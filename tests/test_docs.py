"""The manual's examples run, each page's in order, in a folder that holds credit.csv."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import pytest

import melonwood as mw
from melonwood.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(p.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("credit.csv").write_bytes((files("melonwood.datasets") / "credit.csv").read_bytes())
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in re.findall(r"^\$ melonwood (.*)", code.replace("\\\n", ""), re.MULTILINE):
            with pytest.raises(SystemExit) as ended:
                main(shlex.split(line, comments=True))
            assert ended.value.code == 0, line


def test_every_public_name_is_on_the_api_page():
    listed = re.findall(
        r"^::: melonwood\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE
    )
    assert set(listed) == set(mw.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_on_the_commands_page(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        main([command, "--help"])
    offered = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    assert "--help" in offered
    assert offered <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/commands.md").read_text("utf-8")))
