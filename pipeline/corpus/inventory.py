"""Which audio each row of a corpus stands for."""

import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from orfkit.cache.files import checksum, digest
from orfkit.cache.index import AudioFile, Index
from orfkit.pipeline.corpus.sources import Corpus

ERASED = "erased from this cache"

Row = tuple[str, str, str, tuple[float, float]]  # id, file, speaker, segment


def not_found(path: Path) -> str:
    """The reason why a row whose audio is missing was skipped."""
    return f"not found at {path}; put it there, or correct its `file` cell, which is relative to the manifest"


def stamp(path: Path) -> str:
    """Changes whenever the file does, even if a copy has kept its time of modification."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(None, "it is not a file")
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def place_mark(place: tuple[str, float, float]) -> str:
    """Stands for an erased row whose audio has gone."""
    return digest([place[0], *map(float, place[1:])])


def identify(corpus: Corpus, index: Index) -> Iterator[tuple[str, AudioFile | str]]:
    """Each id with its file, or with the reason why it has none. Audio that has gone keeps its key."""
    by_place, erased = {file.place: file for file in index.files}, set(index.erased)
    earlier, content = cache(lambda: _earlier_rows(corpus, index)), cache(checksum)
    for row in _rows(corpus):
        id, name, speaker, segment = row
        if not name:
            yield id, "its `file` cell is blank; fill it in"
            continue
        path = corpus.path(name)
        file = AudioFile(id, speaker, str(path), "", "", *segment)
        known = by_place.get(file.place)
        try:
            now = stamp(path)
            if known and known.stamp == now:
                key = known.key
            else:
                key = digest([content(path), segment]) if any(segment) else content(path)
            file = file._replace(stamp=now, key=key)
        except FileNotFoundError:
            if not (known := known or earlier().get(row)):
                gone = place_mark(file.place) in erased
                yield id, ERASED if gone else not_found(path)
                continue
            file = file._replace(stamp=known.stamp, key=known.key)
        except OSError as error:
            yield (
                id,
                f"cannot be read at {path} ({error.strerror}); check its `file` cell and its permissions",
            )
            continue
        yield id, ERASED if file.key in erased else file


def _rows(corpus: Corpus) -> Iterator[Row]:
    return zip(
        corpus.table["id"], corpus.column("file"), corpus.column("speaker"), corpus.segments, strict=True
    )


def _earlier_rows(corpus: Corpus, index: Index) -> dict[Row, AudioFile]:
    """A manifest may travel with its cache and without its audio. Its rows still mean the same recordings."""
    if not index.source or (index.source != str(corpus.source) and Path(index.source).exists()):
        return {}
    files = {file.id: file for file in index.files if index.keys.get(file.id) == file.key}
    return {
        row: files[row[0]]
        for row in _rows(Corpus(Path(index.source), Path(), index.table))
        if row[0] in files
    }
