"""One reading as it stands now: as it came in, with a person's changes laid over it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Row
from typing import Any, NamedTuple

from orfkit.cache.files import digest
from orfkit.pipeline.classroom.marking.corrections import Corrections, matching_words
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.marking.result import Result, count_reading
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import TRAITS, load_pupil
from orfkit.pipeline.corpus.reader_names import READER_COLUMNS

NO_PASSAGE = 0
NOT_SCORED_YET = "not scored yet: `orfkit serve` is listening to it, or will when it next runs"


class Change(NamedTuple):
    """One decision by a person."""

    id: int
    kind: str
    value: Any
    word: str  # For a mark or a last word, the word as it was printed then.
    place: int | None  # That word's index now, or None if the passage no longer has it.
    made: str
    undone: str | None


@dataclass(frozen=True)
class Reading:
    id: int
    given: Row  # Its row of the table `readings`.
    pupil: int
    passage: int
    round: str
    date: str
    details: Mapping[str, str]
    excluded: bool
    checked: bool  # Whether a person has listened to it and agrees with its marks.
    hearing: Hearing | None  # None until the machine has heard it with this passage.
    changes: Sequence[Change]

    @property
    def limit(self) -> float:
        return float(self.given["time_limit"])

    @cached_property
    def corrections(self) -> Corrections:
        marks, start, last = {}, None, None
        for change in self.changes:
            if change.undone:
                continue
            if change.kind == "start":
                start = change.value
            elif change.kind == "mark" and change.place is not None:
                marks[change.place] = change.value
            # The last word says where one time limit fell, and nothing of any other limit.
            elif change.kind == "last" and change.place is not None and change.value == f"{self.limit:g}":
                last = change.place
        return Corrections(marks, start, last)

    @cached_property
    def result(self) -> Result:
        if self.hearing is None:
            return Result(NOT_SCORED_YET)
        return count_reading(self.hearing, self.limit, self.corrections)


def passage_text(records: Records, passage: int) -> str:
    return "" if passage == NO_PASSAGE else str(records.get("passages", passage)["text"])


def printed_words(hearing: Hearing | None) -> list[str]:
    return list(map(str, hearing.words.get("word", []))) if hearing else []


def word_list_checksum(hearing: Hearing | None) -> str:
    return digest(printed_words(hearing))


def load_reading(records: Records, id: int) -> Reading:
    given = records.get("readings", id)
    rows = records.rows("SELECT * FROM changes WHERE reading = ? ORDER BY id", id)
    decided = {row["kind"]: json.loads(row["value"]) for row in rows if not row["undone"]}
    now = dict(given) | decided
    stored = records.value(
        "SELECT hearing FROM hearings WHERE reading = ? AND passage = ?", id, now["passage"]
    )
    hearing = Hearing.from_bytes(stored) if stored else None

    details = json.loads(given["details"])
    if now["pupil"] != given["pupil"]:
        # The first pupil's name, school and class are not the second's.
        earlier = {*READER_COLUMNS, *load_pupil(records, given["pupil"]).details} - {"grade", "season"}
        details = {name: cell for name, cell in details.items() if name not in earlier}
        details |= {
            name: cell for name, cell in load_pupil(records, now["pupil"]).details.items() if name in TRAITS
        }
        grade = records.value(
            "SELECT grade FROM enrolments WHERE round = ? AND pupil = ?", now["round"], now["pupil"]
        )
        if grade := grade or details.get("grade") or load_pupil(records, now["pupil"]).details.get("grade"):
            details["grade"] = grade
    details |= {name: decided[name] for name in ("grade", "season") if name in decided}
    if now["passage"] != NO_PASSAGE:
        details["passage"] = records.get("passages", now["passage"])["name"]
    return Reading(
        id=id,
        given=given,
        pupil=now["pupil"],
        passage=now["passage"],
        round=now["round"],
        date=now["date"],
        details=details,
        excluded=decided.get("excluded", False),
        checked=decided.get("checked", False),
        hearing=hearing,
        changes=_changes(records, rows, printed_words(hearing)),
    )


def _changes(records: Records, rows: Sequence[Row], words: Sequence[str]) -> list[Change]:
    """Return the changes with each word found again in `words`, which may be an edited passage."""
    lists, matches = {}, {}
    for checksum in {row["word_list"] for row in rows} - {None}:
        lists[checksum] = json.loads(
            records.value("SELECT words FROM word_lists WHERE checksum = ?", checksum)
        )
        matches[checksum] = matching_words(lists[checksum], words)
    changes = []
    for row in rows:
        word, index = "", None
        if checksum := row["word_list"]:
            word, index = lists[checksum][row["word"]], matches[checksum].get(row["word"])
            earlier = [old for old in matches[checksum] if old < row["word"]]
            if row["kind"] == "last" and index is None and earlier:
                index = matches[checksum][max(earlier)]
        changes.append(
            Change(row["id"], row["kind"], json.loads(row["value"]), word, index, row["made"], row["undone"])
        )
    return changes
