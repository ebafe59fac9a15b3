import io

import pandas as pd
import pytest
from file_support import read, read_to_score, rows
from scipy.io.arff import loadarff

from melonwood._errors import InputError

HEADER = """% A comment, with commas
@RELATION shops

@attribute 'the town' {Tromsø, 'São Paulo', '?'}
@attribute grade{1,2}
@Attribute sales REAL
@attribute note string
@attribute opened date "yyyy-MM-dd"
@data
"""
SHOPS = (
    HEADER
    + r"""'São Paulo', 2, 1.500, 'it\'s 5%, or so', 2026-01-31
% Another comment
Tromsø,1,?,?,?
'?',1,-3,"a 'b'",? % And one more
{3 'x, y'}
"""
)


def test_names_kinds_quotes_missing_values_and_sparse_rows():
    table = read(SHOPS)
    assert table.columns.tolist() == ["the town", "grade", "sales", "note", "opened"]
    assert rows(table) == [
        ["São Paulo", "2", 1.5, "it's 5%, or so", pd.Timestamp("2026-01-31")],
        ["Tromsø", "1", None, None, None],
        ["?", "1", -3, "a 'b'", None],
        ["Tromsø", "1", 0, "x, y", None],
    ]
    assert rows(read_to_score(SHOPS, table[["grade", "sales"]]))[0][1:3] == ["2", 1.5]


def test_what_scipy_can_read_is_read_alike():
    text = "@relation r\n@attribute x numeric\n@attribute y {a,'b c'}\n@data\n1e-3,'b c'\n2,a\n"
    assert rows(read(text)) == [[x, y.decode()] for x, y in loadarff(io.StringIO(text))[0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "Tromsø,1\n", "line 10 has 2 values"),
        (HEADER + "{9 1}\n", "line 10 has 6 values"),
        (HEADER.replace("REAL", "relational"), "line 6"),
        (HEADER.replace("@data", ""), "no @data"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
