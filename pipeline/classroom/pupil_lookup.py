"""Which of the caches' rows and files are a given child's."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.cache.listing import AudioFile
from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.corpus.sources import NAMES, Corpus, read_corpus

Place = tuple[str, float, float]


@dataclass(frozen=True)
class Claim:
    """On one cache."""

    ids: set[str]  # of rows
    places: set[Place]  # of those rows, whether or not they have audio
    files: list[AudioFile]  # every version


class CacheRows:
    """One cache's rows, under the names that its manifest gives them now."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, source = catalog, Path(catalog.listing.source)
        self.corpus = Corpus(source, source if source.is_dir() else source.parent, catalog.listing.table)
        self.names = _names(self.corpus)
        with suppress(OrfkitError, OSError):  # the manifest may have gone
            if source.is_file():
                self.names |= {
                    id: own for id, own in _names(read_corpus(source)).items() if own and id in self.names
                }

    def knows(self, speaker: str) -> bool:
        listed = any(speaker in own for own in self.names.values())
        return listed or any(speaker_key(file.speaker) == speaker for file in self.catalog.files)

    def claim(self, speakers: Collection[str], ids: Collection[str], paths: Collection[Path]) -> Claim:
        keys, rows = (
            self.catalog.listing.keys,
            {id for id, own in self.names.items() if id in ids or own & set(speakers)},
        )
        others = {keys[id] for id, own in self.names.items() if own and id in keys and id not in rows}
        cells = zip(self.corpus.table["id"], self.corpus.column("file"), self.corpus.segments, strict=True)
        places = {(str(self.corpus.path(file)), *segment) for id, file, segment in cells if id in rows}
        current = {keys[id] for id in rows & keys.keys()}

        def is_hers(file: AudioFile) -> bool:
            if file.key in current or file.id in ids or (paths and Path(file.path).resolve() in paths):
                return True
            # Audio that a row now gives to another child is no longer hers.
            named = speaker_key(file.speaker) in speakers if file.speaker else file.place in places
            return named and file.key not in others

        return Claim(rows, places, list(filter(is_hers, self.catalog.files)))

    def mislabelled(self, speakers: Collection[str], erased_keys: Collection[str]) -> set[AudioFile]:
        """Return the files that were once listed under these speakers, but are someone else's and so stay."""
        files = self.catalog.files
        return {
            file for file in files if speaker_key(file.speaker) in speakers and file.key not in erased_keys
        }


def _names(corpus: Corpus) -> dict[str, set[str]]:
    rows = zip(corpus.table["id"], *map(corpus.column, NAMES), strict=True)
    return {id: set(map(speaker_key, names)) - {""} for id, *names in rows}


def check_one_child(id: str, files: Sequence[AudioFile]) -> None:
    """Two classes may each have an 01. Versions of one recording share their audio, place or speaker."""
    marks = [{file.key, file.place, speaker_key(file.speaker) or file.key} for file in files]
    linked = marks[0] if marks else set()
    for _ in marks:
        linked = linked.union(*(own for own in marks if own & linked))
    if any(not own & linked for own in marks):
        paths = "".join(f"\n  {path}" for path in sorted({file.path for file in files}))
        raise OrfkitError(
            f"--id {id}: stands for several recordings, so nothing was erased. Give --file one of:{paths}"
        )
