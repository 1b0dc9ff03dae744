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
    """Return the first 32 hex digits of the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(content: object) -> str:
    """Return the first 32 hex digits of the SHA-256 of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def temporary_name(folder: Path) -> Path:
    """Return a new, unique path for a temporary file in `folder`."""
    return folder / TEMPORARY.replace("*", uuid.uuid4().hex)


@contextmanager
def temporary_file(folder: Path) -> Iterator[Path]:
    """Yield a path in `folder` to write to and then `publish`. The file is removed if it is not published."""
    path = temporary_name(folder)
    try:
        yield path
    except OSError as error:
        # The error of a failed write names either no file or the temporary one, which is about to go.
        error.filename = os.fspath(folder)
        raise
    finally:
        path.unlink(missing_ok=True)


def publish(temporary: Path, final: Path) -> None:
    """Sync a temporary file to disk, rename it to `final`, and sync the rename."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    temporary.replace(final)
    if os.name == "posix":
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
