"""What a person decides: corrections, which keep their history and can be undone, and ratings."""

import json
import math
import re
from datetime import date, datetime
from typing import NamedTuple

from orfkit.cache import OrfkitError
from orfkit.heads.data.ratings import find_targets
from orfkit.pipeline.classroom.marking.corrections import MARKS
from orfkit.pipeline.classroom.records.database import Records, as_json
from orfkit.pipeline.classroom.records.readings import Reading, load_reading, word_list_checksum
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.reading import counting

MAX_TEXT = 200
MAX_STEPS = 11  # The most values that a rating scale may have.


class Scale(NamedTuple):
    name: str
    low: int
    high: int
    description: str


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def change(records: Records, id: int, kind: str, typed: str, word: int = 0, word_list: str = "") -> Reading:
    """Save one change to a reading, and return the reading as it then stands.

    For a "mark" or the "last" word, `word` is its index in the list that has the checksum `word_list`. That is the
    list which the person saw, even if the passage has been edited since.
    """
    with records.transaction():
        reading = load_reading(records, id)
        place: dict[str, object] = {}
        if kind in ("mark", "last"):
            words = records.value("SELECT words FROM word_lists WHERE checksum = ?", word_list)
            if words is None or not 0 <= word < len(json.loads(words)):
                raise OrfkitError("The passage has no such word. Load the page again.")
            place = {"word_list": word_list, "word": word}
            timed = (
                reading.result.timed
                if kind == "mark" and word_list == word_list_checksum(reading.hearing)
                else None
            )
            if timed and timed.words["status"][word] == counting.NOT_REACHED:
                raise OrfkitError(
                    "That word was not reached. If the child read it in time, first make it the last word."
                )
        value = _checked_value(records, reading, kind, typed.strip())
        records.insert("changes", reading=id, kind=kind, value=as_json(value), made=_now(), **place)
        return recount(records, id)


def _checked_value(records: Records, reading: Reading, kind: str, typed: str) -> object:
    if kind == "mark" and typed in MARKS:
        return typed
    if kind == "last":
        return f"{reading.limit:g}"
    if kind in ("checked", "excluded") and typed in ("yes", "no"):
        return typed == "yes"
    if kind in ("pupil", "passage") and typed.isdecimal():
        return records.get(f"{kind}s", int(typed))["id"]
    if kind in ("round", "grade", "season"):
        return checked_text(typed, kind, required=kind == "round")
    try:
        if kind == "date":
            return date.fromisoformat(typed).isoformat()
        if kind == "start":
            length = reading.hearing.recording_end - reading.hearing.origin if reading.hearing else math.inf
            if 0 <= float(typed) < length:
                return float(typed)
    except ValueError:
        pass
    remedy = {"start": "Give the seconds from the start of the recording.", "date": "Write it as 2027-01-31."}
    raise OrfkitError(
        f"'{typed[:MAX_TEXT]}' cannot be the {kind}. {remedy.get(kind, 'Choose one from the list.')}"
    )


def checked_text(typed: str, what: str, required: bool = True) -> str:
    """Return a short text that a person typed, with its spacing made plain."""
    text = " ".join(typed.split())
    if len(text) > MAX_TEXT or (required and not text):
        raise OrfkitError(f"Give the {what}, in at most {MAX_TEXT} characters.")
    return text


def undo(records: Records, id: int, change_id: int) -> Reading:
    """Take back one change. It stays in the history."""
    with records.transaction():
        records.get("changes", change_id)
        records.run(
            "UPDATE changes SET undone = ? WHERE id = ? AND reading = ? AND undone IS NULL",
            _now(),
            change_id,
            id,
        )
        return recount(records, id)


def list_scales(records: Records) -> list[Scale]:
    return [Scale(*row) for row in records.rows("SELECT * FROM scales ORDER BY rowid")]


def add_scale(records: Records, typed_name: str, low: int, high: int, description: str) -> str:
    """Add a rating scale of whole numbers, and return its name, which `train` takes as --target."""
    name = "_".join(re.findall(r"[^\W_]+", checked_text(typed_name, "scale's name").lower()))
    if name == "wcpm" or find_targets({f"{name}_1": ["1"]}) != [name] or not name:
        raise OrfkitError(f"'{typed_name}' cannot name a rating. Try a word such as fluency or expression.")
    if not 0 <= low < high < low + MAX_STEPS:
        raise OrfkitError(
            f"A scale rises from 0 or more, through at most {MAX_STEPS} whole numbers, such as 1 to 4."
        )
    with records.transaction():
        if name in [scale.name for scale in list_scales(records)]:
            raise OrfkitError(f"There is already a scale called {name}. Choose it, or give another name.")
        records.insert("scales", name=name, low=low, high=high, description=description.strip())
    return name


def rate(records: Records, id: int, scale: Scale, rater: str, value: int) -> None:
    """Save a rater's rating of a reading, in place of any earlier one of hers."""
    if not scale.low <= value <= scale.high:
        raise OrfkitError(f"{scale.name} runs from {scale.low} to {scale.high}.")
    name = checked_text(rater, "rater's name")
    with records.transaction():
        records.get("readings", id)
        records.run("INSERT OR IGNORE INTO raters (name) VALUES (?)", name)
        records.run(
            "REPLACE INTO ratings SELECT ?, ?, id, ? FROM raters WHERE name = ?", id, scale.name, value, name
        )
        recount(records, id)
