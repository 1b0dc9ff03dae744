"""Finding the file that a cell names, as Windows and macOS would."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from orfkit.cache import OrfkitError

AUDIO = {
    *(".wav", ".wave", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".flac", ".wv"),
    *(".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".ac3", ".ogg", ".oga", ".opus", ".wma", ".amr", ".awb"),
    *(".3gp", ".3gpp", ".3ga", ".webm", ".weba", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".avi", ".wmv"),
    *(".mpg", ".mpeg", ".mts", ".ogv", ".flv", ".3g2", ".spx", ".qta"),
}
WINDOWS_ROOT = re.compile(r"([A-Za-z]:/|//)")


class FileFinder:
    """Letter case, the spelling of accents and a missing audio extension make no difference."""

    def __init__(self, root: Path) -> None:
        self.root, self._names, self._claimed = root, cache(_names), dict[Path, str]()

    def __call__(self, file: str) -> Path:
        """If there is no such file, the path as it was written."""
        written = self.root / file
        if not file or os.path.lexists(written):
            return written
        parts = PurePosixPath(file).parts
        if WINDOWS_ROOT.match(file):  # of another machine: take the longest ending that is here
            tries = [(self.root, parts[first:]) for first in range(1, len(parts))]
        else:
            tries = [(Path(parts[0]), parts[1:]) if file.startswith("/") else (self.root, parts)]
        found = next(filter(None, (self._descend(*attempt) for attempt in tries)), written)
        if WINDOWS_ROOT.match(file) and _folded(other := self._claimed.setdefault(found, file)) != _folded(
            file
        ):
            raise OrfkitError(
                f"{found}: both {other} and {file} could mean it. Give paths relative to the manifest."
            )
        return found

    def _descend(self, path: Path, parts: tuple[str, ...]) -> Path | None:
        for part in parts:
            if os.path.lexists(path / part):
                path /= part
            elif len(names := self._names(path).get(_folded(part), [])) > 1:
                raise OrfkitError(
                    f"{path / part}: could be {' or '.join(sorted(names))}. Give its whole name in the manifest."
                )
            elif names:
                path /= names[0]
            else:
                return None
        return path


def _names(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in next((files + folders for _, folders, files in os.walk(folder)), []):
        names[_folded(name)].append(name)
        if (path := PurePosixPath(name)).suffix.lower() in AUDIO:
            names[_folded(path.stem)].append(name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
