"""The report's files in a real browser, opened from disk."""

import io
import os
import shutil
import stat
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from queue import Queue
from urllib.parse import unquote

import pytest
from classrooms import HOSTILE, reading_called, score_round
from corpora import orfkit, read_rows, wait_until, write_rows
from playwright.sync_api import expect
from pypdf import PdfReader

from orfkit import pipeline
from orfkit.pipeline.classroom.records.changes import change
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.readings import word_list_checksum


def open_file(page, path):
    page.goto(Path(path).resolve().as_uri())


def printed(page):
    return [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]


def test_the_class_is_in_order_of_need_with_its_reasons_and_names_stay_text(school, page):
    open_file(page, pipeline.report().path / "report.html")
    first = page.locator("tbody tr").first
    assert first.locator("th a").inner_text() == HOSTILE and page.locator("img").count() == 0
    assert (
        first.locator(".reasons").inner_text() == "slow, not improving" and "4, winter" in first.inner_text()
    )
    assert page.locator(".figures li").first.inner_text().split() == ["3", "children"]
    assert (
        "Ivy Absent" in page.locator("#absent").inner_text() and "`" not in page.locator("main").inner_text()
    )
    page.get_by_role("columnheader", name="WCPM").click()
    page.keyboard.press("Enter")
    wcpm = [int(text) for text in page.locator("td[data-label=WCPM] b").all_inner_texts()]
    assert wcpm == sorted(wcpm, reverse=True)


def test_play_becomes_pause_and_a_word_plays_alone_or_moves_the_reading_on(school, page):
    open_file(page, school["winter"].path / f"pages/reading-{reading_called('103').id}.html")
    word = page.locator(".word").nth(9)
    start, end = map(float, word.get_attribute("data-play").split())
    # Safari allows play() only inside the click, before the event has finished.
    page.evaluate(
        "() => { const real = player.play; player.play = () => ((window.during = event.type), real.call(player)) }"
    )
    word.click()
    page.wait_for_function("() => player.played.length && player.paused")
    first, last = page.evaluate("() => [player.played.start(0), player.played.end(0)]")
    assert (
        first == pytest.approx(start, abs=0.1)
        and end <= last < end + 1
        and page.evaluate("() => during") == "click"
    )

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#play")).to_contain_text("Pause")
    assert page.evaluate("() => player.currentTime") >= end
    page.locator(".word").nth(1).click()
    second_end = float(page.locator(".word").nth(1).get_attribute("data-play").split()[1])
    page.wait_for_function(f"() => player.currentTime > {second_end + 0.3} && !player.paused")
    expect(page.locator("#play")).to_be_in_viewport()
    page.keyboard.press("p")
    expect(page.locator("#play")).to_contain_text("Play")


def test_an_omitted_word_and_a_repeat_play_their_surroundings(unscored, page):
    kite = Path("passages/kite.txt")
    kite.write_text(
        kite.read_text()
        .replace("the barn", "the barn yesterday")
        .replace("string. She held on", "string. She on")
    )
    open_file(page, score_round("winter").path / f"pages/reading-{reading_called('101_Quixley').id}.html")
    for target in (".word.omitted", ".passage .extra"):
        start, end = map(float, page.locator(target).first.get_attribute("data-play").split())
        left, right = (
            page.locator(target)
            .first.locator(f"xpath={side}-sibling::*[@data-heard][1]")
            .get_attribute("data-play")
            .split()
            for side in ("preceding", "following")
        )
        assert start <= float(left[0]) + 0.06 and end >= float(right[1]) - 0.06
        page.locator(target).first.click()
        page.wait_for_function(f"() => player.paused && player.currentTime >= {end}")


def test_printing_gives_one_child_and_keeps_the_headings(school, page):
    folder, reading = pipeline.report().path, reading_called("101_Quixley")
    with Records("work/classroom") as records:
        change(records, reading.id, "mark", "misread", 2, word_list_checksum(reading.hearing))
    assert pipeline.report().path == folder
    open_file(page, folder / f"pages/reading-{reading.id}.html")
    (text,) = printed(page)
    assert "Quixley" in text and "Zoë" not in text and "Play" not in text and "“a” marked misread" in text
    assert (
        page.locator(".passage .misread b").first.evaluate("b => getComputedStyle(b).textDecorationLine")
        == "line-through"
    )

    open_file(page, folder / f"parents/{reading.pupil}.html")
    (text,) = printed(page)
    wcpm = f"{reading_called('101_Quixley').result.counts['wcpm']:.0f}"
    assert all(part in text for part in ("Quixley", "Grade 2", reading.date[:4], wcpm)) and "WCPM" not in text
    assert page.locator("a").count() == 0 and "Zoë" not in page.content()

    open_file(page, folder / "report.html")
    page.evaluate(
        "() => { const body = document.querySelector('tbody'); body.innerHTML = body.innerHTML.repeat(30) }"
    )
    sheets = printed(page)
    assert len(sheets) > 2 and all("Percentile" in sheet for sheet in sheets[:-1])


def test_one_pupils_report_holds_no_other_and_the_voices_are_private_or_left_out(school):
    assert orfkit("report", "--pupil", "zarbonne, quixley", "--out", "hers").returncode == 0
    everything = b"".join(path.read_bytes() for path in Path("hers").rglob("*.*"))
    assert b"Quixley" in everything and "Zoë".encode() not in everything and b"Absent" not in everything
    sounds = list(Path("hers").rglob("*.mp3"))
    assert len(sounds) == 2
    for path in [
        *sounds,
        Path("hers"),
        school["fall"].path,
        Path("work/classroom"),
        *Path("work/classroom").rglob("*"),
    ]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
    for silent in (pipeline.report(audio=False), score_round("fall", audio=False)):
        assert not list(silent.path.rglob("*.mp3")) and list(silent.path.rglob("reading-*.html"))


def test_groups_give_the_share_of_children_in_her_own_categories_in_each_round(school, page):
    cut_offs = [{"Grade": "", "Season": "", "Emerging": 0, "On track": 100, "Fluent": 150}]
    report = pipeline.report(by="school,round", benchmarks=write_rows("cuts.csv", cut_offs))
    open_file(page, report.path / "report.html")
    rows = [" ".join(text.split()) for text in page.locator("tbody tr").all_inner_texts()]
    assert [row.split()[:3] for row in rows] == [
        ["Elm", "fall", "1"],
        ["Elm", "winter", "1"],
        ["Oak", "fall", "2"],
        ["Oak", "winter", "2"],
    ]
    oak = [
        row
        for row in read_rows(report.path / "pupils.csv")
        if row["school"].lower() == "oak" and row["round"] == "fall"
    ]
    shares = [
        f"{50 * sum(row['category'] == name for row in oak)}%" for name in ("Emerging", "On track", "Fluent")
    ]
    assert rows[2].split()[4:7] == shares == ["50%", "0%", "50%"]
    page.get_by_role("link", name="Oak").last.click()
    assert page.locator("tbody tr").count() == 2 and page.title() == "Oak: winter"


def test_firefox_plays_a_word_and_stops(school, tmp_path_factory):
    """Playwright cannot drive a system's Firefox, so the page is given a script that clicks and reports back."""
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    if not (program and shutil.which("pulseaudio")):
        pytest.skip("Firefox and PulseAudio are not both installed")
    file = school["winter"].path / f"pages/reading-{reading_called('103').id}.html"
    reports = Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            reports.put(unquote(self.path[1:]))
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        script = f"""<script>
        const word = document.querySelectorAll(".word")[9];
        const tell = (text) => fetch("http://127.0.0.1:{server.server_port}/" + text);
        const times = () => [word.dataset.play, player.played.start(0), player.currentTime].join(" ");
        player.addEventListener("pause", () => tell(times()));
        player.addEventListener("error", () => tell(player.error.message));
        word.click();
        </script>"""
        file.write_text(file.read_text("utf-8").replace("Content-Security-Policy", "none") + script, "utf-8")
        profile = tmp_path_factory.mktemp("ff")  # A socket's path must be short.
        # It may play with no click, and has no network but this machine.
        preferences = {
            "media.autoplay.default": 0,
            "network.proxy.type": 1,
            "network.proxy.ssl": '"127.0.0.1"',
        }
        preferences |= {"network.proxy.ssl_port": server.server_port, "network.dns.disabled": "true"}
        (profile / "user.js").write_text("".join(f'user_pref("{k}", {v});\n' for k, v in preferences.items()))
        command = [program, "--headless", "--no-remote", "--profile", profile, file.resolve().as_uri()]
        # Firefox will not play without a sound card, so it is given one that goes nowhere.
        environment = os.environ | {"HOME": str(profile), "PULSE_SERVER": f"unix:{profile}/sound"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": environment}
        modules = [
            "-L",
            "module-null-sink",
            "-L",
            f"module-native-protocol-unix socket={profile}/sound auth-anonymous=1",
        ]
        speakers = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=120", "--use-pid-file=no", *modules], **quiet
        )
        wait_until((profile / "sound").exists, 60)
        firefox = subprocess.Popen(command, **quiet)
        try:
            report = reports.get(timeout=120)
        finally:
            for process in (firefox, speakers):
                process.terminate()
                process.wait()
            server.shutdown()
    assert report[0].isdigit(), report
    start, end, first, last = map(float, report.split())
    assert first == pytest.approx(start, abs=0.1) and end <= last < end + 3
