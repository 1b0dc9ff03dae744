"""Finding the file that a manifest's cell names, as leniently as Windows and macOS would."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from orfkit.cache import OrfkitError

AUDIO_EXTENSIONS = {
    *(".wav", ".wave", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".flac", ".wv"),
    *(".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".ac3", ".ogg", ".oga", ".opus", ".wma", ".amr", ".awb"),
    *(".3gp", ".3gpp", ".3ga", ".webm", ".weba", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".avi", ".wmv"),
    *(".mpg", ".mpeg", ".mts", ".ogv", ".flv", ".3g2", ".spx", ".qta"),
}
WINDOWS_ROOT = re.compile(r"([A-Za-z]:/|//)")


class FileFinder:
    """Resolves paths against a root folder, ignoring letter case, Unicode form and a missing audio extension."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._names = cache(_names)
        self._claimed: dict[Path, str] = {}  # Maps each file to the first Windows path that resolved to it.

    def __call__(self, file: str) -> Path:
        """Return the path of the file that a cell names. If there is no such file, return the path as written."""
        written = self.root / file
        if not file or os.path.lexists(written):
            return written
        parts = PurePosixPath(file).parts
        is_windows_path = WINDOWS_ROOT.match(file) is not None
        if is_windows_path:
            # The path comes from another machine, so take its longest ending that exists here.
            attempts = [(self.root, parts[first:]) for first in range(1, len(parts))]
        elif file.startswith("/"):
            attempts = [(Path(parts[0]), parts[1:])]
        else:
            attempts = [(self.root, parts)]
        found = next(filter(None, (self._descend(*attempt) for attempt in attempts)), written)
        if is_windows_path:
            other = self._claimed.setdefault(found, file)
            if _folded(other) != _folded(file):
                raise OrfkitError(
                    f"{found}: both {other} and {file} could mean it. Give paths relative to the manifest."
                )
        return found

    def _descend(self, path: Path, parts: tuple[str, ...]) -> Path | None:
        for part in parts:
            if os.path.lexists(path / part):
                path /= part
                continue
            names = self._names(path).get(_folded(part), [])
            if not names:
                return None
            if len(names) > 1:
                raise OrfkitError(
                    f"{path / part}: could be {' or '.join(sorted(names))}. Give its whole name in the manifest."
                )
            path /= names[0]
        return path


def _names(folder: Path) -> dict[str, list[str]]:
    """Map case-folded names to the folder's entries. An audio file is also listed without its extension."""
    names = defaultdict(list)
    for name in next((files + folders for _, folders, files in os.walk(folder)), []):
        names[_folded(name)].append(name)
        if (path := PurePosixPath(name)).suffix.lower() in AUDIO_EXTENSIONS:
            names[_folded(path.stem)].append(name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
