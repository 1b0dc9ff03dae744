"""The classroom's records as a rated corpus, with numbers in place of the children's names."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.heads.data.ratings import find_targets, rater_columns
from orfkit.pipeline.corpus.manifest import Table, table_of
from orfkit.pipeline.paths import RECORDS_FILE, sound_copy

KEPT_DETAILS = ("school", "class", "grade", "season", "age", "gender")


def is_records(folder: Path) -> bool:
    return (folder / RECORDS_FILE).is_file()


def corpus_speaker(pupil: int) -> str:
    """Return what the `speaker` column calls a pupil of the records."""
    return f"pupil-{pupil}"


def read_records(folder: Path) -> Table:
    """Return a row for each reading that has its sound.

    The ratings are those made in the app or, if there are none, those that came with the recordings.
    """
    with closing(sqlite3.connect(folder / RECORDS_FILE)) as database:
        readings = database.execute(
            "SELECT reading, pupil, round, details, passages.name, text FROM results "
            "LEFT JOIN passages ON passages.id = passage WHERE NOT excluded ORDER BY reading"
        ).fetchall()
        ratings = database.execute("SELECT reading, scale, rater, value FROM ratings").fetchall()
    rows = {}
    for reading, pupil, round_name, details, passage, text in readings:
        if (folder / sound_copy(reading)).exists():
            row = {"id": f"reading-{reading}", "file": sound_copy(reading), "speaker": corpus_speaker(pupil)}
            rows[reading] = row | {"round": round_name, "passage": passage or "", "text": text or ""}
            given = {name: [cell] for name, cell in json.loads(details).items()}
            kept = list(KEPT_DETAILS)
            if not ratings:
                kept += [column for target in find_targets(given) for column in rater_columns(given, target)]
            rows[reading] |= {name: given[name][0] for name in kept if name in given}
    for reading, scale, rater, value in ratings:
        if reading in rows:
            rows[reading][f"{scale}_{rater}"] = f"{value:g}"
    if not rows:
        raise OrfkitError(
            f"{folder}: these records hold no reading yet. Add some with `orfkit score` or `serve`."
        )
    return table_of(rows.values())
