"""Removing pupils and readings from the records, so that no byte of them is left."""

import json
import shutil
from collections.abc import Collection, Sequence

from orfkit.cache.files import TEMPORARY
from orfkit.pipeline.classroom.records.database import Records, as_json
from orfkit.pipeline.classroom.records.pupils import Pupil, Register
from orfkit.pipeline.classroom.records.readings import load_reading
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.paths import SCRATCH, own_recording, sound_copy


def remove(
    records: Records, pupils: Sequence[Pupil], readings: Collection[int], audio: Collection[str]
) -> None:
    """Remove these pupils and readings, and keep checksums so that neither they nor this audio come back."""
    with records.transaction():
        register = Register(records)
        for key in audio:
            records.run("INSERT OR IGNORE INTO erased_audio VALUES (?)", key)
        for id in readings:
            for name in (sound_copy(id), own_recording(id)):
                (records.folder / name).unlink(missing_ok=True)
            records.run("DELETE FROM readings WHERE id = ?", id)
        for pupil in pupils:
            records.run("DELETE FROM pupils WHERE id = ?", pupil.id)
            for reader in (pupil.reader, *pupil.former) if pupil.known else ():
                records.run("INSERT INTO erased_pupils VALUES (?, ?, ?, ?)", *register.scrambled(reader))
        records.run("DELETE FROM pupils WHERE NOT known AND id NOT IN (SELECT pupil FROM readings)")
    # A crash may have left a piece of anyone's sound in these.
    shutil.rmtree(records.folder / SCRATCH, ignore_errors=True)
    for leftover in records.folder.glob(f"*/{TEMPORARY}"):
        leftover.unlink(missing_ok=True)
    records.wipe_deleted()


def readings_changed_to(records: Records, pupil: int) -> list[int]:
    """Return the readings that a person has ever given to this pupil."""
    return records.column("SELECT reading FROM changes WHERE kind = 'pupil' AND value = ?", json.dumps(pupil))


def detach_other_readings(records: Records, pupil: int) -> None:
    """Take a pupil out of the readings that were once thought to be hers, and are now another child's."""
    with records.transaction():
        given = records.column("SELECT id FROM readings WHERE pupil = ?", pupil)
        for id in {*given, *readings_changed_to(records, pupil)}:
            now = load_reading(records, id)
            if now.pupil == pupil:
                continue
            records.run(
                "DELETE FROM changes WHERE reading = ? AND kind = 'pupil' AND value = ?",
                id,
                json.dumps(pupil),
            )
            if now.given["pupil"] == pupil:
                details = as_json({name: cell for name, cell in now.details.items() if name != "folder"})
                records.update(
                    "readings",
                    id,
                    pupil=now.pupil,
                    label=f"reading-{id}",
                    file="",
                    unmatched="",
                    details=details,
                )
            recount(records, id)
