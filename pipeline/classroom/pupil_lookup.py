"""Finding the manifest rows and audio files in a cache that belong to a given child."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.cache.listing import AudioFile
from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.corpus.sources import READER_NAME_COLUMNS, Corpus, read_corpus

Place = tuple[str, float, float]  # An audio path, with the start and end of a segment in it.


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
        self.names = _names(self.corpus)
        with suppress(OrfkitError, OSError):  # The manifest may have been moved or deleted.
            if source.is_file():
                self.names |= {
                    id: row_names
                    for id, row_names in _names(read_corpus(source)).items()
                    if row_names and id in self.names
                }

    def knows(self, speaker: str) -> bool:
        """Return whether any row or stored file has this speaker, given as a `speaker_key`."""
        listed = any(speaker in row_names for row_names in self.names.values())
        return listed or any(speaker_key(file.speaker) == speaker for file in self.catalog.files)

    def match(self, speakers: Collection[str], ids: Collection[str], paths: Collection[Path]) -> Match:
        """Return the rows and files that have any of these speakers, ids or audio paths."""
        keys = self.catalog.listing.keys
        rows = {id for id, row_names in self.names.items() if id in ids or row_names & set(speakers)}
        other_children_keys = {
            keys[id] for id, row_names in self.names.items() if row_names and id in keys and id not in rows
        }
        cells = zip(self.corpus.table["id"], self.corpus.column("file"), self.corpus.segments, strict=True)
        places = {(str(self.corpus.path(file)), *segment) for id, file, segment in cells if id in rows}
        current_keys = {keys[id] for id in rows & keys.keys()}

        def belongs_to_child(file: AudioFile) -> bool:
            if file.key in current_keys or file.id in ids or (paths and Path(file.path).resolve() in paths):
                return True
            # Audio that a row now assigns to another child is not matched.
            named = speaker_key(file.speaker) in speakers if file.speaker else file.place in places
            return named and file.key not in other_children_keys

        return Match(rows, places, list(filter(belongs_to_child, self.catalog.files)))

    def mislabelled(self, speakers: Collection[str], erased_keys: Collection[str]) -> set[AudioFile]:
        """Return the files that were once listed under these speakers, but are someone else's and so stay."""
        files = self.catalog.files
        return {
            file for file in files if speaker_key(file.speaker) in speakers and file.key not in erased_keys
        }


def _names(corpus: Corpus) -> dict[str, set[str]]:
    """Return the normalised reader names of each row, by id."""
    rows = zip(corpus.table["id"], *map(corpus.column, READER_NAME_COLUMNS), strict=True)
    return {id: set(map(speaker_key, names)) - {""} for id, *names in rows}


def check_one_child(id: str, files: Sequence[AudioFile]) -> None:
    """Raise `OrfkitError` unless the `files` stored under `id` are all versions of one recording.

    Two classes may each have a recording called 01. Versions of one recording share their audio, location or
    speaker.
    """
    versions = [{file.key, file.place, speaker_key(file.speaker) or file.key} for file in files]
    # Collect the identifiers of every version that is linked to the first, directly or through other versions.
    linked = versions[0] if versions else set()
    for _ in versions:
        linked = linked.union(*(identifiers for identifiers in versions if identifiers & linked))
    if any(not identifiers & linked for identifiers in versions):
        paths = "".join(f"\n  {path}" for path in sorted({file.path for file in files}))
        raise OrfkitError(
            f"--id {id}: stands for several recordings, so nothing was erased. Give --file one of:{paths}"
        )
