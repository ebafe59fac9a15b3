"""Each runtime as a function from a model and a table to the export's answers."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

import melonwood as mw

POSTGRES_TYPES = {"f": "FLOAT8", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}
DIALECTS = ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.once)]


@pytest.fixture(scope="session")
def postgres():
    """A server of our own, which listens only on a socket in its temporary folder."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not programs:
        pytest.skip("Debian's PostgreSQL is not installed.")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *options):
            command = [programs[-1].with_name(program), "-D", f"{folder}/data", *options]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--auth=trust", "--username=test", "-EUTF8", "--locale=C.UTF-8")
        settings = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off -c jit=off"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", settings)
        try:
            where = {"host": folder, "port": 5432, "user": "test", "dbname": "postgres"}
            with psycopg.connect(**where, autocommit=True) as database:
                yield database
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def duck():
    with duckdb.connect(config={"threads": 1}) as database:
        yield database


def in_utc(X):
    zoned = X.select_dtypes("datetimetz")
    return X.assign(**{name: cells.dt.tz_convert(None) for name, cells in zoned.items()})


def in_sqlite(query, X):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        in_utc(X).to_sql("t", database, index=False)
        return database.execute(query).fetchall()


def in_duckdb(database, query, X):
    database.register("t", in_utc(X))
    return database.execute(query).fetchall()


def in_postgres(database, query, X):
    X = in_utc(X)
    columns = [f'"{name}" {POSTGRES_TYPES.get(X[name].dtype.kind, "TEXT")}' for name in X]
    database.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({', '.join(columns)})")
    with database.cursor().copy("COPY t FROM STDIN") as copy:
        for row in X.astype(object).where(X.notna(), None).to_numpy().tolist():
            copy.write_row(row)
    return database.execute(query).fetchall()


@pytest.fixture(params=DIALECTS)
def database(request):
    """A dialect, and a function that runs a query on a table `t`."""
    return database_named(request, request.param)


def database_named(request, name):
    if name == "sqlite":
        return name, in_sqlite
    run, fixture = (in_duckdb, "duck") if name == "duckdb" else (in_postgres, "postgres")
    connection = request.getfixturevalue(fixture)
    return name, lambda query, X: run(connection, query, X)


def in_onnx(model, X, path):
    mw.to_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    session, feed = onnxruntime.InferenceSession(path), {}
    for given in session.get_inputs():
        cells = in_utc(X)[given.name]
        if given.type == "tensor(string)":
            feed[given.name] = cells.astype(object).fillna("").to_numpy(object)
        elif cells.dtype.kind == "M":
            feed[given.name] = (cells - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            feed[given.name] = cells.to_numpy(float, na_value=np.nan)
    predictions, *probabilities = session.run(None, feed)
    return predictions.tolist(), probabilities[0] if probabilities else None


@pytest.fixture(params=["onnx", *DIALECTS])
def assert_agrees(request, tmp_path):
    """Asserts that the export gives a model's predictions and probabilities for a table."""

    def answers(model, X):
        if request.param == "onnx":
            return in_onnx(model, X, tmp_path / "model.onnx")
        dialect, run = database_named(request, request.param)
        rows = run(mw.to_sql(model, "t", dialect), X)
        return [row[0] for row in rows], np.array([row[1:] for row in rows], float)

    def check(model, X):
        predictions, probabilities = answers(model, X)
        if hasattr(model, "predict_proba"):
            assert np.abs(probabilities - model.predict_proba(X)).max() < 1e-12
            assert predictions == model.predict(X).tolist()
        else:
            assert predictions == pytest.approx(model.predict(X).tolist(), rel=1e-11, abs=1e-11)

    return check
