"""Reading a corpus from a manifest, a Kaldi folder, a folder of audio or a single file."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.errors import RowError
from orfkit.heads.data.folds import check_division
from orfkit.heads.data.ratings import find_targets, rater_columns, read_numbers
from orfkit.pipeline.corpus import kaldi
from orfkit.pipeline.corpus.exports.odk import read_odk
from orfkit.pipeline.corpus.exports.records import is_records, read_records
from orfkit.pipeline.corpus.exports.teams import read_teams
from orfkit.pipeline.corpus.file_finder import FileFinder
from orfkit.pipeline.corpus.folders import audio_files
from orfkit.pipeline.corpus.manifest import Table, default_ids, read_manifest
from orfkit.pipeline.corpus.spreadsheets import OTHER_WORKBOOKS, WORKBOOKS

MANIFESTS = {".csv", ".tsv", ".txt", *WORKBOOKS, *OTHER_WORKBOOKS}
AUDIOFOLDER = "metadata.csv"  # This is Hugging Face's name for a folder's manifest.
SEGMENT = ("segment_start", "segment_end")


@dataclass(frozen=True)
class Corpus:
    """A table of recordings, one to a row, and the place that it was read from."""

    source: Path  # The absolute path of the manifest, folder or audio file.
    root: Path  # The folder that the `file` column is relative to.
    table: Table
    numbers: Sequence[int] = ()  # A manifest's row numbers, as a spreadsheet shows them.

    def column(self, name: str) -> list[str]:
        """Return a column's cells, or blank cells if the table has no such column."""
        return self.table.get(name) or [""] * len(self.table["id"])

    def rows(self) -> list[dict[str, str]]:
        """Return each row's cells by column name."""
        return [dict(zip(self.table, cells, strict=True)) for cells in zip(*self.table.values(), strict=True)]

    @cached_property
    def path(self) -> FileFinder:
        """A function that takes a file name from the table and returns the file's path."""
        return FileFinder(self.root)

    @cached_property
    def segments(self) -> list[tuple[float, float]]:
        """Each row's start and end within its audio file, in seconds. An end of 0 means the end of the file."""
        if not set(SEGMENT) & set(self.table):
            return [(0, 0)] * len(self.table["id"])
        segments = []
        for id, *cells in zip(self.table["id"], *map(self.column, SEGMENT), strict=True):
            try:
                start, end = (float(cell.replace(",", ".") or 0) for cell in cells)
            except ValueError:
                start = end = math.nan
            if not (0 <= start < math.inf and (not cells[1] or start < end < math.inf)):
                raise RowError(
                    self.source,
                    id,
                    f"has a segment from '{cells[0]}' to '{cells[1]}'. Give rising times in seconds.",
                )
            segments.append((start, end))
        return segments

    def without(self, ids: Collection[str]) -> "Corpus":
        """Return a copy of the corpus without the rows that have these ids."""
        kept = [row for row, id in enumerate(self.table["id"]) if id not in ids]
        table = {name: [cells[row] for row in kept] for name, cells in self.table.items()}
        return replace(self, table=table, numbers=[self.numbers[row] for row in kept] if self.numbers else ())

    def check_labels(self) -> None:
        """Check the ratings and the columns that define the folds, so that faults show before hours of extraction."""
        try:
            columns = [
                column for target in find_targets(self.table) for column in rater_columns(self.table, target)
            ]
            read_numbers(self.table, columns, self.source)
            check_division(self.table, self.source)
        except RowError as error:
            number = dict(zip(self.table["id"], self.numbers, strict=False)).get(error.id)
            raise RowError(error.source, error.id, error.fault, number) from None


def read_corpus(data: str | os.PathLike[str]) -> Corpus:
    """Return the corpus at `data`, which is a manifest, a Kaldi folder, an export, a folder of audio or one file."""
    given = Path(data).expanduser()
    if not given.exists():
        raise OrfkitError(f"{given}: no such file or folder. DATA is a manifest, a folder or an audio file.")
    source = given.parent.resolve() / given.name if given.is_file() else given.resolve()
    if source.name == "wav.scp":
        source = source.parent
    elif (source / AUDIOFOLDER).is_file():
        source /= AUDIOFOLDER
    if kaldi.data_folders(source):
        return Corpus(source, *kaldi.read_kaldi(source))
    if is_records(source):
        return Corpus(source, source, read_records(source))
    is_manifest = source.is_file() and source.suffix.lower() in MANIFESTS
    if (is_manifest or source.is_dir()) and (export := read_odk(source)):
        return Corpus(export[0], export[0].parent, export[1])
    if is_manifest:
        return Corpus(source, source.parent, *read_manifest(source))
    if source.is_dir():
        root = source
        files = audio_files(source)
        if table := read_teams(source, files):
            return Corpus(source, root, table)
    else:
        root = source.parent
        files = [source.name]
    return Corpus(source, root, {"id": default_ids(files), "file": files})
