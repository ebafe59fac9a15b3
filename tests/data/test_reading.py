import datetime
import gzip
import io
import sys
import warnings
from importlib.resources import files

import numpy as np
import openpyxl
import pandas as pd
import pytest
from file_support import read
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import melonwood as mw
from melonwood import limits
from melonwood._errors import InputError
from melonwood.data.files import delimited

ROWS = [
    ["city", "amount", "opened", "status"],
    ["Zürich", "1234.5", "2026-04-03", "good"],
    ["São Paulo", "-0.25", "2026-01-31", "bad"],
    ["Köln, Süd", "", "2025-12-01", "good"],
    ["Zürich", "17", "2026-04-03", "bad"],
]
TABLE = pd.DataFrame(
    {
        "city": ["Zürich", "São Paulo", "Köln, Süd", "Zürich"],
        "amount": [1234.5, -0.25, np.nan, 17],
        "opened": pd.to_datetime(["2026-04-03", "2026-01-31", "2025-12-01", "2026-04-03"]).as_unit(
            "us"
        ),
        "status": ["good", "bad", "good", "bad"],
    }
)


def written(rows=ROWS, separator=",", end="\n"):
    mark = separator.strip(" ")
    return "".join(
        separator.join(f'"{cell}"' if mark in cell else cell for cell in row) + end for row in rows
    )


def column(*cells, delimiter=";", **options):
    text = written([["row", "x"], *([f"r{i}", c] for i, c in enumerate(cells))], delimiter)
    return [None if pd.isna(cell) else cell for cell in read(text, **options)["x"]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_clean_file_is_read_as_pandas_reads_it_and_without_a_warning():
    path = files("melonwood.datasets") / "credit.csv"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_frame_equal(mw.read_table(path), pd.read_csv(path))


@pytest.mark.parametrize(
    "text",
    [
        written(separator=";"),
        written(separator="\t"),
        written(separator="|"),
        written(separator=", "),
        written(separator=" ; "),
        written(end="\r"),
        written(end="\r\n"),
        written(end="\n\n"),
        written(end=",\n"),
        written(end="\n,,,\n"),
        written().rstrip(),
        written(ROWS[:1]) + written(ROWS[1:], end=",\n"),
        written([[f" {cell} " for cell in row] for row in ROWS], ";"),
        written([["", *row] for row in ROWS]),
        written(separator=";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
        written().replace("1234.5", '"1,234.5"'),
        "sep=;\n" + written(separator=";"),
        "Loans by city\n\n" + written(),
        "Loans by city,,,\n,,,\n" + written(),
        "Exported,2026-05-01\nRows,4\n" + written(),
        "Where,What,What,What\n" + written(),
        written([ROWS[0], ["", "EUR", "", ""], *ROWS[1:]]),
        written([*ROWS[:3], ROWS[0], *ROWS[3:]]),
        written() + "Total,1251.25,,\n",
        written() + "合计,1251.25,,\n\nSource: the bank\n",
    ],
)
def test_one_table_saved_in_many_ways(text):
    assert_frame_equal(read(text), TABLE)


def test_left_out_rows_raise_a_warning_and_can_be_kept():
    text = "brand,litres\nShell,3\nEsso,4\nTotal,7\n"
    with pytest.warns(UserWarning, match="line 4: 'Total'"):
        assert len(mw.read_table(io.StringIO(text))) == 2
    assert len(read(text, footer=0)) == 3


def test_totals_are_known_by_their_sums_under_any_label():
    rows = "".join(f"shop {i},{i},{i * i}\n" for i in range(1, 9))
    assert len(read(f"shop,a,b\n{rows}Razem,36,204\n")) == 8
    assert len(read(f"shop,a,b\n{rows}Largest,36,205\n")) == 9
    assert len(read("x,y\n" + "1,a\n0,b\n" * 5 + "5,a\n")) == 11


def test_a_rating_of_average_in_the_last_row_is_data():
    assert len(read("quality,price\naverage,1\ngood,2\naverage,3\n")) == 3


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column 1", "column 2", "column 3"], 2),
        ("country,2019,2020\nPeru,1.5,2.5\n", ["country", "2019", "2020"], 1),
        ("0,1,2\n0.5,0.1,7\n", ["0", "1", "2"], 1),
        (",a,b\n0,x,1\n1,y,2\n", ["column 1", "a", "b"], 2),
        (",a\nu,x\nv,y\n", ["column 1", "a"], 2),
        ("a,a,b\n1,2,3\n", ["a", "a (2)", "b"], 1),
        ("a,a,b,b\n1,2,3,4\n", ["a", "a (2)", "b", "b (2)"], 1),
        ("a,,c\nx,u,p\ny,u,q\nx,v,q\n", ["a", "column 2", "c"], 3),
        ('"net\nincome",b\n1,2\n', ["net income", "b"], 1),
        ("x\n1\n2\n", ["x"], 2),
        ("x\n1,5\n2,25\n", ["x"], 2),
        ("1st,2nd\n1,2\n", ["1st", "2nd"], 1),
    ],
)
def test_names(text, names, rows):
    table = read(text)
    assert (table.columns.tolist(), len(table)) == (names, rows)


def test_the_header_can_be_named():
    assert read("a,b\nc,d\ne,f\n", header=2).to_dict("list") == {"c": ["e"], "d": ["f"]}
    assert len(read("a,b\nc,d\ne,f\n", header=0)) == 3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "?", "#N/A", "2"], [1, None, None, None, 2]),
        (["EU", "NA", "None", "", "#N/A"], ["EU", "NA", "None", None, None]),
        (["001", "1", "20"], ["001", "1", "20"]),
        (["01234", "n.a.", "12345"], ["01234", "n.a.", "12345"]),
        (["1,5", "NA", "2"], [1.5, None, 2]),
        (["1,5", "1.000", "2"], [1.5, 1000, 2]),
        (["1 234,5", "1'234,5", "1\xa0234"], [1234.5, 1234.5, 1234]),
        (["12,34,567.5", "1e3", "-inf", ".5"], [1234567.5, 1000, -np.inf, 0.5]),
        (["(5)", "5-", "−5", "+5", "５"], [-5, -5, -5, 5, 5]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        ([" $1,200.50 ", " $-   ", " $  (4.00)"], [1200.5, 0, -4]),
        ([" -   € ", " -   € ", "1,50 €"], [0, 0, 1.5]),
        (["1,5", "#WERT!", "#VALEUR!", "2"], [1.5, None, None, 2]),
        (["C-01", "C-1", ""], ["C-01", "C-1", None]),
        (["C1", "C1", "c1", "C2 "], ["C1", "C1", "C1", "C2"]),
        (["7.3%", "100%"], [0.073, 1]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["1 star", "2 star"], ["1 star", "2 star"]),
        ([f"{i} kg" for i in range(20)], list(range(20))),
        (["0", "1", "2", "3+"] * 5, ["0", "1", "2", "3+"] * 5),
        (["9007199254740993", "", "1"], [9007199254740993, None, 1]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["rent", " RENT", "rent", "Rent.", "own"], ["rent"] * 4 + ["own"]),
        (["a", "A", "a", "A"], ["a", "A", "a", "A"]),
        (["caf\xe9", "cafe\u0301"], ["caf\xe9", "caf\xe9"]),
    ],
)
def test_cells(cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("31/01/2026", "2026-01-31"),
        ("1/31/26 2:05 PM", "2026-01-31 14:05"),
        ("1/31/99 12:05:01.25 am", "1999-01-31 00:05:01.25"),
        ("03.04.2026", "2026-04-03"),
        ("2026/4/3", "2026-04-03"),
        ("2026年4月3日", "2026-04-03"),
        ("2026年4月3日 14时05分", "2026-04-03 14:05"),
        ("2026/4/3 下午 02:05:09", "2026-04-03 14:05:09"),
        ("2026-04-03 오전 12:05", "2026-04-03 00:05"),
        ("2026년 4월 3일", "2026-04-03"),
        ("2026. 04. 03.", "2026-04-03"),
        ("31/01/2026 02:05 p. m.", "2026-01-31 14:05"),
        ("3-Apr-26", "2026-04-03"),
        ("03. Mrz 26", "2026-03-03"),
        ("Freitag, 3. April 2026", "2026-04-03"),
        ("Friday, April 3, 2026", "2026-04-03"),
        ("1er juil. 2026", "2026-07-01"),
        ("03-févr.-26", "2026-02-03"),
        ("mercredi 3 juin 2026", "2026-06-03"),
        ("3 de diciembre de 2026", "2026-12-03"),
        ("April 3rd, 2026", "2026-04-03"),
        ("2026-04-03T01:00:00+02:00", "2026-04-02 23:00"),
        ("2026/04/03 01:00 -0130", "2026-04-03 02:30"),
    ],
)
def test_dates(cell, time):
    assert column(cell, "NA") == [pd.Timestamp(time), None]


def test_dates_that_nothing_settles():
    with pytest.raises(ValueError, match=r"'x'.*03/04/2026.*--dates"):
        column("03/04/2026", "05/06/2026")
    assert column("03/04/2026", dates="mdy") == [pd.Timestamp("2026-03-04")]
    assert read("a,b\n03/04/2026,31/01/2026\n")["a"][0] == pd.Timestamp("2026-04-03")
    with pytest.raises(ValueError, match="another order"):
        column("13/01/2026", "01/13/2026")


def test_numbers_are_dates_only_if_the_user_says_so():
    assert column("46115", "46116") == [46115, 46116]
    with pytest.raises(ValueError, match=r"serial number.*--kind 'x=date'"):
        column("2026-04-03", "2026-04-03", "46115")
    assert column("46115", "46115,5", "20260403", "2026-04-03", "7", kinds={"x": "date"}) == [
        *map(pd.Timestamp, ["2026-04-03", "2026-04-03 12:00", "2026-04-03", "2026-04-03"]),
        None,
    ]


def test_numbers_that_nothing_settles():
    with pytest.raises(ValueError, match=r"'x'.*1,234.*--decimal"):
        column("1,234", "5", "nan")
    assert column("1,234", decimal=",") == [1.234]
    assert column("1,234", delimiter=",") == [1234]
    assert column("1.234", delimiter=",") == [1.234]
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    with pytest.raises(ValueError, match="another decimal mark"):
        column("1,5", "1.5")


def test_a_column_is_typed_from_all_its_rows():
    cells = list(map(str, range(29_000)))
    assert column(*cells, "0.5")[-2:] == [28_999, 0.5]
    with pytest.raises(ValueError, match=r"'x'.*'twelve' in data row 29001 \(line 29002\)"):
        column(*cells, "twelve", "7")


def test_a_stray_word_can_be_missing_or_text():
    cells = ["1", "2", "tbd", "3"]
    assert column(*cells, gaps=["TBD"]) == column(*cells, kinds={"X": "number"}) == [1, 2, None, 3]
    assert column(*cells, kinds={"x": "text"}) == cells
    assert column("1", "-999", gaps=["-999"]) == [1, None]


@pytest.mark.parametrize("unit", ["k", "M", "万", "万元", " Mio.", " k€", "‰"])
def test_a_bare_number_is_not_taken_to_be_in_thousands(unit):
    cells = [f"{i}{unit}" for i in range(20)]
    assert column(*cells) == list(range(20))
    with pytest.raises(ValueError, match="'500'"):
        column(*cells, "500")


def test_numbers_in_two_units_are_not_mixed():
    with pytest.raises(ValueError, match="'300 g'"):
        column(*(f"{i} kg" for i in range(20)), "300 g")


@pytest.mark.parametrize("chunk", [7, 1 << 22])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,1,2,3", "line 104 has 4 cells"),
        ("x,1,2,", "line 104 has 4 cells"),
        ("x,1", "line 104 has 2 cells"),
        ('x,1,"2', "quote that opens on line 104"),
        ('"x,1,2\n"y",1,2', "quote that opens on line 104"),
    ],
)
def test_a_broken_row_is_named_by_its_line(row, message, chunk, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    with pytest.raises(ValueError, match=message):
        read('a,b,c\n"two\nlines",1,2\n' + "x,1,2\n" * 100 + f"{row}\nx,1,2\n")


@settings(max_examples=60)
@given(
    st.lists(st.text('xy ,;"\né', max_size=6).map("<{}>".format), min_size=1, max_size=30),
    st.integers(1, 60),
)
def test_quoting_survives_any_cut_into_chunks(texts, chunk):
    table = pd.DataFrame({"n": range(len(texts)), "text": texts})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_CHUNK", chunk)
        assert_frame_equal(read(table.to_csv(index=False), kinds={"text": "text"}), table)


PIECES = [
    *"0123456789,.-+/:()%$ eE'\"\t\n\0;",
    "NA",
    "inf",
    "jan",
    "2026",
    "12",
    "true",
    "年",
    "５",
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=4)


def assert_clear(error):
    """One of our own messages, and not a library's."""
    assert type(error) is InputError
    assert str(error).startswith(("Column ", "The ", "the file ", "A quote ")), error


@settings(max_examples=250)
@given(
    st.lists(CELLS, min_size=1, max_size=5), st.sampled_from([None, "number", "date", "boolean"])
)
def test_any_column_is_typed_or_clearly_refused(cells, kind):
    text = pd.DataFrame({"n": range(len(cells)), "x": cells}).to_csv(index=False, quoting=1)
    options = {"header": 1, "units": 0, "footer": 0, "encoding": "utf-8", "delimiter": ","}
    try:
        table = read(text, kinds={"x": kind} if kind else None, **options)
    except ValueError as error:
        assert_clear(error)
    else:
        assert table["n"].tolist() == list(range(len(cells)))


@settings(max_examples=200)
@given(st.lists(CELLS, max_size=12).map("\n".join) | st.binary(max_size=40))
def test_any_bytes_are_read_or_clearly_refused(content):
    try:
        assert len(read(content)) > 0
    except ValueError as error:
        assert_clear(error)


@settings(max_examples=60)
@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"])
)
def test_numbers_come_back_from_any_locale(numbers, marks):
    cells = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert column(*cells) == [float(f"{number:.2f}") for number in numbers]


def test_gzip_parquet_and_standard_input(tmp_path, monkeypatch):
    TABLE.to_parquet(tmp_path / "table.parquet")
    for data in (gzip.compress(written().encode()), (tmp_path / "table.parquet").read_bytes()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert_frame_equal(mw.read_table("-"), TABLE)
        with pytest.raises(ValueError, match=r"cut short|as Parquet"):
            read(data[:-12])
    assert_frame_equal(mw.read_table(tmp_path), TABLE)


def test_the_files_of_a_folder_may_differ_in_type(tmp_path):
    pd.DataFrame({"a": [1], "b": [None]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"a": [0.5], "b": ["x"]}).to_parquet(tmp_path / "2.parquet")
    assert_frame_equal(mw.read_table(tmp_path), pd.DataFrame({"a": [1, 0.5], "b": [None, "x"]}))


def test_workbooks():
    rows = [ROWS[0], *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]
    book = workbook(cover=[["Read me"]], loans=[["Loans"], [], *rows], other=[["a", "b"], [1, 2]])
    assert_frame_equal(read(book), TABLE)
    assert read(book, sheet="OTHER").shape == read(book, sheet=3).shape == (1, 2)
    with pytest.raises(ValueError, match="Did you mean 'loans'"):
        read(book, sheet="lons")
    with pytest.raises(ValueError, match="as a workbook"):
        read(book[:-200])


def test_a_workbook_s_own_numbers_need_no_decimal_mark():
    table = read(workbook(s=[["a", "b", "c"], [1.234, "0,5", datetime.timedelta(minutes=1)]]))
    assert table.iloc[0].tolist() == [1.234, 0.5, 60]


def test_a_workbook_s_text_settles_its_mark_though_it_stands_among_numbers():
    table = read(workbook(s=[["a", "b"], ["3,374.93", "1,100"], [12.5, 700]]))
    assert table.to_numpy().tolist() == [[3374.93, 1100], [12.5, 700]]


def test_a_sheet_is_numbered_from_its_first_line_wherever_the_table_starts():
    rows = [[], [], [None, "a", "b"], *([None, i, 1] for i in range(5)), [None, "oops", 1]]
    with pytest.raises(ValueError, match=r"data row 6 \(line 9\)"):
        read(workbook(s=rows))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_LINE_CHARACTERS"])
def test_limits_of_a_text_file(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match="limit of 3"):
        read(written())


def test_limits_of_a_workbook(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(far_apart := io.BytesIO())
    with pytest.raises(ValueError, match="limit"):
        read(far_apart.getvalue())
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 3)
    with pytest.raises(ValueError, match="limit of 3"):
        read(workbook(s=ROWS))


def test_a_folder_s_categories_may_be_coded_in_some_files_or_name_its_subfolders(tmp_path):
    (mixed := tmp_path / "mixed").mkdir()
    TABLE[:2].astype({"city": "category"}).to_parquet(mixed / "1.parquet")
    TABLE[2:].to_parquet(mixed / "2.parquet")
    assert_frame_equal(mw.read_table(mixed), TABLE)
    pd.DataFrame({"a": [1, 2], "b": ["X", None]}).to_parquet(tmp_path / "b", partition_cols=["b"])
    assert_frame_equal(mw.read_table(tmp_path / "b"), pd.DataFrame({"a": [1, 2], "b": ["X", None]}))


def test_a_number_that_stands_for_a_missing_value_is_known_by_its_value():
    assert column("1.5", "-999.0", "-999", gaps=["-999"]) == [1.5, None, None]
    stored = pd.DataFrame({"a": [1, -999], "b": [-999, 0.5]}).to_parquet()
    expected = pd.DataFrame({"a": [1, None], "b": [None, 0.5]})
    assert_frame_equal(read(stored, gaps=["-999"]), expected)
