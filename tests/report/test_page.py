"""The page, as Chromium shows it."""

import base64
import shutil
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import hornbeam

pytestmark = pytest.mark.slow

TAG, MATH, WIDE = '"><img src=x.png>&lt;', r"$\frac{$ & $x$", "年齢\x01" + "long_" * 30
CLASSES = ["</li><script>x()</script>", "_{{ 7 * 7 }}"]
TITLE = '</title><b id="odd">"It\'s" &amp;'


@pytest.fixture(scope="module")
def report():
    a, b, c = np.random.default_rng(0).normal(size=(3, 200))
    X = pd.DataFrame({MATH: a, WIDE: b, TAG: pd.Categorical(np.where(c > 0, MATH, TAG))})
    X.loc[:9, MATH], y = np.nan, np.array(CLASSES)[(a + b + c > 0) * 1]
    model = hornbeam.XGBClassifier(n_estimators=3, min_child_weight=0, enable_categorical=True)
    return hornbeam.report(model.fit(X, y), X, y, title=TITLE)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser, tmp_path):
    """Opens HTML from a file. It may ask for nothing else, and cause no complaint."""
    path, tab, events = tmp_path / "page.html", browser.new_page(), []
    tab.on("request", lambda request: events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))

    def show(html, width=1200):
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.close()
    assert events == [path.as_uri()]


@pytest.mark.parametrize("width", [340, 1200])
def test_every_chart_loads_and_the_page_fits_the_screen(report, tab, width):
    page = tab(report.html, width)
    sizes = page.locator("img").evaluate_all("all => all.map(i => [i.naturalWidth, i.width])")
    assert len(sizes) == 17
    assert np.min(sizes) > 270
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("link", name="Dependence").click()
    assert 0 <= page.locator("#dependence h2").bounding_box()["y"] < 150


def test_a_phone_shows_every_cell_of_a_wide_table(report, tab):
    page = tab(report.html, 340)
    ends = page.locator("#lift td").evaluate_all(
        "all => all.map(x => x.getBoundingClientRect().right)"
    )
    assert 0 < min(ends) <= max(ends) < 340
    assert page.locator(".findings a").all_inner_texts()[:2] == ["Scores", "Lift"]


def test_names_stay_text_in_the_page(report, tab):
    page = tab(report.html)
    assert page.title() == page.inner_text("h1") == TITLE
    assert page.locator("script, #odd, img:not(figure > img)").count() == 0
    titles = page.locator("#dependence h3").all_inner_texts()
    assert set(titles) == {TAG, MATH, WIDE.replace("\x01", r"\x01")}
    assert page.locator("#fit tbody th").all_inner_texts() == CLASSES
    assert {f"{TAG} is {TAG}", f"{TAG} is {MATH}"} & {*page.locator(".split").all_text_contents()}


def test_names_stay_text_in_the_charts(report):
    sections = {each.anchor: each for each in report._page.sections}
    for chart in (*sections["importance"].charts, *sections["shap"].charts):
        drawing = ElementTree.fromstring(base64.b64decode(chart.image.partition(",")[2]))
        texts = {each.text for each in drawing.iterfind(".//{*}text")}
        assert {MATH, f"{TAG[:10]}…{TAG[-9:]}", r"年齢\x01…long_"} < texts


def test_the_tree_unfolds(report, tab):
    page = tab(report.html)
    shown = page.locator(".tree li:visible").count()
    page.locator(".tree details:not([open]) > summary:visible").first.click()
    assert page.locator(".tree li:visible").count() == shown + 2


def test_a_notebook_shows_it_and_keeps_its_own_style(report, tab):
    page = tab(f'<meta charset="utf-8"><link rel="icon" href="data:,">{report._repr_html_()}')
    frame = page.frame_locator("iframe")
    assert frame.locator("h1").inner_text() == TITLE
    assert frame.locator("img").last.evaluate("image => image.naturalWidth") > 0
    assert page.evaluate("getComputedStyle(document.body).margin") == "8px"


def test_the_page_is_the_same_whatever_matplotlibs_settings(table, tmp_path):
    booster = hornbeam.train({}, hornbeam.DMatrix(*table), 1)
    hornbeam.report(booster).save(tmp_path / "r.html")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert hornbeam.report(booster).html == (tmp_path / "r.html").read_text(encoding="utf-8")
        assert matplotlib.rcParams["font.size"] == 30


def test_a_missing_package_is_named_with_its_remedy(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    with pytest.raises(ImportError, match=r"hornbeam\[plot\]"):
        hornbeam.report(hornbeam.train({}, hornbeam.DMatrix(*table), 1))
