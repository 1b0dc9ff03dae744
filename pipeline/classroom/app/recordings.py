"""Sound that comes from the browser. It is on the disk before anything is said to be saved, or is scored."""

import os
import struct
import time
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.audio.decode import MAX_MINUTES
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.paths import own_recording, sound_copy

HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")  # That of a WAV file of 16-bit samples.
UNKNOWN_SIZE = 0xFFFFFFFF  # A player takes this to mean that the samples go on to the end of the file.
RATES = range(8_000, 192_001)
ABANDONED_SECONDS = 15  # A recording that gets no sound for this long is taken to have ended.


def start_file(records: Records, reading: int, rate: int) -> None:
    """Begin a WAV file that is playable however it is cut off."""
    if rate not in RATES:
        raise OrfkitError(
            f"A microphone at {rate} Hz cannot be used. Choose another in the browser's settings."
        )
    path = records.folder / own_recording(reading)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(0o600)
    path.write_bytes(
        HEADER.pack(
            b"RIFF", UNKNOWN_SIZE, b"WAVE", b"fmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", UNKNOWN_SIZE
        )
    )
    records.update("readings", reading, recording=True)


def recorded_seconds(path: Path) -> float:
    with path.open("rb") as file:
        bytes_per_second: int = HEADER.unpack(file.read(HEADER.size))[8]
    return (path.stat().st_size - HEADER.size) / bytes_per_second


def add_samples(records: Records, reading: int, offset: int, samples: bytes, last: bool) -> None:
    """Write samples at their place in the file, so that a piece which is sent twice changes nothing."""
    row = records.get("readings", reading)
    path = records.folder / own_recording(reading)
    if not row["audio"].startswith("recording-") or not 0 <= offset <= path.stat().st_size - HEADER.size:
        raise OrfkitError("This sound does not follow on from what is saved. Record the reading again.")
    if recorded_seconds(path) > 60 * MAX_MINUTES:
        raise OrfkitError(f"A recording may last {MAX_MINUTES} minutes.")
    if not row["recording"] and HEADER.size + offset + len(samples) > path.stat().st_size:
        # It was given up for abandoned, perhaps while the server was down, and is now scored again.
        with records.transaction():
            records.update("readings", reading, recording=True)
            records.run("DELETE FROM hearings WHERE reading = ?", reading)
            (records.folder / sound_copy(reading)).unlink(missing_ok=True)
            recount(records, reading)
    with path.open("r+b") as file:
        file.seek(HEADER.size + offset)
        file.write(samples)
        file.flush()
        os.fsync(file.fileno())
    if last:
        records.update("readings", reading, recording=False)


def end_abandoned(records: Records) -> None:
    for reading in records.column("SELECT id FROM readings WHERE recording"):
        path = records.folder / own_recording(reading)
        if not path.exists() or time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
            records.update("readings", reading, recording=False)
