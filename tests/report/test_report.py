import html
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import melonwood as mw
from melonwood.report import fragment, write_report

MARKUP = "<img src=x><b>&"
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(120, 2)), columns=["色泽", "b"])
NUMBERS = X["色泽"] + RANDOM.normal(0, 0.5, 120)
TWO = np.where(NUMBERS > 0.5, MARKUP, "好瓜")
THREE = np.digitize(NUMBERS, [-0.5, 0.5])


@pytest.fixture(scope="module")
def marked_up():
    """A comparison with markup in a column's, a model's and a class's name."""
    table = X.assign(**{f"{MARKUP}</li><script>": range(120)})
    models = {f"</svg>{MARKUP}": GaussianNB(), "树": DecisionTreeClassifier(max_depth=1)}
    return mw.compare(models, table, TWO, cv=4, costs=mw.Costs(5, 1))


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        # Without the page's own policy, which would hide a request by blocking it.
        yield playwright.chromium.launch(executable_path=chromium).new_page(bypass_csp=True)


@pytest.mark.once
def test_in_a_browser(page, marked_up, tmp_path):
    path, requests = tmp_path / "report.html", []
    write_report(marked_up, path, title=MARKUP, reading=[MARKUP])
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), wait_until="networkidle")

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("script, img, b").count() == 0
    assert page.title() == MARKUP
    assert f"{MARKUP}</li><script>" in page.inner_text("ul")
    assert page.inner_text("section:first-of-type p") == marked_up.verdict
    assert {MARKUP, "好瓜"} <= set(page.locator("svg text").all_text_contents())
    for width in [1200, 360]:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_notebook_gets_the_verdict_and_the_table_as_text(marked_up):
    shown = fragment(marked_up)
    assert marked_up.verdict in html.unescape(shown)
    assert "<table>" in shown
    assert "<img" not in shown


@pytest.mark.parametrize(
    ("model", "y", "options", "expected"),
    [
        (
            Ridge(),
            NUMBERS,
            {},
            ["Ridge beats the baseline", "The spread of the errors", "mean size"],
        ),
        (Ridge(), RANDOM.random(120), {}, ["Ridge is not shown to beat the baseline"]),
        (Ridge(), X["b"], {}, ["Read the warning", "would be a leak"]),
        (Ridge(), NUMBERS, {"cv": LeaveOneOut()}, ["without a significance test"]),
        (LinearSVC(), TWO, {"cv": "5x2"}, ["ROC curve"]),
        (GaussianNB(), THREE, {"costs": mw.Costs.from_matrix(7 - 7 * np.eye(3))}, ["<td>7</td>"]),
    ],
)
def test_each_kind_of_comparison(model, y, options, expected, tmp_path):
    mw.evaluate(model, X, y, **{"cv": 4} | options).to_html(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [words for words in expected if words not in text] == []
    assert ">nan" not in text


def test_the_page_stays_small_and_is_the_same_each_time(tmp_path):
    table = RANDOM.normal(size=(100_000, 2))
    result = mw.evaluate(GaussianNB(), table, table[:, 0] > RANDOM.normal(size=100_000), cv=2)
    first, second = tmp_path / "first.html", tmp_path / "second.html"
    result.to_html(first)
    result.to_html(second)
    assert first.stat().st_size < 200_000
    assert first.read_bytes() == second.read_bytes()
