from importlib.resources import files
from types import SimpleNamespace

import pytest

from melonwood.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a folder that holds credit.csv, and gives its code, out and err."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "credit.csv").write_bytes((files("melonwood.datasets") / "credit.csv").read_bytes())

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run
