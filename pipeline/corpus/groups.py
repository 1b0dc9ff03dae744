"""Dividing a table's rows by one of its columns, for --by."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from orfkit.cache import OrfkitError
from orfkit.heads.folds import person
from orfkit.pipeline.corpus.manifest import Table
from orfkit.pipeline.corpus.sheets import column_name

FOLDER = "folder"


def group_rows(table: Table, by: str, source: object, ids: Sequence[str]) -> dict[str, list[int]]:
    """Each group's positions in `ids`, in a natural order. "Oak School" and "oak  school" are one group."""
    if (column := column_name(by)) in table:
        cells = table[column]
    elif column == FOLDER:
        cells = [str(PurePosixPath(file).parent).removeprefix(".") for file in table["file"]]
    else:
        raise OrfkitError(f"{source}: no column '{column}'. Give --by one of {', '.join([*table, FOLDER])}.")
    value, spelling, groups = (
        dict(zip(table["id"], cells, strict=True)),
        dict[str, str](),
        dict[str, list[int]](),
    )
    for position, id in enumerate(ids):
        name = spelling.setdefault(person(value[id]), value[id])
        groups.setdefault(name or "(blank)", []).append(position)
    return {name: groups[name] for name in sorted(groups, key=_natural)}


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold())
