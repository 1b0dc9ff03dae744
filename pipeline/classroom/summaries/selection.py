"""Which readings a page or report covers, and how they are grouped."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.corpus.groups import BLANK_GROUP, parse_columns

SAMPLED_READINGS = 300  # The app offers the columns that this many of the latest readings have.


@dataclass(frozen=True)
class Selection:
    by: tuple[str, ...] = ()  # The columns to group by. Rounds are always kept apart.
    readings: frozenset[int] | None = None  # None stands for all.
    pupils: frozenset[int] | None = None  # Those who may be listed as absent.

    def rows(
        self, records: Records, columns: str, source: str, *values: object
    ) -> Iterator[tuple[str, Sequence[Any]]]:
        """Yield the group and the row of each selected reading. `columns` starts with the reading's number."""
        paths = [f"$.{json.dumps(column, ensure_ascii=False)}" for column in self.by]
        extracts = "".join(", json_extract(details, ?)" for _ in paths)
        count = len(columns.split(","))
        names = GroupNames()
        for row in records.tuples(f"SELECT {columns}{extracts} FROM {source}", *paths, *values):
            if self.readings is None or row[0] in self.readings:
                yield names[row[count:]], row[:count]


class GroupNames(dict[tuple[str | None, ...], str]):
    """Names a group by its cells in one common spelling, so that "Oak School" and "oak  school" are one."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}

    def __missing__(self, cells: tuple[str | None, ...]) -> str:
        name = ", ".join(cell or BLANK_GROUP for cell in cells)
        self[cells] = self._spellings.setdefault(speaker_key(name), name)
        return self[cells]


def detail_columns(records: Records, latest: int = -1) -> list[str]:
    """Return the columns that the readings can be grouped by. `latest` limits how many readings are looked at."""
    recent = "SELECT details FROM results ORDER BY reading DESC LIMIT ?"
    return records.column(f"SELECT DISTINCT key FROM ({recent}), json_each(details)", latest)


def parse_grouping(records: Records, by: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the columns that --by names, without `round`."""
    if not by:
        return ()
    columns = parse_columns(by, {name: [] for name in ["round", *detail_columns(records)]}, records.folder)
    return tuple(column for column in columns if column != "round")
