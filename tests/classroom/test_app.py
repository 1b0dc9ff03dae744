"""`orfkit serve` as a real process, used from Chromium and over HTTP."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from classrooms import HOSTILE, ROSTER, ROWS, audio, reading_called, traces_of
from corpora import ORFKIT, RATE, orfkit, write_rows, write_wav
from playwright.sync_api import expect

from orfkit.pipeline.audio import decode
from orfkit.pipeline.classroom.records.database import Records

expect.set_options(timeout=60_000)
KITE = ROWS["reader01-kite"]["text"]


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")


def shown_wcpm(page):
    return int(page.locator("#wcpm b").inner_text())


def test_only_this_machine_with_the_secret_is_let_in(school, serve):
    server = serve()
    listening = [
        c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"] and server.ask("")[0] == server.ask("readings/1/sound")[0] == 200
    form = {"kind": "checked", "value": "yes"}
    refused = [
        server.ask("/"),
        server.ask("/wrong/readings/1/sound"),
        server.ask("", headers={"Host": f"school.example:{server.port}"}),
        *(
            server.ask("readings/1/changes", form, headers={"Origin": origin})
            for origin in ("http://127.0.0.1:1", "null")
        ),
    ]
    assert {status for status, _ in refused} == {403} and not any(server.root in text for _, text in refused)
    assert (
        server.ask("scripts/..%2Fserver.py")[0]
        == server.ask("readings/999")[0]
        == server.ask(f"pupils/{10**30}")[0]
        == 404
    )
    assert server.ask("readings/1/changes", {"kind": "start", "value": "nan"})[0] == 400
    assert not reading_called("103").changes and "another orfkit serve" in orfkit("serve").stderr

    # The refusal comes before any of the upload has been sent.
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(
            f"POST {server.root}uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: 300000000\r\n\r\n".encode()
        )
        assert b" 413 " in connection.recv(100)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(120) == 0


def test_a_reading_is_put_right_by_keyboard_and_two_tabs_lose_nothing(school, serve, page):
    server, reading = serve(), reading_called("101_Quixley")
    other = page.context.new_page()
    for tab in (other, page):
        tab.goto(f"{server.address}readings/{reading.id}")
    machine = shown_wcpm(page)
    for key in ("ArrowRight", "ArrowRight", "m", "ArrowRight", "o"):
        page.keyboard.press(key)
    saved(page)
    assert shown_wcpm(page) == round(reading_called("101_Quixley").result.counts["wcpm"]) < machine
    assert page.evaluate("() => document.activeElement.dataset.word") == "2"

    other.get_by_label("A tap flips the mark").check()
    other.locator("[data-word='8']").click()
    saved(other)
    page.keyboard.press("u")
    saved(page)
    assert reading_called("101_Quixley").corrections.marks == {1: "misread", 8: "misread"}
    assert page.locator(".history li").count() == 3 and page.locator(".history s").count() == 1

    page.locator("[data-word='14']").click()
    page.keyboard.press("l")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("c")
    expect(page.locator("#status")).to_contain_text("Not saved: That word was not reached")
    assert "13 of 15 words correct in 60 s" in page.locator("#reading").inner_text()

    server.kill()
    page.keyboard.press("u")
    expect(page.locator("#status")).to_contain_text("Not saved: orfkit serve is not running")
    page.goto(f"{serve().address}readings/{reading.id}")
    assert shown_wcpm(page) == 13


def test_every_page_fits_a_phone_and_keeps_names_as_text(school, serve, page):
    server, reading = serve(), reading_called("103")
    server.mark(reading, 2)
    page.set_viewport_size({"width": 390, "height": 750})
    pupil = f"pupils/{reading.pupil}"
    paths = [
        "",
        "summary",
        "agreement",
        "queue",
        "rate",
        "record",
        "setup",
        pupil,
        f"{pupil}/sheet",
        f"{pupil}/erase",
    ]
    for path in [*paths, f"readings/{reading.id}"]:
        assert page.goto(server.address + path).status == 200
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 390, path
        assert page.locator("img").count() == 0 and "`" not in page.locator("main").inner_text()
    assert (
        HOSTILE in page.locator("h1").inner_text()
        and "Prosodic is expression" in page.locator("main").inner_text()
    )
    boxes = [word.bounding_box() for word in page.locator(".passage button").all()]
    assert min(min(box["width"], box["height"]) for box in boxes) >= 32
    assert HOSTILE in server.ask("pupils.csv")[1] and "time_remaining" in server.ask("readings.csv")[1]


def test_the_queue_shrinks_and_ratings_are_blind(school, serve, page):
    server = serve()
    page.goto(server.address + "queue")
    section = page.locator("section:has(.doubt)").first
    address, doubts = section.get_attribute("data-address"), section.locator(".doubt").count()
    section.locator("[data-play]").first.click()
    page.keyboard.press("m")
    saved(page)
    page.reload()
    assert page.locator(f"section[data-address='{address}'] .doubt").count() == doubts - 1

    page.goto(server.address + "rate")
    page.get_by_label("What is rated").fill("Expression")
    page.get_by_role("button", name="Add the scale").click()
    page.get_by_label("Your name").fill("Jo")
    page.keyboard.press("Enter")
    for done in range(2):
        expect(page.locator("main")).to_contain_text(f"rated {done} of 8")
        page.wait_for_load_state()
        assert not any(
            secret in page.locator("main").inner_html() for secret in ("WCPM", "Quixley", "Zoë", "misread")
        )
        page.keyboard.press("3")
    expect(page.locator("main")).to_contain_text("rated 2 of 8")
    with Records("work/classroom") as records:
        assert records.column("SELECT value FROM ratings") == [3, 3]


def test_one_button_erases_her_after_asking(school, serve, page):
    server = serve()
    page.goto(f"{server.address}pupils/{reading_called('101_Quixley').pupil}/erase")
    assert "2 recordings in" in page.locator("main").inner_text() and traces_of("quixley")
    page.get_by_role("button", name="Erase for good").click()
    expect(page.locator("h1")).to_have_text("Erased")
    assert not traces_of("quixley") and "Zoë" in server.ask("")[1]


def test_score_beside_serve_and_a_full_disk_lose_nothing_that_was_saved(school, serve):
    reading = reading_called("101_Quixley")
    size = Path("work/classroom/records.sqlite").stat().st_size
    server, marks = serve(), {}
    scoring = subprocess.Popen([ORFKIT, "score", "winter", "--text", "passages"], stdout=subprocess.DEVNULL)
    while scoring.poll() is None:
        word = len(marks) % 25
        marks[word] = "omitted" if marks.get(word) == "misread" else "misread"
        assert server.mark(reading, word, marks[word])[0] == 200
    assert scoring.returncode == 0 and reading_called("101_Quixley").corrections.marks == marks
    server.kill()
    Records("work/classroom").close()

    before = len(reading_called("101_Quixley").changes)
    server = serve(prefix=("prlimit", f"--fsize={size}"))
    answers = [server.mark(reading, 30) for _ in range(40)]
    assert answers[-1][0] == 507 and "disk is full" in answers[-1][1] and server.ask("")[0] == 200
    server.kill()
    assert len(reading_called("101_Quixley").changes) == before + sum(status == 200 for status, _ in answers)


def test_from_empty_records_to_a_recorded_reading(listener, serve, chromium):
    kite = decode.load(audio("reader01-kite"))
    microphone = write_wav("microphone.wav", np.r_[np.zeros(2 * RATE), kite, np.zeros(60 * RATE)]).resolve()
    browser = chromium(
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    )
    server, page = serve("--seconds", "20", scoring=True), browser.new_page()
    page.goto(server.address)
    page.get_by_role("link", name="Add your pupils").click()
    page.get_by_label("A roster").set_input_files(write_rows("roster.csv", ROSTER))
    page.get_by_role("button", name="Add the roster").click()
    for title, text in (("frog", ROWS["reader01-frog"]["text"]), ("kite", KITE)):
        page.get_by_label("Title").fill(title)
        page.get_by_label("Or its text").fill(text)
        page.get_by_role("button", name="Add the passage").click()

    # Files are dropped in, with the wrong passage at first.
    page.get_by_role("link", name="Record", exact=True).click()
    Path("notes.wav").write_text("not sound")
    Path("Zoe Muller.opus").write_bytes(audio("reader01-kite").read_bytes())
    page.locator("#files").set_input_files(["notes.wav", "Zoe Muller.opus"])
    expect(page.locator("#uploads")).to_contain_text("saved for Zoë Müller")
    assert "notes.wav: not saved: not audio" in page.locator("#uploads").inner_text()
    page.get_by_role("link", name="Zoe Muller.opus").click()
    expect(page.locator("#reading")).to_contain_text("No score: wrong passage")
    page.get_by_text("Put right the start").click()
    page.get_by_label("Passage").select_option(label="kite")
    page.get_by_role("button", name="Change the passage").click()
    expect(page.locator("#wcpm")).to_be_visible()
    from_file = shown_wcpm(page)

    page.goto(server.address + "record")
    page.get_by_label("Pupil").select_option(label="Quixley Zarbonne (101, Oak)")
    expect(page.locator("#text")).to_have_text(KITE)
    page.get_by_role("button", name="● Record").click()
    expect(page.locator("#advice")).to_contain_text("The level is good")
    expect(page.locator("#wcpm")).to_be_visible(timeout=150_000)
    recorded = server.scored(2)
    assert shown_wcpm(page) == pytest.approx(from_file, abs=12) and recorded.details["grade"] == "2"
    assert 20 < recorded.hearing.recording_end - recorded.hearing.spoken["start"][0] < 30

    # The tab is closed and the server is killed in the middle of another recording.
    page.goto(f"{server.address}record?pupil=2")
    page.get_by_role("button", name="● Record").click()
    page.wait_for_function("() => parseFloat(document.querySelector('#status').textContent) > 7")
    shown_as_saved = float(page.locator("#status").inner_text().split()[0])
    server.kill()
    browser.close()
    kept = serve(scoring=True).scored(3)
    assert kept.hearing.recording_end >= shown_as_saved - 0.05 and kept.result.counts["words_correct"] >= 3


def test_sound_that_is_sent_twice_or_late_is_kept_once(school, serve):
    server = serve()
    answer = json.loads(server.ask("recordings", {"pupil": 1, "passage": 1, "rate": RATE})[1])
    samples = (decode.load(audio("reader01-kite"))[: 2 * RATE] * 32767).astype("<i2").tobytes()
    for offset, end, last in ((0, 20_000, ""), (0, 40_000, "&last=1"), (40_000, None, "&last=1")):
        assert (
            server.ask(
                f"{answer['address']}/sound?offset={offset}{last}", method="PUT", body=samples[offset:end]
            )[0]
            == 200
        )
    assert server.ask(f"{answer['address']}/sound?offset=99999", method="PUT", body=b"00")[0] == 400
    assert len(decode.load(Path("work/classroom/recordings/9.wav"))) == 2 * RATE
