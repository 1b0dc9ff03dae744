"""A corpus from a manifest, a folder or a single file."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.manifest import AUDIO, Table, default_ids, read_manifest

SAMPLE = Path(__file__).resolve().parents[1] / "sample" / "ratings.csv"
MANIFESTS = {".csv", ".tsv", ".txt"}
WORKBOOKS = {".xlsx", ".xls", ".ods", ".numbers"}


@dataclass(frozen=True)
class Corpus:
    source: Path  # absolute
    root: Path  # what the `file` column is relative to
    table: Table

    def column(self, name: str) -> list[str]:
        return self.table.get(name) or [""] * len(self.table["id"])

    def path(self, file: str) -> Path:
        """Where a file named in the table is. macOS spells accented names apart from their accents."""
        path = self.root / file
        if file.isascii() or path.exists():
            return path
        decomposed = self.root / unicodedata.normalize("NFD", file)
        return decomposed if decomposed.exists() else path


def read_corpus(data: str | os.PathLike[str]) -> Corpus:
    given = Path(data).expanduser()
    if not given.exists():
        raise OrfkitError(f"{given}: no such file or folder. DATA is a manifest, a folder or an audio file.")
    source = given.parent.resolve() / given.name if given.is_file() else given.resolve()
    if source.is_dir():
        return _listing(source, source, _scan(source))
    if source.suffix.lower() in WORKBOOKS:
        raise OrfkitError(f"{given}: workbooks are not read. Save the sheet as 'CSV UTF-8'.")
    if source.suffix.lower() in MANIFESTS:
        return Corpus(source, source.parent, read_manifest(source))
    return _listing(source, source.parent, [source.name])


def _listing(source: Path, root: Path, files: list[str]) -> Corpus:
    return Corpus(source, root, {"id": default_ids(files), "file": files})


def _scan(folder: Path) -> list[str]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        files += [path.relative_to(folder).as_posix() for path in paths if path.suffix.lower() in AUDIO]
    if not files:
        raise OrfkitError(f"{folder}: holds no audio files. Name a folder that does, or a manifest.")
    return sorted(files)
