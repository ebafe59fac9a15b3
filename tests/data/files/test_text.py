import io

import pytest
from file_support import read, read_to_score, rows

import melonwood as mw
from melonwood._errors import InputError

SHOPS = "town,price\nBergen,£12.50\nTromsø,£286.19\n"
READ = [["Bergen", 12.5], ["Tromsø", 286.19]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_needs_no_option(encoding):
    assert rows(read(SHOPS.encode(encoding))) == READ
    assert rows(read('"a b" 1\n"c" 2\n'.encode(encoding))) == [["a b", 1], ["c", 2]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-be", 1), ("utf-32", 1)]
)
def test_other_encodings_are_refused_until_named(encoding, line, end):
    content = SHOPS.replace("\n", end).encode(encoding)
    with pytest.raises(InputError, match=rf"line {line}\..*--encoding.*cp1252.*utf-16"):
        read(content)
    assert rows(read(content, encoding=encoding)) == READ


def test_utf_16_without_its_mark_does_not_pass_for_utf_8():
    for options in ({}, {"encoding": "utf-16"}):
        with pytest.raises(InputError, match="--encoding"):
            read("a,b\n1,2\n".encode("utf-16-le"), **options)


def test_a_late_wrong_byte_is_found_past_a_replacement_character():
    start = "town,n\n\ufffd,1\n" + "Bern,1\n" * 20_000
    with pytest.raises(InputError, match="line 20003"):
        read(start.encode() + "Zürich,2\n".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_model_remembers_the_encoding(encoding):
    training, new = (
        read("色泽,n\n青绿,1\n乌黑,2\n".encode(encoding), encoding=encoding),
        "色泽,n\n青绿,1\n",
    )
    assert rows(read_to_score(new.encode(encoding), training)) == [["青绿", 1]]
    assert rows(read_to_score(new, training, encoding="utf-8")) == [["青绿", 1]]


def test_text_is_not_decoded_twice():
    assert rows(mw.read_table(io.StringIO(SHOPS), encoding="cp1252")) == READ


def test_an_error_from_garbled_text_names_the_remembered_encoding():
    training = read(SHOPS.encode("cp1252"), encoding="cp1252")
    with pytest.raises(InputError, match=r"Â£.*read as cp1252.*--encoding utf-8"):
        read_to_score(SHOPS, training)


def test_a_category_that_the_remembered_encoding_garbles_is_refused():
    towns = "town,n\nBergen,1\nTromsø,2\n"
    training = read(towns.encode("cp1252"), encoding="cp1252")
    with pytest.raises(InputError, match=r"'TromsÃ¸'.*--encoding utf-8"):
        read_to_score(towns, training)
