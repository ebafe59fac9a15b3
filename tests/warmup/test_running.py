"""Sharing out the jobs. The jobs here are the linear model's, which have next to no kernels."""

import sys
from contextlib import contextmanager

import pytest

from melonwood import _progress
from melonwood._kernels import readiness
from melonwood._kernels.cache import Files
from melonwood.cli import main
from melonwood.warmup import running
from melonwood.warmup.jobs import Job, jobs_for

QUICK = [Job("linear"), Job("linear", "numbers")]


@pytest.fixture(autouse=True)
def workers(tmp_path, monkeypatch):
    """The workers that get started. Marks go to an empty folder, in this process only."""
    started, start = [], running.Worker
    monkeypatch.setattr(readiness.marks(), "_folders", lambda: [tmp_path])
    monkeypatch.setattr(readiness.marks(), "folder", tmp_path)
    monkeypatch.setattr(running, "Worker", lambda *a: started.append(start(*a)) or started[-1])
    monkeypatch.setattr(running, "thread_count", lambda n_jobs: n_jobs or 2)
    monkeypatch.setattr(running, "jobs_for", lambda *_: QUICK)
    return started


def compile_command(*options):
    with pytest.raises(SystemExit) as ended:
        main(["compile", "--jobs", "1", *options])
    return ended.value.code


def test_only_the_named_models_are_compiled_and_the_longest_first():
    names = ["c45", "linear", "baseline", "smote+forest:n_estimators=900", "forest"]
    assert jobs_for(names, "classification") == [Job("forest"), Job("c45")]
    assert jobs_for(["cart:max_depth=3:criterion=poisson"], "regression") == [
        Job("cart:criterion=poisson", "numbers")
    ]


def test_the_bar_fills_once_and_no_worker_is_left(workers):
    bars = []

    @contextmanager
    def display(label, total):
        bars.append([total])
        yield bars[-1].append

    with _progress.shown_by(display):
        for _ in range(2):
            running.compile_ahead([], "classification")
    ((total, *steps),) = bars
    assert total == sum(steps) > 0
    assert [worker._process.poll() is None for worker in workers] == [False]


def test_ctrl_c_ends_the_workers(workers, monkeypatch):
    def interrupted(job):
        raise KeyboardInterrupt

    monkeypatch.setattr(Job, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        running.compile_ahead([], "classification")
    assert [worker._process.poll() is None for worker in workers] == [False]
    assert not any(map(readiness.is_compiled, QUICK))


@pytest.mark.parametrize("hindrance", ["one core", "frozen", "no Python", "read-only"])
def test_the_jobs_run_here_where_a_worker_is_no_use(workers, monkeypatch, hindrance):
    ran = []
    monkeypatch.setattr(Job, "run", lambda job: ran.append(job))
    if hindrance == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    elif hindrance == "no Python":
        monkeypatch.setattr(sys, "executable", "/nowhere/python")
    elif hindrance == "read-only":
        monkeypatch.setattr(Files, "can_save", False)
    running.compile_ahead([], "classification", 1 if hindrance == "one core" else 2)
    assert (ran, workers) == (QUICK, [])


def test_the_command_reports_its_progress_and_a_failure(monkeypatch, capsys):
    monkeypatch.setattr(running, "every_job", lambda: [QUICK[0], Job("linear:no_such=1")])
    assert compile_command() == 2
    *progress, error = capsys.readouterr().err.splitlines()
    assert progress == ["Compiling: 0%", "Compiling: 50%"]
    assert "no_such" in error


def test_the_command_refuses_to_compile_what_it_cannot_keep(monkeypatch, capsys, workers):
    monkeypatch.setattr(Files, "can_save", False)
    assert (compile_command(), workers) == (2, [])
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
