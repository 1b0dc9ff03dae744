"""Finding the manifest rows and audio files in a cache that belong to a given child."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.cache.listing import AudioFile
from orfkit.pipeline.classroom.erasure.sought import Place, Sought, row_names, several_recordings
from orfkit.pipeline.corpus.reader_names import name_key
from orfkit.pipeline.corpus.sources import Corpus, read_corpus


@dataclass(frozen=True)
class Match:
    """The rows and files of one cache that belong to the children being erased."""

    ids: set[str]  # The ids of the matching rows.
    places: set[Place]  # Where those rows point, whether or not they have audio.
    files: list[AudioFile]  # Every version of the matching recordings.


class CacheRows:
    """One cache's rows, with the reader names that its manifest gives them now."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        source = Path(catalog.listing.source)
        self.corpus = Corpus(source, source if source.is_dir() else source.parent, catalog.listing.table)
        self.rows = {row["id"]: row for row in self.corpus.rows()}
        with suppress(OrfkitError, OSError):  # The manifest may have been moved or deleted.
            if source.is_file():
                now = read_corpus(source).rows()
                self.rows |= {row["id"]: row for row in now if row["id"] in self.rows and row_names(row)}

    def knows(self, name: str) -> bool:
        """Return whether any row or stored file has this reader, given as a `name_key`."""
        listed = any(name in row_names(row) for row in self.rows.values())
        return listed or any(name_key(file.speaker) == name for file in self.catalog.files)

    def has_unnamed_recordings(self, known_keys: Collection[str]) -> bool:
        """Return whether it holds audio whose reader neither it nor the records can name."""
        keys = self.catalog.listing.keys
        if any(not row_names(row) and keys.get(id) not in known_keys for id, row in self.rows.items()):
            return True
        named = {*keys.values(), *(file.key for file in self.catalog.files if file.speaker)}
        return any(file.key not in named and file.key not in known_keys for file in self.catalog.files)

    def match(self, sought: Sought) -> Match:
        """Return the rows and files of the children and recordings that are sought."""
        keys = self.catalog.listing.keys
        cells = zip(self.corpus.column("id"), self.corpus.column("file"), self.corpus.segments, strict=True)
        place_of = {id: (str(self.corpus.path(file)), *segment) for id, file, segment in cells}
        rows = {
            id
            for id, row in self.rows.items()
            if id in sought.ids
            or keys.get(id) in sought.keys
            or sought.is_named_in(row)
            or (id not in keys and place_of[id] in sought.places and not row_names(row))
        }
        other_children_keys = {
            keys[id] for id in keys.keys() - rows if row_names(self.rows[id])
        } | sought.kept_keys
        places = {place_of[id] for id in rows}
        # A row that names her goes even if the records give its audio to another child, but that audio stays.
        her_keys = {keys[id] for id in rows & keys.keys()} - sought.kept_keys | sought.keys
        # Earlier versions of a row are stored under its `speaker`, which may be an id beside the name that was given.
        named_rows = (self.rows[id] for id in rows if sought.is_named_in(self.rows[id]))
        speakers = {*sought.names, *(name_key(row.get("speaker", "")) for row in named_rows)}

        def belongs_to_child(file: AudioFile) -> bool:
            if (
                file.key in her_keys
                or file.id in sought.ids
                or (sought.paths and Path(file.path).resolve() in sought.paths)
            ):
                return True
            if file.key in other_children_keys:
                return False
            if file.speaker:
                return name_key(file.speaker) in speakers
            return file.place in places or file.place in sought.places

        return Match(rows, places, list(filter(belongs_to_child, self.catalog.files)))

    def mislabelled(self, names: Collection[str], erased_keys: Collection[str]) -> set[AudioFile]:
        """Return the files that were once listed under these names, but are someone else's and so stay."""
        return {
            file
            for file in self.catalog.files
            if name_key(file.speaker) in names and file.key not in erased_keys
        }


def check_one_child(id: str, files: Sequence[AudioFile]) -> None:
    """Raise `OrfkitError` unless the `files` stored under `id` are all versions of one recording.

    Two classes may each have a recording called 01. Versions of one recording share their audio, location or
    speaker.
    """
    versions = [{file.key, file.place, name_key(file.speaker) or file.key} for file in files]
    # Collect the identifiers of every version that is linked to the first, directly or through other versions.
    linked = versions[0] if versions else set()
    for _ in versions:
        linked = linked.union(*(identifiers for identifiers in versions if identifiers & linked))
    if any(not identifiers & linked for identifiers in versions):
        raise several_recordings(id, [file.path for file in files])
