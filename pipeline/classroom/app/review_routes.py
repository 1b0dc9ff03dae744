"""The pages that show the records, and correcting a reading."""

import io
from pathlib import Path
from typing import Any

from flask import Response, request, send_from_directory

from orfkit.heads.data.table_files import write_csv
from orfkit.pipeline.classroom.app.context import (
    MOST_CHOICES,
    background,
    choices,
    pages,
    records,
    site,
    whole_number,
)
from orfkit.pipeline.classroom.pages import class_pages, pupil_pages
from orfkit.pipeline.classroom.pages.marks import mark
from orfkit.pipeline.classroom.pages.site import number, plain
from orfkit.pipeline.classroom.pages.tables import pupil_table, reading_table
from orfkit.pipeline.classroom.records.changes import change, undo
from orfkit.pipeline.classroom.records.pupils import load_pupil, search_pupils
from orfkit.pipeline.classroom.records.readings import Reading, load_reading, word_list_checksum
from orfkit.pipeline.classroom.records.results import doubtful_words
from orfkit.pipeline.classroom.summaries.queue import Waiting, first_minutes, listening_queue
from orfkit.pipeline.classroom.summaries.selection import SAMPLED_READINGS, detail_columns
from orfkit.pipeline.corpus.reader_names import READER_COLUMNS
from orfkit.pipeline.paths import sound_copy


def _grouping(default: str = "") -> tuple[str, ...]:
    columns = request.args.get("by", default).split(",")
    return tuple(column for column in columns[:5] if column not in ("", "round") and '"' not in column)


def _columns() -> list[str]:
    return sorted(set(detail_columns(records(), SAMPLED_READINGS)) - {"round", *READER_COLUMNS})


@pages.get("/", endpoint="class")
def class_page() -> str:
    given = {name: request.args.get(name, "") for name in ("round", "group", "search")}
    return class_pages.class_page(site(_grouping()), page=whole_number("page", 1), **given)


@pages.get("/summary")
def summary() -> str:
    columns = _columns()
    default = next((column for column in ("school", "class") if column in columns), "")
    return class_pages.summary_page(site(_grouping(default)), whole_number("page", 1), columns)


@pages.get("/agreement")
def agreement() -> str:
    return class_pages.agreement_page(site(_grouping()), whole_number("page", 1), _columns())


@pages.get("/<any(pupils, readings):name>.csv")
def table(name: str) -> Response:
    text = io.StringIO()
    write_csv(text, pupil_table(site()) if name == "pupils" else reading_table(site()))
    return Response(text.getvalue(), mimetype="text/csv")


@pages.get("/pupils/<int:id>")
def pupil(id: int) -> str:
    return pupil_pages.pupil_page(site(), id, whole_number("page", 1))


@pages.get("/pupils/<int:id>/sheet")
def parent(id: int) -> str:
    return pupil_pages.parent_page(site(), id)


@pages.get("/pupils")
def pupil_options() -> str:
    found = search_pupils(records(), request.args.get("search", ""), MOST_CHOICES)
    return site().render("app/pupil_options.html", choices=found, pupil=None)


@pages.get("/readings/<int:id>")
def reading(id: int) -> str:
    return pupil_pages.reading_page(
        site(), load_reading(records(), id), trouble=background().trouble, **choices()
    )


@pages.get("/readings/<int:id>/sound")
def sound(id: int) -> Response:
    return send_from_directory(records().folder, sound_copy(id), mimetype="audio/mpeg")


@pages.get("/scripts/<name>")
def script(name: str) -> Response:
    return send_from_directory(Path(__file__).with_name("static"), name, mimetype="text/javascript")


def _answer(now: Reading) -> dict[str, Any]:
    """Return what a page needs to show a reading again without being reloaded."""
    if now.hearing is None:
        background().wake()
    html = pupil_pages.reading_page(
        site(), now, "reading_body.html", trouble=background().trouble, **choices()
    )
    return {
        "html": html,
        "wcpm": number(now.result.counts.get("wcpm")),
        "sound": pupil_pages.sound_link(site(), now.id),
    }


@pages.get("/readings/<int:id>/body")
def reading_body(id: int) -> dict[str, Any]:
    now = load_reading(records(), id)
    if now.hearing is None:
        return {"waiting": plain(background().trouble) or "The sound is saved. Scoring…"}
    return _answer(now)


@pages.post("/readings/<int:id>/changes")
def save_change(id: int) -> dict[str, Any]:
    kind, value, word_list = (request.form.get(name, "") for name in ("kind", "value", "word_list"))
    now = change(records(), id, kind, value, whole_number("word", -1), word_list)
    return _answer(now) | {"change": now.changes[-1].id}


@pages.post("/readings/<int:id>/undo")
def undo_change(id: int) -> dict[str, Any]:
    return _answer(undo(records(), id, whole_number("change")))


@pages.get("/queue")
def queue() -> str:
    waiting = listening_queue(records())
    items = list(map(_queue_item, first_minutes(waiting)))
    return site().render("app/queue.html", items=items, more=len(waiting) - len(items))


def _queue_item(waiting: Waiting) -> dict[str, Any]:
    now = load_reading(records(), waiting.reading)
    doubts = []
    if now.hearing and not waiting.flagged:
        words = mark(now.hearing, now.result.timed)
        for index in doubtful_words(now):
            before, after = words[max(0, index - 1) : index], words[index + 1 : index + 2]
            around = [*before, words[index], *after]
            doubts.append(
                {
                    "index": index,
                    "word": words[index].text,
                    "before": "".join(word.text for word in before),
                    "after": "".join(word.text for word in after),
                    "play": (min(word.play[0] for word in around), max(word.play[1] for word in around)),
                }
            )
    return {
        "waiting": waiting,
        "row": class_pages.reading_rows(records(), [now.id])[0],
        "pupil": load_pupil(records(), now.pupil),
        "sound": pupil_pages.sound_link(site(), now.id),
        "word_list": word_list_checksum(now.hearing),
        "doubts": doubts,
    }
