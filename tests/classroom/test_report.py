"""report.html in a real browser, opened from disk."""

import shutil
from pathlib import Path

import pytest
from corpora import read_rows, write_rows
from playwright.sync_api import sync_playwright

from orfkit import pipeline
from orfkit.pipeline.paths import SAMPLE

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def scores(tmp_path_factory, listener):
    root = tmp_path_factory.mktemp("report")
    rows = [row | {"file": SAMPLE.parent / row["file"]} for row in read_rows(SAMPLE)[::6]]
    rows = [row | {"school": HOSTILE if i < 6 else "Oak"} for i, row in enumerate(rows)]
    rows[0] |= {"speaker": HOSTILE, "text": rows[0]["text"] + " <b>=SUM(A1)</b>"}
    return pipeline.score(
        write_rows(root / "class.csv", rows), by="school", cache=root / "cache", out=root / "out"
    )


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, scores):
    """The first group's page, reached from the summary. It may load only files, and raise nothing."""
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.goto((scores.path / "report.html").as_uri())
    assert page.locator("tbody th").all_inner_texts() == [HOSTILE, "Oak"]
    page.get_by_role("link", name=HOSTILE).click()
    page.wait_for_load_state()
    yield page
    assert not faults
    page.close()


def wcpm(page):
    return [int(text) for text in page.locator("tbody td:nth-child(2)").all_inner_texts()]


def test_names_and_passages_stay_text(page):
    assert page.title() == f"Reading report: {HOSTILE}"
    assert page.locator("script").count() == 1 and page.locator("img").count() == 0
    assert "<b>=SUM(A1)</b>" in page.locator("#reading-1").inner_text()
    assert "no diagnosis" in page.locator(".caveat").inner_text()


def test_the_neediest_lead_and_a_heading_sorts(page, scores):
    expected = sorted(round(value) for value in scores.table["wcpm"][:6])
    assert wcpm(page)[0] == expected[0]
    page.get_by_role("button", name="WCPM").click()
    assert wcpm(page) == expected
    page.get_by_role("button", name="WCPM").click()
    assert wcpm(page) == expected[::-1]


def test_a_click_plays_that_word_and_stops(page):
    word = page.locator("#reading-2 button.word").nth(9)
    start, end = (float(word.get_attribute(f"data-{edge}")) for edge in ("start", "end"))
    word.click()
    page.wait_for_function("() => player.played.length && player.paused")
    first, last = page.evaluate("() => [player.played.start(0), player.played.end(0)]")
    assert first == pytest.approx(start, abs=0.1) and end <= last < end + 1


def test_miscues_show_without_colour_and_in_print(page, scores):
    page.emulate_media(media="print")
    own = scores.words[scores.words["id"].isin(scores.table["id"][:6])]
    misread = page.locator(".passage .misread b")
    assert misread.count() == (own["status"] == "misread").sum() > 0
    assert misread.first.evaluate("b => getComputedStyle(b).textDecorationLine") == "line-through"
    assert page.locator(".passage .pause").count() > 0 and page.locator(".hardest li").count() > 0
    assert not page.locator(".play").first.is_visible()
    assert page.pdf(path=Path("page.pdf")).startswith(b"%PDF")
