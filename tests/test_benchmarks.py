"""The benchmarks' entry point, tables and output. Nothing is timed."""

from pathlib import Path

import pandas as pd
import pytest

from benchmarks.__main__ import HEADLINE, jobs, main
from benchmarks.common import options
from benchmarks.common.report import Percent, Ratio, show

ROOT = Path(__file__).parents[1]


def test_every_job_imports_and_is_listed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    listed = capsys.readouterr().out.partition("\njobs:\n")[2].splitlines()
    scripts = {path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")}
    assert {line.split()[0] for line in listed} == scripts >= set(HEADLINE)
    assert all(callable(job.run) for job in jobs().values())


def test_an_unknown_job_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["forrests"])
    assert "no job is named forrests" in capsys.readouterr().err


def test_a_peer_that_does_not_run_is_named(capsys, monkeypatch):
    monkeypatch.setitem(options.PEERS, "YDF", "a_module_that_is_not_installed")
    chosen = options.Options(wanted_peers=["scikit-learn", "YDF"])
    assert chosen.peers(["scikit-learn", "YDF", "oneDAL"]) == ["scikit-learn"]
    printed = capsys.readouterr().out
    assert "YDF is not installed" in printed
    assert "oneDAL is left out" in printed


def test_a_large_table_of_a_folder_runs_only_by_name(tmp_path, capsys):
    for name, rows in ("short", 2), ("long", 20):
        pd.DataFrame({"x": range(rows), "y": "a"}).to_parquet(tmp_path / f"{name}.parquet")
    assert list(dict(options.Options(tmp_path).tables(most_cells=10))) == ["short"]
    assert "`-k long` runs it" in capsys.readouterr().out
    [(name, case)] = options.Options(tmp_path, ["long"]).tables(most_cells=10)
    assert (name, case.X.shape, case.y.name) == ("long", (20, 1), "y")


def test_a_mean_is_given_only_for_a_full_column_of_ratios(capsys):
    first = {"Table": "a", "s": 0.01234, "Fit": Ratio(2), "Batch": Ratio(3), "Rate": Percent(0.05)}
    show([first, {"Table": "b", "s": 1234.0, "Fit": Ratio(32)}], mean=True)
    assert capsys.readouterr().out.strip().splitlines() == [
        "| Table | s | Fit | Batch | Rate |",
        "| --- | --: | --: | --: | --: |",
        "| a | 0.0123 | 2.0× | 3.0× | 5.0% |",
        "| b | 1,234 | 32× |  |  |",
        "| **Geometric mean** |  | **8.0×** |  |  |",
    ]
