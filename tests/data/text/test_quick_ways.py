"""The quick ways of typing a column give what the careful way does."""

import random

import pyarrow as pa
import pytest

from melonwood._errors import InputError
from melonwood.data.text import kinds
from melonwood.data.text.numbers import nulled

TIDY = ["rent", "Own home", "<=50K", "a.b", "x-1", "Mayor", "İa", "ia"]
UNTIDY = [
    *("Rent", "rent.", " rent", "rent\xa0", "own  home", "own\thome", "ｒent", "\x1frent"),
    *("", "NA", "?", "#N/A", "\\N", "TRUE", "false", "Total", "May 2026", "$5", "inf", "7th"),
]


def outcome(cells, request):
    try:
        typed = kinds.type_column(pa.chunked_array([cells[:2], cells[2:]], pa.string()), request)
    except InputError as error:
        return str(error)
    values = {key: (read.type, read.to_pylist()) for key, read in typed.readings.items()}
    return typed.kind, values, typed.remarks, typed.surprises, typed.borderline


@pytest.mark.parametrize("odd", UNTIDY)
def test_a_few_labels_are_read_as_many_are(odd, monkeypatch):
    draw = random.Random(odd)
    columns = [[odd] * 3, [*TIDY, odd], ["rent", "own home", odd], draw.choices(TIDY, k=5)]
    requests = [kinds.Request("x"), kinds.Request("x", kind="text", gaps=["a.b"])]
    quick = [outcome(cells, request) for cells in columns for request in requests]
    monkeypatch.setattr(kinds, "_FEW_LABELS", 0)
    assert quick == [outcome(cells, request) for cells in columns for request in requests]


def test_cells_are_made_null_across_slices_and_chunks():
    texts = pa.chunked_array([["a", "b", None, "d"], [], ["e", "f", "g"]], pa.string())[1:-1]
    where = pa.chunked_array([[False], [None, True, True, False]])
    assert nulled(texts, where).to_pylist() == ["b", None, None, None, "f"]
