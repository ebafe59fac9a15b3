"""However a file is cut into chunks, and wherever an odd cell lies, the result is the same."""

import io

import pytest

import melonwood as mw
from melonwood.data.files import delimited


def read(text, encoding="utf-8"):
    return mw.read_table(io.BytesIO(text.encode(encoding)), encoding=encoding)


@pytest.mark.parametrize("chunk", [1, 7, 1 << 20])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_change_no_cell_and_no_line_number(end, encoding, chunk, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    text = 'n,text\n1,Köln\n2,"two\nlines"\n3,"a,b"\n\n4,北京\n5,x'
    table = read(text.replace("\n", end), encoding)
    assert table["text"].tolist() == ["Köln", "two\nlines", "a,b", "北京", "x"]
    with pytest.raises(ValueError, match="line 9 has 3 cells"):
        read(f"{text}\n6,y,z\n7,x\n".replace("\n", end), encoding)


def with_a_late(cell):
    rows = "".join(f"{n},{'' if n == 5 else n % 12}\n" for n in range(300))
    return f"n,code\n{rows}300,{cell}\n301,1\n"


@pytest.mark.parametrize(
    ("cell", "value"), [("007", "007"), ("00", "00"), ("100", 100), ("-3", -3), (2**62, 2**62)]
)
def test_a_late_leading_zero_makes_codes_of_whole_numbers(cell, value):
    assert read(with_a_late(cell))["code"][300] == value


@pytest.mark.parametrize("cell", ["0x1F", "0xFFFFFFFFFFFFF"])
def test_hexadecimal_is_no_number_though_arrow_reads_it(cell):
    with pytest.raises(ValueError, match=rf"'{cell}' in data row 301 \(line 302\)"):
        read(with_a_late(cell))
