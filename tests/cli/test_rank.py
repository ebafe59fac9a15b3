import json
from pathlib import Path

import pytest

STATS = Path(__file__).parents[1] / "reference" / "stats"
ERRORS = "dataset,tree,forest\n" + "".join(f"{n},0.{30 + 2 * n},0.{20 + n}\n" for n in range(1, 9))


def test_demsars_table(run):
    expected = json.loads((STATS / "friedman_demsar_auc.json").read_text())
    result = json.loads(run("rank", STATS / "friedman_demsar_auc.csv", "--json").out)
    assert result["friedman"]["statistic"] == pytest.approx(expected["tie_corrected"]["f"])
    assert result["nemenyi"]["critical_difference"] == pytest.approx(expected["nemenyi"]["cd_05"])
    assert result["summary"][0]["model"] == "C4.5+m+cf"
    assert result["winner"] is None


def test_among_ranks_lower_is_better(run):
    out = run("rank", STATS / "friedman_book_table_2.5.csv").out
    assert "lower scores taken as better, A has the best mean rank (1.00)" in out
    assert "separates it from C." in out


@pytest.mark.parametrize("last_row", ["", "Average,0.39,0.245\n"])
def test_numbered_data_sets_and_a_row_of_averages_are_not_scores(run, last_row):
    Path("errors.csv").write_text(ERRORS + last_row)
    done = run("rank", "errors.csv", "--lower-is-better", "--json", "--report", "out.html")
    result = json.loads(done.out)
    assert result["winner"] == "forest"
    assert result["pairs"][0]["pvalue"] == pytest.approx(2 / 2**8)
    page = Path("out.html").read_text(encoding="utf-8")
    assert "forest beats every other" in page
    assert "--lower-is-better" in page


def test_a_first_column_of_ranks_is_a_model_though_it_counts_up(run):
    Path("ranks.csv").write_text("A,B,C\n1,2,3\n2,1,3\n3,2,1\n")
    assert len(json.loads(run("rank", "ranks.csv", "--json").out)["summary"]) == 3


@pytest.mark.parametrize("cells", [("", "0.5"), ("0.8±0.1", "0.5±0.1")])
def test_a_missing_score_is_named(run, cells):
    Path("gap.csv").write_text("dataset,b,a\nwine,{},0.7\nvote,{},0.6\n".format(*cells))
    done = run("rank", "gap.csv")
    assert done.code == 2
    assert "'b' on 'wine'" in done.err
