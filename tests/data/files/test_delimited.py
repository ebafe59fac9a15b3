from importlib.resources import files

import pytest
from file_support import read, rows
from numpy.testing import assert_array_equal
from sklearn.datasets import load_linnerud

from melonwood.data.files import delimited


@pytest.mark.parametrize("chunk", [7, 1 << 22])
@pytest.mark.parametrize("mark", ["\t", "|"])
@pytest.mark.parametrize(
    "cells",
    [
        [["nail", '"'], ["bolt", "m4"]],
        [["nail", "m4"], ["bolt", '"']],
        [["nail", '"'], ["bolt", "m4"], ["nut", '"']],
        [['"nail', "a, b"], ['5" bolt', "c, d"], ["nut", "e, f"]],
        [['"', '"'], ["bolt", "m4"]],
    ],
)
def test_a_lone_quote_is_text_where_nothing_is_quoted(cells, mark, chunk, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    numbered = [[n, *row] for n, row in enumerate(cells)]
    lines = (mark.join(map(str, row)) + "\n" for row in [["n", "part", "size"], *numbered])
    assert rows(read("".join(lines))) == numbered


def test_a_tsv_may_still_quote_its_cells():
    assert rows(read('n\tnote\n1\t"two\nlines"\n2\t"a\tb"\n')) == [[1, "two\nlines"], [2, "a\tb"]]


@pytest.mark.parametrize(
    "text",
    [
        '18.0   8   ?\t"ford pinto"\n 9.5  12   130.0\tfiat\n',
        'mpg n power car\n18.0 8 NA "ford pinto" \n9.5 12 130 fiat \n',
        'Cars of 1970\n\n mpg  n  power  car\n 18.0  8    ?  "ford pinto"\n  9.5  12  130  fiat\n',
    ],
)
def test_runs_of_spaces(text):
    assert rows(read(text)) == [[18, 8, None, "ford pinto"], [9.5, 12, 130, "fiat"]]


def test_a_published_file_with_spaces():
    content = (files("sklearn.datasets.data") / "linnerud_exercise.csv").read_bytes()
    assert_array_equal(read(content), load_linnerud().data)


@pytest.mark.parametrize(
    "text", ["full name\nAnn Lee\nBob Ray\n", "when\n2026-01-02 10:00\n2026-01-03 11:00\n"]
)
def test_spaces_within_one_column_part_nothing(text):
    assert read(text).shape == (2, 1)
