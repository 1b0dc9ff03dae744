"""Checksums, and writing a file so that a crash leaves it whole or absent."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY = ".orfkit-*.tmp"


def checksum(path: Path) -> str:
    """The first half of the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(content: object) -> str:
    """The same, of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def temporary_name(folder: Path) -> Path:
    return folder / TEMPORARY.replace("*", uuid.uuid4().hex)


@contextmanager
def temporary_file(folder: Path) -> Iterator[Path]:
    """A path to write to and then `publish`. It is removed if that does not happen."""
    path = temporary_name(folder)
    try:
        yield path
    except OSError as error:
        error.filename = os.fspath(folder)  # a failed write names nothing, or a file that is gone
        raise
    finally:
        path.unlink(missing_ok=True)


def publish(temporary: Path, final: Path) -> None:
    """Sync, rename, and sync the rename."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    temporary.replace(final)
    if os.name == "posix":
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
