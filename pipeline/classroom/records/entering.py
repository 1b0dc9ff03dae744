"""Entering a reading, its passage and the machine's marks. The same audio is always the same reading."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from orfkit.cache.files import digest
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.records.changes import change
from orfkit.pipeline.classroom.records.database import Records, as_json
from orfkit.pipeline.classroom.records.pupils import add_pupil, load_pupil
from orfkit.pipeline.classroom.records.readings import NO_PASSAGE, printed_words, word_list_checksum
from orfkit.pipeline.classroom.records.rounds import today
from orfkit.pipeline.corpus.reader_names import Reader


@dataclass(frozen=True)
class Arrival:
    """A recording on its way into the records. Whatever is left blank keeps the value from an earlier scoring."""

    audio: str  # The checksum of its audio, or "" if the file could not be read.
    label: str
    file: str
    limit: float
    segment: tuple[float, float] = (0, 0)
    pupil: int | None = None
    unmatched: str = ""  # Why it has no pupil, if one was sought.
    passage: int = NO_PASSAGE
    round: str = ""
    default_round: str = ""
    date: str = ""
    details: Mapping[str, str] = field(default_factory=dict)


def add_passage(records: Records, name: str, text: str) -> int:
    """Return the number of the passage with this text, adding it if it is new. Its first words can name it."""
    if not text:
        return NO_PASSAGE
    known = records.value("SELECT id FROM passages WHERE text = ?", text)
    return int(known or records.insert("passages", name=name or " ".join(text.split()[:4]) + "…", text=text))


def enter(records: Records, arrival: Arrival) -> int:
    """Add a reading or bring it up to date, and return its number. It must then be counted with `recount`."""
    new_round = arrival.round or arrival.default_round or today()
    # A row whose file is missing holds the place of its reading in that round, until the file turns up.
    place = [arrival.file or arrival.label, list(map(float, arrival.segment))]
    stand_in = f"missing-{digest([place, arrival.round, arrival.date])}"
    earlier = records.row(
        "SELECT * FROM readings WHERE audio IN (?, ?) ORDER BY audio = ?", arrival.audio, stand_in, stand_in
    )
    before: dict[str, Any] = dict(
        earlier
        or {
            "pupil": None,
            "unmatched": "",
            "passage": NO_PASSAGE,
            "round": new_round,
            "date": today(),
            "details": "{}",
        }
    )
    details = json.loads(before["details"]) if arrival.pupil in (None, before["pupil"]) else {}
    details.update(arrival.details)
    pupil = arrival.pupil or before["pupil"]
    if pupil is None:
        name = Reader.of(details)
        pupil = add_pupil(records, name if name.is_named else Reader(name=arrival.label), {}, known=False)
    current = load_pupil(records, pupil)
    details = {
        name: current.details[name] for name in ("school", "class") if name in current.details
    } | details
    cells = {
        "audio": arrival.audio or stand_in,
        "label": arrival.label,
        "file": arrival.file,
        "segment_start": arrival.segment[0],
        "segment_end": arrival.segment[1],
        "pupil": pupil,
        "unmatched": "" if current.known else arrival.unmatched or before["unmatched"],
        "passage": arrival.passage or before["passage"],
        "round": arrival.round or before["round"],
        "date": arrival.date or before["date"],
        "details": as_json(details),
        "time_limit": arrival.limit,
    }
    if earlier is None:
        id = records.insert("readings", **cells)
    else:
        id = earlier["id"]
        records.update("readings", id, **cells)
        if pupil != earlier["pupil"]:
            records.run("DELETE FROM pupils WHERE id = ? AND NOT known", earlier["pupil"])
    _exclude_earlier_versions(records, pupil, details)
    return id


def _exclude_earlier_versions(records: Records, pupil: int, details: Mapping[str, str]) -> None:
    """Stop counting what a pupil handed in for a Teams assignment, once she has handed it in again."""
    if not details.get("info_version", "").isdecimal():
        return
    for id in records.column(
        "SELECT reading FROM results WHERE pupil = ? AND json_extract(details, '$.assignment') = ? "
        "AND CAST(json_extract(details, '$.info_version') AS INTEGER) < ? "
        "AND NOT EXISTS (SELECT 1 FROM changes WHERE changes.reading = results.reading AND kind = 'excluded')",
        pupil,
        details.get("assignment"),
        int(details["info_version"]),
    ):
        if json.loads(records.get("readings", id)["details"]).get("info_version") != details["info_version"]:
            change(records, id, "excluded", "yes")


def store_hearing(records: Records, reading: int, passage: int, hearing: Hearing) -> None:
    """Replace the machine's marks of a reading with one passage. A person's are kept apart, and are not touched."""
    records.run("REPLACE INTO hearings VALUES (?, ?, ?)", reading, passage, hearing.to_bytes())
    records.run(
        "INSERT OR IGNORE INTO word_lists VALUES (?, ?)",
        word_list_checksum(hearing),
        as_json(printed_words(hearing)),
    )
