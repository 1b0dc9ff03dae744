"""Which audio each row of a corpus stands for."""

from collections.abc import Iterator
from pathlib import Path

from orfkit.cache.files import checksum
from orfkit.cache.index import AudioFile, Index
from orfkit.pipeline.corpus.sources import Corpus


def stamp(path: Path) -> str:
    """Changes whenever the file does, even if a copy has kept its time of modification."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def identify(corpus: Corpus, index: Index) -> Iterator[tuple[str, AudioFile | str]]:
    """Each id with its file, or with the reason why it has none. Audio that has gone keeps its key."""
    by_path = {file.path: file for file in index.files}
    moved = _rows_of_moved_corpus(index) if index.source and not Path(index.source).exists() else {}
    for row in _rows(corpus):
        id, file, speaker = row
        path = corpus.path(file)
        known = by_path.get(str(path))
        try:
            if not file:
                yield id, "its `file` cell is blank; fill it in"
            elif path.exists() and not path.is_file():
                yield id, "not a file; correct its `file` cell"
            else:
                now = stamp(path)
                key = known.key if known and known.stamp == now else checksum(path)
                yield id, AudioFile(id, speaker, str(path), now, key)
        except FileNotFoundError:
            if key := known.key if known else moved.get(row, ""):
                yield id, AudioFile(id, speaker, str(path), known.stamp if known else "", key)
            else:
                yield id, "not found; a path in a manifest is relative to the manifest"
        except OSError as error:
            yield id, f"cannot be read ({error.strerror}); check the file and its permissions"


def _rows(corpus: Corpus) -> Iterator[tuple[str, str, str]]:
    return zip(corpus.column("id"), corpus.column("file"), corpus.column("speaker"), strict=True)


def _rows_of_moved_corpus(index: Index) -> dict[tuple[str, str, str], str]:
    """A manifest may travel with its cache and without its audio. Its rows still mean the same recordings."""
    rows = _rows(Corpus(Path(index.source), Path(), index.table))
    return {row: index.keys[row[0]] for row in rows if row[0] in index.keys}
