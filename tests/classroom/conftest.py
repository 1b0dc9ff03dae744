import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from classrooms import RECORDINGS, ROWS, Server, copy, lay_out, score_round
from corpora import write_rows
from playwright.sync_api import sync_playwright

from orfkit import pipeline


@pytest.fixture(scope="session")
def _heard(tmp_path_factory, listener):
    """The cache of `score` with the school's audio in it, under no child's name."""
    with chdir(tmp_path_factory.mktemp("heard")):
        rows = [
            {"file": copy(name, f"{name}.opus"), "text": ROWS[name]["text"]} for name in RECORDINGS.values()
        ]
        pipeline.score(write_rows("all.csv", rows), records=False, audio=False)
        (listed,) = Path("work/score/caches").glob("*/results.txt")
        listed.unlink()
        return Path("work/score/caches").resolve()


@pytest.fixture
def unscored(_heard):
    """The school's files in the working folder. Scoring them needs no encoder."""
    shutil.copytree(_heard, "work/score/caches")
    lay_out()


@pytest.fixture
def school(unscored):
    """Both rounds in the records. Gives what `score` returned for each."""
    return {name: score_round(name) for name in ("fall", "winter")}


@pytest.fixture
def serve():
    """Starts `orfkit serve`. Unless it is to score, its model is a missing folder, which saves loading one."""
    servers = []

    def start(*arguments, scoring=False, **options):
        servers.append(Server(*arguments, *(() if scoring else ("--model", "./no-model")), **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture(scope="module")
def chromium():
    """A function that starts Chromium with some flags."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(chromium):
    """A page that may load only from disk or from this machine, and may raise nothing."""
    browser, faults = chromium(), []
    page = browser.new_context().new_page()
    local = ("file:", "data:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    browser.close()
    assert not faults
