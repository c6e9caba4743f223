import shutil
from pathlib import Path

import numpy as np
import pytest

import bayesrc as brc

LAYOUT = (Path(__file__).parent / "layout.js").read_text()


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("There is no Chromium on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def report(awkward, tmp_path_factory):
    results = awkward.copy(deep=True)
    results["posterior"]["tau"][..., 0] = np.nan
    return brc.write_report(results, tmp_path_factory.mktemp("page") / "report.html")


@pytest.fixture
def page(browser, report):
    page, events = browser.new_page(), []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda happened: events.append(happened))
    page.on("request", lambda request: events.append(request.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert events == [report.as_uri()]


@pytest.mark.parametrize("width", [1280, 360])
def test_nothing_overflows_overlaps_or_is_clipped(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(LAYOUT) == []
    page.add_style_tag(content="svg text { font-size: 30px !important }")
    assert {fault.partition(":")[0] for fault in page.evaluate(LAYOUT)} == {"clipped", "overlap"}


def test_the_table_sorts_by_number_with_empty_cells_last(page, awkward):
    def subjects():
        return page.locator(".subjects td:first-child").all_inner_texts()

    tau = awkward["posterior"]["tau"].mean(("chain", "draw")).to_series()
    empty, rising = str(tau.index[0]), list(map(str, tau.iloc[1:].sort_values().index))
    page.get_by_role("button", name="tau").click()
    assert subjects() == [*rising, empty]
    page.keyboard.press("Enter")
    assert subjects() == [*rising[::-1], empty]
    page.get_by_role("button", name="Subject").click()
    assert subjects().index("9") + 1 == subjects().index("10")


def test_labels_appear_as_text_in_page_and_plots(page):
    cells = page.locator(".subjects td").all_inner_texts()
    assert {"<script>", "</table>&amp;", "_6", "被験者", "薬 <b>x</b>"} <= set(cells)
    assert page.locator("script").count() == 1
    drawn = set(page.locator("svg text").all_text_contents())
    assert {"Data, load = $x^$", "$x^$, _placebo", "arm = 薬 <b>x</b>", "_placebo"} <= drawn


def test_in_print_the_whole_table_is_on_the_page(page):
    page.emulate_media(media="print")
    # The width of a landscape A4 page within its margins.
    page.set_viewport_size({"width": 1030, "height": 700})
    table = page.locator(".subjects table").bounding_box()
    assert table["x"] + table["width"] <= 1030
    assert page.locator("nav").is_hidden()
