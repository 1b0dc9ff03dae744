"""Recording in the browser, and taking files that are dropped in."""

import shutil
import uuid
from datetime import date
from pathlib import PurePosixPath
from typing import Any

from flask import Response, request

from orfkit.cache import OrfkitError
from orfkit.cache.files import checksum, publish, temporary_file
from orfkit.pipeline.audio import decode
from orfkit.pipeline.classroom.app import recordings
from orfkit.pipeline.classroom.app.context import (
    MAX_UPLOAD,
    background,
    choices,
    pages,
    records,
    site,
    whole_number,
)
from orfkit.pipeline.classroom.intake import NOT_ON_ROSTER, SEVERAL_PUPILS
from orfkit.pipeline.classroom.records.changes import checked_text
from orfkit.pipeline.classroom.records.entering import Arrival, enter
from orfkit.pipeline.classroom.records.pupils import TRAITS, Register, load_pupil
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.classroom.records.roster import RosterIndex
from orfkit.pipeline.classroom.records.rounds import list_rounds, today
from orfkit.pipeline.paths import SCRATCH, own_recording
from orfkit.pipeline.reading.text.passage import parse_passage

SAME_ROUND_DAYS = 14  # The form offers the latest round again for this long.


def latest_choices() -> dict[str, object]:
    """Return the round, season and passage that the next reading most likely has."""
    last = records().row("SELECT round, season, passage, date FROM results ORDER BY reading DESC LIMIT 1")
    likely: dict[str, object] = {"round": today(), "season": "", "passage": last and last["passage"]}
    for name, day in list_rounds(records())[-1:]:
        if abs((date.today() - date.fromisoformat(day)).days) <= SAME_ROUND_DAYS:
            likely |= {"round": name, "season": last["season"] if last and last["round"] == name else ""}
    return likely


@pages.get("/record")
def record() -> str:
    id = whole_number("pupil", 0)
    pupil = load_pupil(records(), id) if id else None
    return site().render(
        "app/record.html",
        pupil=pupil,
        latest=latest_choices(),
        limit=background().limit,
        trouble=background().trouble,
        max_bytes=MAX_UPLOAD,
        **choices(),
    )


@pages.get("/passage")
def passage_text() -> Response:
    """Return a passage as a child should see it, without an examiner's counts and labels."""
    passage = parse_passage(records().get("passages", whole_number("id"))["text"])
    body = "".join(("\n\n" if word.starts_paragraph else " ") + word.printed for word in passage.words)
    return Response("\n\n".join([*passage.heading, body.strip()]), mimetype="text/plain")


def _enter(audio: str, label: str, pupil: int | None, unmatched: str = "") -> int:
    """Enter a reading that is yet to be scored, with the details in the request."""
    known = load_pupil(records(), pupil).details if pupil else {}
    details = {name: cell for name, cell in known.items() if name in (*TRAITS, "grade")}
    for name in ("grade", "season"):
        if typed := checked_text(request.values.get(name, ""), name, required=False):
            details[name] = typed
    arrival = Arrival(
        audio=audio,
        label=label,
        file="",
        limit=background().limit,
        pupil=pupil,
        unmatched=unmatched,
        passage=records().get("passages", whole_number("passage"))["id"],
        round=checked_text(request.values.get("round", ""), "round", required=False),
        details=details,
    )
    return recount(records(), enter(records(), arrival)).id


@pages.post("/recordings")
def start_recording() -> dict[str, Any]:
    name = f"recording-{uuid.uuid4().hex}"
    with records().transaction():
        id = _enter(name, name, whole_number("pupil"))
        recordings.start_file(records(), id, whole_number("rate"))
    return {"address": site().link("reading", id=id), "stop_at": background().stop_at(id)}


@pages.put("/readings/<int:id>/sound")
def add_sound(id: int) -> dict[str, Any]:
    recordings.add_samples(records(), id, whole_number("offset"), request.get_data(), "last" in request.args)
    background().wake()
    return {"stop_at": background().stop_at(id), "began": id in background().began}


@pages.post("/uploads")
def upload() -> dict[str, Any]:
    label = PurePosixPath(checked_text(request.args.get("name", ""), "file's name")).stem
    scratch = records().folder / SCRATCH
    scratch.mkdir(mode=0o700, exist_ok=True)
    with temporary_file(scratch) as path:
        path.touch(0o600)
        with path.open("wb") as file:
            shutil.copyfileobj(request.stream, file)
        decode.estimate_seconds(path)  # This refuses what is not sound, or is too long.
        audio = checksum(path)
        if records().value("SELECT 1 FROM erased_audio WHERE audio = ?", audio):
            raise OrfkitError("it was erased, and is not taken in again.")
        pupil, unmatched = whole_number("pupil", 0) or None, ""
        if pupil is None:
            pupil, unmatched = _pupil_named_by(label)
        with records().transaction():
            if known := records().value("SELECT id FROM readings WHERE audio = ?", audio):
                return {
                    "address": site().link("reading", id=known),
                    "note": "already in the records, and left as it is",
                }
            id = _enter(audio, label, pupil, unmatched)
            final = records().folder / own_recording(id)
            final.parent.mkdir(mode=0o700, exist_ok=True)
            publish(path, final)
    background().wake()
    note = f"saved for {load_pupil(records(), pupil).title}" if pupil else "saved; open it to say whose it is"
    return {"address": site().link("reading", id=id), "note": note}


def _pupil_named_by(label: str) -> tuple[int | None, str]:
    """Return the pupil whose name or id a file bears, or else None and the reason."""
    pupils = Register(records()).pupils
    titles = [*records().column("SELECT name FROM passages"), request.args.get("round", "")]
    roster = RosterIndex([{"pupil_id": pupil.code, "name": pupil.name} for pupil in pupils], titles)
    found = roster.find({"id": label, "file": ""})
    if len(found) == 1:
        return pupils[found[0]].id, ""
    return None, SEVERAL_PUPILS if found else NOT_ON_ROSTER
