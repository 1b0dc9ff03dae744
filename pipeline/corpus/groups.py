"""Grouping a table's rows by some of its columns, for --by."""

import posixpath
import re
from collections.abc import Sequence

from orfkit.cache import OrfkitError
from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.corpus.manifest import Table
from orfkit.pipeline.corpus.spreadsheets import column_name

FOLDER = "folder"
BLANK_GROUP = "(blank)"


def parse_columns(by: str | Sequence[str] | None, table: Table, source: object) -> list[str]:
    """Return the columns that --by names. The option may be repeated, or list columns with commas between them."""
    if isinstance(by, str):
        by = [by]
    columns = []
    for given in by or ():
        columns += [given] if column_name(given) in table else given.split(",")
    columns = list(dict.fromkeys(map(column_name, columns)))
    for column in columns:
        if column not in table and column != FOLDER:
            raise OrfkitError(
                f"{source}: no column '{column}'. Give --by one of {', '.join([*table, FOLDER])}."
            )
    return columns


def group_rows(table: Table, columns: Sequence[str], ids: Sequence[str]) -> dict[str, list[int]]:
    """Map each combination of the columns' values to its positions in `ids`. Groups are in natural sort order."""
    rows = zip(*(_values(table, column) for column in columns), strict=True)
    name_of = dict(zip(table["id"], map(", ".join, rows), strict=True))
    groups: dict[str, list[int]] = {}
    for position, id in enumerate(ids):
        groups.setdefault(name_of[id], []).append(position)
    return {name: groups[name] for name in sorted(groups, key=natural_sort_key)}


def _values(table: Table, column: str) -> list[str]:
    """Return each row's value in one common spelling, so that "Oak School" and "oak  school" are one group."""
    if column in table:
        cells = table[column]
    else:
        cells = [posixpath.dirname(posixpath.normpath(file)) for file in table["file"]]
    spelling: dict[str, str] = {}
    return [spelling.setdefault(speaker_key(cell), cell) or BLANK_GROUP for cell in cells]


def natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
