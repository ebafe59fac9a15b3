import json
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from rich.cells import cell_len

import melonwood as mw


def columns(ended):
    assert ended.code == 0, ended.err
    return {row["column"]: row for row in json.loads(ended.out)["columns"]}


def test_kinds_and_missing_values(run):
    found, table = columns(run("inspect", "credit.csv", "--json")), pd.read_csv("credit.csv")
    assert {name: row["gaps"] for name, row in found.items()} == table.isna().sum().to_dict()
    assert (found["Home"]["kind"], found["Age"]["values"]) == ("text", "18 to 68")


def test_the_watermelon_gains_from_a_chinese_excel_file(run):
    text = (Path(mw.__file__).parent / "datasets" / "watermelon_3.0.csv").read_text("utf-8")
    Path("melons.csv").write_bytes(text.encode("gbk"))
    found = columns(run("inspect", "melons.csv", "--encoding=gbk", "--target=好瓜", "--json"))
    assert found["纹理"]["gain"] == pytest.approx(0.381, abs=1e-3)
    assert found["密度"]["threshold"] == pytest.approx(0.3815)

    ended = run("inspect", "melons.csv", "--encoding=gbk", "--target=好瓜")
    assert "(gbk, " in ended.err
    lines = [line for line in ended.out.splitlines() if " text " in line]
    header = ended.out.splitlines()[0]
    assert {cell_len(line[: line.index("text")]) for line in lines} == {header.index("kind")}


def test_signs_of_leakage(run):
    table = pd.read_csv("credit.csv")
    table.assign(row=table.index, late=table["Status"] == "bad").to_csv("leaky.csv", index=False)
    result = json.loads(run("inspect", "leaky.csv", "--target", "status", "--json").out)
    assert (result["identifiers"], result["suspects"]) == (["row"], ["late"])


def test_a_quantity_is_scored_by_its_quartile(run):
    found = columns(run("inspect", "credit.csv", "--target", "Price", "--json"))
    assert max(found, key=lambda name: found[name]["gain"] or 0) == "Amount"


def test_users_text_is_neither_markup_nor_escapes(run):
    Path("odd.csv").write_text("[red]a[/red],b\n\x1b[2Jx,1\n\x1b[2Jx,2\n")
    ended = run("inspect", "odd.csv")
    assert "[red]a[/red]" in ended.out
    assert "\\x1b[2Jx" in ended.out
    assert "\x1b" not in ended.out + ended.err


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--target", "Time"], "regression"),
        (["--target", "Age", "--task", "classification"], "classification into 18, 19"),
        (["--target", "Debt"], "Left out 18 of 4,454 rows"),
    ],
)
def test_the_task_is_stated(run, options, said):
    table = pd.read_csv("credit.csv")
    table.assign(Time=table["Time"] / 12).to_csv("credit.csv", index=False)
    ended = run("inspect", "credit.csv", *options)
    assert (ended.code, said in ended.err) == (0, True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--target", "nme"], "Did you mean 'name'?"),
        (["--target", "name"], "identifier"),
        (["--target", "name", "--task", "regression"], "Regression needs numbers"),
        (["--target", "same"], "two different values"),
        (["--target", "n", "--ignore", "name,same"], "No column is left"),
        (["--kind", "n"], "--kind zip=text"),
        (["--encoding", "klingon"], "unknown"),
        (["--sheet", "x"], "for workbooks"),
    ],
)
def test_wrong_input(run, options, said):
    Path("a.csv").write_text("name,same,n\n" + "".join(f"p{i},x,{i % 3}\n" for i in range(50)))
    ended = run("inspect", "a.csv", *options)
    assert (ended.code, ended.out) == (2, "")
    assert said in ended.err.splitlines()[-1]


def test_an_ignored_column_is_never_refused(run):
    Path("a.csv").write_text("day,n\n03/04/2026,1\n")
    assert run("inspect", "a.csv").code == 2
    assert list(columns(run("inspect", "a.csv", "--ignore", "day", "--json"))) == ["n"]


def test_a_guessed_century_is_said(run):
    Path("born.csv").write_text("short,long\n31/01/55,31/01/1955\n13/02/70,13/02/1970\n")
    assert "\n'short': years of two digits, read as 1969 to 2068." in run("inspect", "born.csv").err


@pytest.mark.parametrize("wrong", [-2.0, float("inf")])
def test_a_wrong_weight_is_named_by_column_and_row(run, wrong):
    pd.DataFrame({"x": range(4), "y": list("abab"), "w": [1, 1, wrong, 1]}).to_parquet("t.parquet")
    done = run("fit", "t.parquet", "--target", "y", "--weight", "w", "-o", "m.melon")
    assert done.code == 2
    assert f"'w' holds {wrong} in data row 3" in done.err


def test_a_target_and_weights_may_be_decimals(run):
    prices = [Decimal(i) / 4 for i in range(1, 41)]
    pd.DataFrame({"x": [1.5, 2.5] * 20, "price": prices, "w": prices}).to_parquet("sales.parquet")
    done = run("fit", "sales.parquet", "--target", "price", "--weight", "w", "-o", "m.melon")
    assert done.code == 0
    assert "Target 'price': regression" in done.err
