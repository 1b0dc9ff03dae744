"""Which audio each row of a corpus stands for, and the keys under which its arrays are stored."""

import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orfkit.cache.catalog import Catalog
from orfkit.cache.files import checksum, digest
from orfkit.cache.listing import AudioFile, Listing
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.corpus.text_columns import read_annotations
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.version import reading_version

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


def identify(corpus: Corpus, catalog: Catalog, remember_missing: bool = True) -> dict[str, AudioFile | str]:
    """Return each id's audio file, or the reason why it has none.

    With `remember_missing`, a row whose audio has gone keeps the key that the cache knew it by.
    """
    by_place = {file.place: file for file in catalog.files}
    moved_rows, content = cache(lambda: _rows_before_moving(corpus, catalog)), cache(checksum)

    def find(row: Row) -> AudioFile | str:
        id, name, speaker, segment = row
        if not name:
            return "its `file` cell is blank; fill it in"
        path = corpus.path(name)
        file = AudioFile(id, speaker, str(path), "", "", *segment)
        known = by_place.get(file.place)
        try:
            now = stamp(path)
            if known and known.stamp == now:
                key = known.key
            elif any(segment):
                key = digest([content(path), segment])
            else:
                key = content(path)
            file = file._replace(stamp=now, key=key)
        except FileNotFoundError:
            known = known or moved_rows().get(row)
            if not (known and remember_missing):
                return ERASED if place_mark(file.place) in catalog.erased else not_found(path)
            file = file._replace(stamp=known.stamp, key=known.key)
        except OSError as error:
            return f"cannot be read at {path} ({error.strerror}); check its `file` cell and its permissions"
        return ERASED if file.key in catalog.erased else file

    return {row[0]: find(row) for row in _rows(corpus)}


def _rows(corpus: Corpus) -> Iterator[Row]:
    return zip(
        corpus.table["id"], corpus.column("file"), corpus.column("speaker"), corpus.segments, strict=True
    )


def _rows_before_moving(corpus: Corpus, catalog: Catalog) -> dict[Row, AudioFile]:
    """A manifest may travel with its cache and without its audio. Its rows still mean the same recordings."""
    listing = catalog.listing
    is_another_corpus = listing.source != str(corpus.source) and Path(listing.source).exists()
    if not listing.source or is_another_corpus:
        return {}
    files = {file.id: file for file in catalog.files if listing.keys.get(file.id) == file.key}
    rows = _rows(Corpus(Path(listing.source), Path(), listing.table))
    return {row: files[row[0]] for row in rows if row[0] in files}


@dataclass(frozen=True)
class Recording:
    """One distinct piece of audio. Several rows may share it, each with a text of its own."""

    file: AudioFile
    annotations: dict[str, Annotation]  # By reading key.


def list_recordings(
    corpus: Corpus, found: Mapping[str, AudioFile | str], catalog: Catalog
) -> tuple[Listing, list[Recording]]:
    """Return the corpus as the cache will list it, and its distinct recordings. `found` is from `identify`."""
    annotations, version = read_annotations(corpus, catalog.listing), reading_version()
    files = [file for id in corpus.table["id"] if isinstance(file := found[id], AudioFile)]
    recordings, readings = dict[str, Recording](), {}
    for file in files:
        # A reading that was made before the tokens had names must be made again.
        key = readings[file.id] = annotations[file.id].key(file.key, version + "".join(catalog.vocabulary))
        recordings.setdefault(file.key, Recording(file, {})).annotations[key] = annotations[file.id]
    listing = Listing(
        source=str(corpus.source),
        table=corpus.table,
        keys={file.id: file.key for file in files},
        readings=readings,
        reading_version=version,
        timed={id: list(annotation.timed) for id, annotation in annotations.items() if annotation.timed},
        skipped={id: cause for id in corpus.table["id"] if isinstance(cause := found[id], str)},
    )
    return listing, list(recordings.values())
