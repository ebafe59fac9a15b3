import datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_support import rows

import melonwood as mw
from melonwood.cluster import read_folder
from melonwood.data.schema import Schema

READERS = [mw.read_table, lambda path: read_folder(path).compute(scheduler="sync")]
KEYS = {
    "code": ["01", "1"],
    "version": ["1.1", "1.10"],
    "place": ["a/b c", None],
    "day": [datetime.datetime(2026, 1, 2), None],
    "time": [datetime.datetime(2026, 1, 2, 3, 4, 5)] * 2,
    "rate": [0.5, 2.0],
    "id": [2**40, -1],
    "flag": [True, False],
}
WRITERS = {
    "arrow": lambda table, path: pq.write_to_dataset(table, path, list(KEYS)),
    "pandas": lambda table, path: table.to_pandas().to_parquet(path, partition_cols=list(KEYS)),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path, partition_by=list(KEYS)),
    "duckdb": lambda table, path: duckdb.from_arrow(table).to_parquet(
        path, partition_by=list(KEYS)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_keys_of_a_hive_folder_keep_their_kinds(writer, tmp_path):
    table = pa.table({"n": [0, 1], **KEYS, "day": pa.array(KEYS["day"]).cast(pa.date32())})
    WRITERS[writer](table, str(folder := tmp_path / "a=b"))
    for read in READERS:
        found = read(folder).sort_values("n")[list(KEYS)]
        assert rows(found.T) == list(KEYS.values())
        assert "".join(dtype.kind for dtype in found.dtypes) == "OOOMMfib"


def test_keys_that_pandas_wrote_as_text_stay_text(tmp_path):
    pd.DataFrame({"n": [0, 1], "zip": ["10", "20"]}).to_parquet(tmp_path, partition_cols=["zip"])
    assert rows(mw.read_table(tmp_path)) == [[0, "10"], [1, "20"]]


def test_spark_s_timestamps_reach_the_year_9999(tmp_path):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 2, 3)]
    if int(pa.__version__.split(".")[0]) < 23:  # It reads such an early time, but miswrites it.
        times.pop()
    path = tmp_path / "0.parquet"
    pq.write_table(
        pa.table({"t": times}), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    for read in READERS:
        assert read(path)["t"].tolist() == read(tmp_path)["t"].tolist() == times


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
@pytest.mark.parametrize("read", READERS)
def test_long_ids_beside_a_missing_one_stay_whole(read, kind, tmp_path):
    for number, ids in enumerate([[2**53 + 1], [7, None]]):
        pq.write_table(pa.table({"id": pa.array(ids, kind)}), tmp_path / f"{number}.parquet")
    assert rows(read(tmp_path)) == [[2**53 + 1], [7], [None]]


def test_a_folder_can_be_learnt_from_and_written_back(tmp_path):
    table = pa.table(
        {
            "price": [Decimal("1.10"), None, Decimal("7.25")],
            "at": [datetime.time(14, 5), None, datetime.time(1)],
            "tags": [[1], [], None],
            "raw": [b"\xff", b"", None],
            "id": [2**53 + 1, None, 3],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    folder = read_folder(tmp_path / "in.parquet")
    folder.to_parquet(tmp_path / "out", write_index=False, compute_kwargs={"scheduler": "sync"})
    assert pq.read_table(tmp_path / "out").to_pydict() == table.to_pydict()
    X = folder[["price", "id"]].compute(scheduler="sync")
    assert [column.kind for column in Schema.learn(X).columns] == ["number", "number"]
