"""However the records grow, pages stay small and a report has only pages with something on them."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from orfkit import pipeline
from orfkit.pipeline.classroom.marking.hearing import CONTOUR_SHIFT, Hearing
from orfkit.pipeline.classroom.pages import pupil_pages
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.entering import Arrival, add_passage, enter, store_hearing
from orfkit.pipeline.classroom.records.pupils import add_pupil
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.corpus.reader_names import Reader

PAGE_LIMIT = 2_000_000


def hearing_of(count):
    """A reading of this many words at three a second, with a pause after every tenth."""
    starts = np.arange(count) / 3
    said = {"said": ["garden"] * count, "start": starts.tolist(), "end": (starts + 0.3).tolist()}
    same = {
        "word": "garden",
        "status": "correct",
        "confidence": 0.9,
        "late": False,
        "told": False,
        "break_after": "",
    }
    words = said | {name: [cell] * count for name, cell in same.items()}
    words["pause_after"] = [0 if index % 10 else 0.4 for index in range(count)]
    spoken = said | {"kind": ["word"] * count, "index": list(range(count))}
    steps = int(count / 3 / CONTOUR_SHIFT)
    return Hearing("", words, spoken, 0, count / 3, count / 3, pitch=[200] * steps, loudness=[60] * steps)


def fill(readings, words=5):
    """Enter a reading for each pair of a pupil's name, which is also her school's, and a day's number."""
    with Records("work/classroom", create=True) as records, records.transaction():
        passage = add_passage(records, "", "garden " * words)
        pupils = {name: add_pupil(records, Reader(name=name), {"school": name}) for name in dict(readings)}
        for number, (name, day) in enumerate(readings):
            day = str(date(2020, 1, 1) + timedelta(day))
            arrival = Arrival(
                str(number), name, "", np.inf, pupil=pupils[name], passage=passage, round=day, date=day
            )
            id = enter(records, arrival)
            store_hearing(records, id, passage, hearing_of(words))
            recount(records, id)


def test_schools_that_read_on_different_days_get_one_page_each():
    fill([(f"School {day}", day) for day in range(12)])
    assert len(list(pipeline.report(by="school").path.glob("pages/class-*"))) == 12


def test_the_longest_passage_fits_on_a_small_page():
    fill([("Ada", 0)], words=10_000)
    (page,) = pipeline.report().path.glob("pages/reading-*")
    assert page.read_text().count('class="word correct"') == 10_000
    assert page.stat().st_size < PAGE_LIMIT


def test_many_rounds_go_on_over_several_pages_and_every_one_is_reached(monkeypatch):
    monkeypatch.setattr(pupil_pages, "MOST_READINGS", 50)
    fill([("Ada", day) for day in range(120)])
    pages = Path(pipeline.report(by="school").path, "pages")
    counts = {kind: len(list(pages.glob(f"{kind}-*"))) for kind in ("summary", "class", "pupil", "reading")}
    assert counts == {
        "summary": 1,
        "class": 120,
        "pupil": 3,
        "reading": 120,
    }  # The first summary is report.html.
    assert max(page.read_text().count("<a ") for page in pages.glob("class-*")) < 50
