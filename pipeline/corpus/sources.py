"""A corpus from a manifest, a Kaldi folder, a folder of audio or a single file."""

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
from orfkit.pipeline.corpus.file_finder import FileFinder
from orfkit.pipeline.corpus.folders import audio_files
from orfkit.pipeline.corpus.manifest import Table, default_ids, read_manifest
from orfkit.pipeline.corpus.spreadsheets import OTHER_WORKBOOKS, WORKBOOKS

MANIFESTS = {".csv", ".tsv", ".txt", *WORKBOOKS, *OTHER_WORKBOOKS}
AUDIOFOLDER = "metadata.csv"  # Hugging Face's name for a folder's manifest
NAMES = ("name", "student", "pupil", "speaker")  # columns that may name a reader
SEGMENT = ("segment_start", "segment_end")


@dataclass(frozen=True)
class Corpus:
    source: Path  # absolute
    root: Path  # what the `file` column is relative to
    table: Table
    numbers: Sequence[int] = ()  # of a manifest's rows, as a spreadsheet shows them

    def column(self, name: str) -> list[str]:
        return self.table.get(name) or [""] * len(self.table["id"])

    @cached_property
    def path(self) -> FileFinder:
        """Where a file named in the table is."""
        return FileFinder(self.root)

    @cached_property
    def segments(self) -> list[tuple[float, float]]:
        """The part of its file that each row means, in seconds. An end of 0 is the file's."""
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
        kept = [row for row, id in enumerate(self.table["id"]) if id not in ids]
        table = {name: [cells[row] for row in kept] for name, cells in self.table.items()}
        return replace(self, table=table, numbers=[self.numbers[row] for row in kept] if self.numbers else ())

    def check_labels(self) -> None:
        """Refuse now what would spoil a training, rather than after hours of extraction."""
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
    if source.is_file() and source.suffix.lower() in MANIFESTS:
        return Corpus(source, source.parent, *read_manifest(source))
    root, files = (source, audio_files(source)) if source.is_dir() else (source.parent, [source.name])
    return Corpus(source, root, {"id": default_ids(files), "file": files})
