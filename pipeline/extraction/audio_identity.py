"""Which audio each row of a corpus stands for, and the keys under which its arrays are stored."""

import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orfkit.cache.catalog import Catalog
from orfkit.cache.files import checksum, digest
from orfkit.cache.listing import AudioFile, Listing
from orfkit.pipeline.corpus.reader_names import Reader
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.corpus.text_columns import read_annotations
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.version import reading_version

ERASED = "erased from this cache"

Row = tuple[str, str, str, tuple[float, float]]  # A row's id, file, speaker and segment.


def not_found(path: Path) -> str:
    """Return the reason to report for skipping a row whose audio is not at `path`."""
    return f"not found at {path}; put it there, or correct its `file` cell, which is relative to the manifest"


def stamp(path: Path) -> str:
    """Return a string that changes whenever the file does, even if a copy has kept the modification time."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(None, "it is not a file")
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def location_checksum(place: tuple[str, float, float]) -> str:
    """Return a hash of an audio path, start and end, which identifies an erased row after its audio is deleted."""
    return digest([place[0], *map(float, place[1:])])


def identify(corpus: Corpus, catalog: Catalog, remember_missing: bool = True) -> dict[str, AudioFile | str]:
    """Map each id to its audio file, or to the reason why it has none.

    With `remember_missing`, a row whose audio no longer exists keeps the key that it already has in the cache.
    """
    by_place = {file.place: file for file in catalog.files}
    moved_rows = cache(lambda: _rows_before_moving(corpus, catalog))
    checksum_of = cache(checksum)

    def find(row: Row) -> AudioFile | str:
        id, name, speaker, segment = row
        if not name:
            return "its `file` cell is blank; fill it in"
        path = corpus.path(name)
        file = AudioFile(id, speaker, str(path), "", "", *segment)
        known = by_place.get(file.place)
        try:
            current_stamp = stamp(path)
            if known and known.stamp == current_stamp:
                key = known.key
            elif any(segment):
                key = digest([checksum_of(path), segment])
            else:
                key = checksum_of(path)
            file = file._replace(stamp=current_stamp, key=key)
        except FileNotFoundError:
            known = known or moved_rows().get(row)
            if not (known and remember_missing):
                return ERASED if location_checksum(file.place) in catalog.erased else not_found(path)
            file = file._replace(stamp=known.stamp, key=known.key)
        except OSError as error:
            return f"cannot be read at {path} ({error.strerror}); check its `file` cell and its permissions"
        return ERASED if file.key in catalog.erased else file

    return {row[0]: find(row) for row in _rows(corpus)}


def _rows(corpus: Corpus) -> Iterator[Row]:
    # The cache keeps this name for every version of a file, so that `erase` finds earlier rounds too.
    names = [row.get("speaker") or Reader.of(row).name or Reader.of(row).code for row in corpus.rows()]
    return zip(corpus.table["id"], corpus.column("file"), names, corpus.segments, strict=True)


def _rows_before_moving(corpus: Corpus, catalog: Catalog) -> dict[Row, AudioFile]:
    """Map the cache's rows to their audio files, for a manifest that was moved with its cache but not its audio.

    The rows of such a manifest still refer to the same recordings.
    """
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
    annotations: dict[str, Annotation]  # These are keyed by reading key.


def list_recordings(
    corpus: Corpus, found: Mapping[str, AudioFile | str], catalog: Catalog
) -> tuple[Listing, list[Recording]]:
    """Return the corpus as the cache will list it, and its distinct recordings. `found` is from `identify`."""
    annotations = read_annotations(corpus, catalog.listing)
    version = reading_version()
    files = [file for id in corpus.table["id"] if isinstance(file := found[id], AudioFile)]
    recordings: dict[str, Recording] = {}
    readings = {}
    for file in files:
        # The key covers the CTC vocabulary, so a reading made while that was unknown is computed again.
        key = annotations[file.id].key(file.key, version + "".join(catalog.vocabulary))
        readings[file.id] = key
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
