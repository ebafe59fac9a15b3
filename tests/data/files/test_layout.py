"""No row of data is taken for names, units, totals or a remark."""

import pytest
from file_support import read, read_to_score, rows

from melonwood._errors import InputError
from melonwood.data.files import delimited

NAMES, PEOPLE = "name,age,income\n", "Bob,31,10.5\nCy,42,20.25\nDi,53,30\n"


@pytest.fixture(params=["fit", "predict"])
def reader(request):
    training = read(NAMES + PEOPLE)
    return read if request.param == "fit" else lambda t, **o: read_to_score(t, training, **o)


@pytest.mark.parametrize(
    "text",
    [
        "2,mpfi,1.5\n1,2bbl,2.5\n",
        "2,mpfi,1.5\n1,2bbl,2.5\n3,4bbl,0.5\n",
        "p,x,s\ne,x,y\ne,b,s\np,x,y\n",
        "vhigh,2,more\nvhigh,3,2\nlow,4,4\nlow,2,more\n",
        "?,alfa-romero,88.6\n164,audi,99.8\n?,audi,99.4\n",
        "1,2,setosa\n1.5,2.5,setosa\n1.1,0.5,virginica\n",
        "Ann,2019,2020\nBob,2015,2018\n",
        "yes,no\nyes,no\nno,no\n",
        "5,,,,\n1,2,3,4,9\n6,2,3,4,1\n",
        "1,2,7\n4,5,6\nx,y,z\n" + "x,y,z\n" * 9,
    ],
)
def test_a_first_row_like_the_others_is_data(text):
    table = read(text)
    assert (table.columns[0], len(table)) == ("column 1", text.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "smoker,age\nsmoker,31\nnever,42\n",
        "country,2019,2020\nPeru,1500,2300\nChad,700,800\n",
        "country,2020-01-01,2020-02-01\nPeru,1,2\nChad,3,5\n",
        "sample,400.5,401,401.5\n1,0.1,0.2,0.4\n2,0.3,0.2,0.1\n",
        "0,1,2,3,4\n1,0,0,1,1\n0,1,1,0,1\n",
    ],
)
def test_names_may_look_like_values(text):
    table = read(text)
    assert (",".join(table.columns), len(table)) == (text.split()[0], 2)


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n4,5,6\n2,2,1\n",
        "7,tbc,2.5\n4,5,6\n2,2,1\n",
        "red,yes\n" + "blue,no\n" * 200 + "red,yes\n",
    ],
)
def test_a_first_row_that_could_be_either_is_refused(text):
    with pytest.raises(InputError, match=r"line 1 .*--header 1.*--header 0"):
        read(text)
    assert len(read(text, header=0, kinds={"column 2": "text"})) == text.count("\n")


@pytest.mark.parametrize("row", ["Ann,tbc,tbc", "Ann,tbc,", ",tbc,tbc", "Ann,tbc,pending"])
def test_a_first_row_with_words_for_numbers_is_not_dropped_as_units(reader, row):
    text = f"{NAMES}{row}\n{PEOPLE}"
    with pytest.raises(InputError, match=r"line 2 .*'tbc'.*--units 1.*--gap"):
        reader(text)
    assert len(reader(text, gaps=["tbc", "pending"])) == 4
    assert len(reader(text, units=1)) == 3


def test_such_a_row_does_not_displace_names_that_are_years():
    with pytest.raises(InputError, match=r"line 2 .*--units"):
        read(f"name,2019,2020\nAnn,tbc,pending\n{PEOPLE}")


def test_units_hold_no_value_but_a_prediction_drops_no_row_unasked():
    text = f"{NAMES},years,EUR\n{PEOPLE}"
    assert rows(read(text)) == rows(read(NAMES + PEOPLE))
    with pytest.raises(InputError, match="--units 1"):
        read_to_score(text, read(text))


@pytest.mark.parametrize("name", ["Maria de la Cruz", "Maria"])
def test_a_last_row_with_only_a_name_is_data(reader, name):
    text = f"{NAMES}{PEOPLE}{name},,\n"
    for saved in (text, text.replace("\n", "\n\n"), text.replace("Di", '"D\ni"')):
        assert rows(reader(saved))[3:] == [[name, None, None]]


@pytest.mark.parametrize(
    "footer",
    [
        "Total,126,60.75\n",
        "Total,,60.8\n,,\nFigures are provisional,,\n",
        "\nSource: the bank,,\n",
        "(3 rows)\n",
        "Total,126,60.75\nAverage,42,20.3\n",
    ],
)
def test_a_footer_that_cannot_be_data_is_left_out(reader, footer):
    assert rows(reader(NAMES + PEOPLE + footer)) == rows(read(NAMES + PEOPLE))


@pytest.mark.parametrize("last", ["Total,5,7", "Average,40,25", "\nMaria de la Cruz,,", "Re: x,,"])
def test_a_last_row_that_could_be_either_is_refused(reader, last):
    text = f"{NAMES}{PEOPLE}{last}\n"
    with pytest.raises(InputError, match=r"could be data.*--footer 1.*--footer 0"):
        reader(text)
    assert [len(reader(text, footer=n)) for n in (0, 1)] == [4, 3]


def test_one_sum_without_a_label_may_be_chance():
    with pytest.raises(InputError, match="--footer"):
        read("shop,n\na,1\nb,2\nc,3\nd,4\ne,5\nf,15\n")


def test_a_total_is_checked_against_every_block(monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 500)
    shops = "shop;sales\n" + "".join(f"s{n};{n},5\n" for n in range(400))
    assert len(read(shops + "Summe;80.000,00\n")) == 400


def test_a_category_with_its_column_s_name_is_not_dropped_as_the_names_again():
    text = "smoker\nnever\nsmoker\n"
    training = read(text, header=0)[1:].set_axis(["smoker"], axis=1)
    assert len(read_to_score(text, training)) == 2


def test_a_column_may_be_named_for_one_of_its_values():
    people = "".join(f"{s},{r}\n" for s in ("smoker", "never") for r in ("north", "south") * 3)
    assert read(f"smoker,region\n{people}").columns.tolist() == ["smoker", "region"]
    mails = "".join(f"{('spam', 'ham')[n % 2]},buy {n} now\n" for n in range(30))
    with pytest.raises(InputError, match="--header 1"):
        read(f"spam,text\n{mails}")


def test_rising_whole_numbers_over_fractions_are_not_taken_for_data():
    with pytest.raises(InputError, match="--header 1"):
        read("sample,400,450,550,700\noak,0.12,0.31,0.41,0.57\nelm,0.2,0.3,0.4,0.5\n")
