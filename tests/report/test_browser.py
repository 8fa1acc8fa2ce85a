"""The reports in a real browser."""

import shutil
from dataclasses import replace

import pytest
from report_cases import CASES, MATHS, ODD_NAMES, SCRIPT, page_of, result_of

from vestige.report.document import Gauge
from vestige.report.html import page
from vestige.stats.intervals import Estimate

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_BEYOND_THE_SCREEN = """() => [...document.querySelectorAll("main *:not(svg *)")]
    .filter(element => element.getBoundingClientRect().right > innerWidth).map(element => element.tagName)"""
_UNREADABLE_LABELS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")]
        .map(text => [text.textContent, text.getBoundingClientRect()]);
    const meet = (a, b) =>
        a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
    return labels.filter(([, box], i) =>
        box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
        || box.bottom > frame.bottom + 1 || labels.slice(0, i).some(([, other]) => meet(box, other))
    ).map(([words]) => words);
})"""


@pytest.fixture(scope="module")
def tab():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=_QUIET)
        yield browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page from a file, and returns all that it requested, logged, threw or popped up."""
    events = []
    listeners = {
        "request": lambda request: events.append(request.url),
        "console": lambda message: events.append(message.text),
        "pageerror": events.append,
        "dialog": lambda dialog: (events.append(dialog.message), dialog.dismiss()),
    }
    for name, listener in listeners.items():
        tab.on(name, listener)

    def opened(html):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        return [event for event in events if event != path.as_uri()]

    yield opened
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)


@pytest.mark.parametrize("case", CASES)
def test_a_report_is_silent_and_fits_a_phone(tab, show, case):
    assert show(page_of(case)) == []
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert tab.evaluate(_BEYOND_THE_SCREEN) == []
    assert tab.evaluate(_UNREADABLE_LABELS) == []
    assert tab.locator("svg").count() == tab.locator("figure:has(svg) figcaption").count() > 0


@pytest.mark.parametrize("case", ["odd names", "class study"])
def test_names_are_shown_as_typed(tab, show, case):
    show(page_of(case))
    in_tables = [cell.split("\n")[0].strip() for cell in tab.locator("tbody th").all_inner_texts()]
    assert set(ODD_NAMES if case == "odd names" else [SCRIPT, MATHS]) <= set(in_tables)
    assert {SCRIPT, MATHS} <= set(tab.locator("svg text").all_text_contents())
    assert tab.locator("script").count() == 0


def test_a_gauge_is_drawn_to_scale_and_fits_a_phone(tab, show):
    document = result_of("nothing forgotten").document()
    summary = replace(document.summary, gauge=Gauge(Estimate(0.5, 0.25, 9.0)), chart=None)
    assert show(page(replace(document, summary=summary, sections=[]))) == []
    assert tab.evaluate(_BEYOND_THE_SCREEN) == []
    boxes = [each.bounding_box() for each in tab.locator(".track .end, .track .dot").all()]
    retraining, original, dot = (box["x"] + box["width"] / 2 for box in boxes)
    assert (dot - retraining) / (original - retraining) == pytest.approx(0.5, abs=0.01)


def test_a_notebooks_own_page_keeps_its_look(tab, show):
    """Here no content policy stands behind the escaping."""
    around = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><h1>a</h1><p>b</p>'
    looks = """() => [...document.querySelectorAll("body, body > h1, body > p")].map(getComputedStyle)
        .map(style => [style.font, style.color, style.margin, style.strokeLinejoin])"""
    show(around)
    before = tab.evaluate(looks)
    assert show(around + result_of("odd names")._repr_html_()) == []
    assert tab.evaluate(looks) == before
    assert tab.locator(".vestige h1").count() == 1
