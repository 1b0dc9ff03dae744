"""Listing a folder's files, so that every visible file is either read or reported to the user."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.file_finder import AUDIO_EXTENSIONS
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import RECORDS_FILE, is_hidden

# A folder that holds one of these sets of files is a result, a cache or the records that orfkit wrote.
OWN_FOLDERS = ({"report.html", "settings.json"}, {"index.json", ".lock"}, {RECORDS_FILE})
MAX_NAMED = 50  # A message names at most this many files with one extension, and counts the rest.

log = logging.getLogger(__name__)


def visible_files(folder: Path) -> Iterator[str]:
    """Yield the relative path of each file in a folder and its subfolders, except hidden ones.

    A results folder or cache that orfkit wrote is yielded as a single entry, ending in "/".
    """
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        seen.add(os.path.realpath(parent))
        relative = Path(parent).relative_to(folder)
        if any(markers <= set(names) for markers in OWN_FOLDERS):
            folders.clear()
            yield f"{relative.as_posix()}/"
            continue
        # A link may lead back to a folder that was already listed.
        folders[:] = sorted(
            name
            for name in folders
            if not is_hidden(name) and os.path.realpath(Path(parent, name)) not in seen
        )
        yield from ((relative / name).as_posix() for name in names if not is_hidden(name))


def _raise(error: OSError) -> None:
    raise error


def audio_files(folder: Path) -> list[str]:
    """Return the folder's files that contain audio, whatever their extension, and log the names of the others."""
    files, others = [], []
    for name in sorted(visible_files(folder)):
        if PurePosixPath(name).suffix.lower() in AUDIO_EXTENSIONS or _holds_sound(folder / name):
            files.append(name)
        else:
            others.append(name)
    if not files:
        found = f", only {name_files(others)}" if others else ""
        raise OrfkitError(f"{folder}: holds no audio files{found}. Name a folder that does, or a manifest.")
    if others:
        log.warning(
            "%s: passed over %s with no sound: %s", folder, counted(len(others), "file"), name_files(others)
        )
    return files


def _holds_sound(path: Path) -> bool:
    from orfkit.pipeline.audio.decode import may_hold_sound

    return path.is_file() and may_hold_sound(path)


def name_files(names: Sequence[str]) -> str:
    """Join file names with commas for a message. Beyond `MAX_NAMED` of one extension, the rest are counted."""
    by_extension = defaultdict(list)
    for name in names:
        by_extension[PurePosixPath(name).suffix.lower()].append(name)
    parts = []
    for extension, group in by_extension.items():
        parts += group[:MAX_NAMED]
        if len(group) > MAX_NAMED:
            parts.append(f"{len(group) - MAX_NAMED:,} more {extension} files")
    return ", ".join(parts)
