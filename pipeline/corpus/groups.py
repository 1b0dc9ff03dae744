"""Dividing a table's rows by some of its columns, for --by."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from orfkit.cache import OrfkitError
from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.corpus.manifest import Table
from orfkit.pipeline.corpus.spreadsheets import column_name

FOLDER = "folder"


def parse_columns(by: str | Sequence[str] | None, table: Table, source: object) -> list[str]:
    """Return the columns that --by names. It may be repeated, or have commas between its columns."""
    columns = []
    for given in [by] if isinstance(by, str) else by or ():
        columns += [given] if column_name(given) in table else given.split(",")
    columns = list(dict.fromkeys(map(column_name, columns)))
    for column in columns:
        if column not in table and column != FOLDER:
            raise OrfkitError(
                f"{source}: no column '{column}'. Give --by one of {', '.join([*table, FOLDER])}."
            )
    return columns


def group_rows(table: Table, columns: Sequence[str], ids: Sequence[str]) -> dict[str, list[int]]:
    """Return the positions in `ids` of each combination of the columns' values, in a natural order."""
    rows = zip(*(_values(table, column) for column in columns), strict=True)
    name_of = dict(zip(table["id"], map(", ".join, rows), strict=True))
    groups: dict[str, list[int]] = {}
    for position, id in enumerate(ids):
        groups.setdefault(name_of[id], []).append(position)
    return {name: groups[name] for name in sorted(groups, key=_natural)}


def _values(table: Table, column: str) -> list[str]:
    """Each row's value, in one spelling, so that "Oak School" and "oak  school" are one group."""
    if column in table:
        cells = table[column]
    else:
        cells = [str(PurePosixPath(file).parent).removeprefix(".") for file in table["file"]]
    spelling: dict[str, str] = {}
    return [spelling.setdefault(speaker_key(cell), cell) or "(blank)" for cell in cells]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
