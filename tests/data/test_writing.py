import csv
import io

import pyarrow as pa
import pytest

from melonwood.data.writing import csv_pieces


def written(cell, delimiter=","):
    return b"".join(csv_pieces([pa.table({"n": [1], "kept": [cell]})], delimiter)).decode()


@pytest.mark.parametrize(
    "cell", ["x;=1+1", "x,=1+1", "x\t@A1", "x\n=1+1", 'x;"=1+1', "x; -1+A1", "x;-1;+A1;=1"]
)
def test_no_separator_uncovers_a_formula(cell):
    for ours in ",\t":
        for theirs in ",;\t":
            lines = io.StringIO(written(cell, ours), newline="")
            cells = [c.strip() for row in csv.reader(lines, delimiter=theirs) for c in row]
            assert not [c for c in cells if c.startswith(tuple("=@+-")) and c != "-1"]


@pytest.mark.parametrize("cell", ["a;b", "1;-2.5", "a, =b", "a=b"])
def test_harmless_cells_are_written_as_they_are(cell):
    assert list(csv.reader(io.StringIO(written(cell))))[1] == ["1", cell]
