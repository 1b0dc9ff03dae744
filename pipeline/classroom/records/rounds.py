"""Rounds of assessment: the date and round of a new reading, and the order of the rounds."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from orfkit.pipeline.classroom.norms import season_number
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.corpus.sources import Corpus

DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"),
)
OCCASION_COLUMNS = ("season", "term", "wave", "assignment")
GROWTH_DAYS = 28  # Rounds that are closer together than this cannot show growth.

log = logging.getLogger(__name__)


class Round(NamedTuple):
    name: str
    date: str  # That of its first reading, in ISO form.


def today() -> str:
    return date.today().isoformat()


def read_dates(corpus: Corpus) -> list[str]:
    """Return each row's `date` in ISO form. All are blank unless exactly one way of reading the column fits it."""
    cells = corpus.column("date")
    days = {cell: re.sub(r"[-/., ]+", " ", re.sub(r"[T ]\d+:.*", "", cell)) for cell in cells if cell}
    ways = []
    for form in DATE_FORMATS:
        with suppress(ValueError):
            way = {cell: datetime.strptime(day, form).date().isoformat() for cell, day in days.items()}
            if way not in ways:
                ways.append(way)
    if len(ways) != 1:
        cause = "could have the day or the month first" if ways else "are not all dates of one form"
        log.warning(
            "%s: the cells of `date`, such as '%s', %s, so the readings are dated today. Write them as 2027-01-31.",
            corpus.source,
            next(iter(days)),
            cause,
        )
        return [""] * len(cells)
    return [ways[0].get(cell, "") for cell in cells]


def default_rounds(corpus: Corpus, dates: Sequence[str]) -> list[str]:
    """Return each row's round if it names none: its date, or else today's with any occasion that tells rows apart."""
    occasions = [corpus.column(name) for name in OCCASION_COLUMNS if len(set(corpus.column(name))) > 1]
    return [
        day or typed or " ".join([today(), *(column[row] for column in occasions)]).strip()
        for row, (day, typed) in enumerate(zip(dates, corpus.column("date"), strict=True))
    ]


def list_rounds(records: Records) -> list[Round]:
    """Return the rounds from the earliest on. Those of one date go by their seasons, and then as they came in."""
    rows = records.rows("SELECT round, min(date), min(season), min(reading) FROM results GROUP BY round")
    keys = {}
    for name, day, season, first in rows:
        year = re.search(r"20\d\d", name.removeprefix(day))
        term = season_number(name) if season_number(name) is not None else season_number(season)
        if year or term is None:
            term = 0  # "Spring 2026" may come before or after "Fall 2026", so only the year is used.
        keys[name] = (day, year[0] if year else "", term, first)
    for name, day in records.rows("SELECT round, min(date) FROM enrolments GROUP BY round"):
        keys.setdefault(name, (day, "later", 0, 0))
    return [Round(name, keys[name][0]) for name in sorted(keys, key=keys.__getitem__)]


def round_before(rounds: Sequence[Round], name: str) -> str | None:
    """Return the latest earlier round that growth can be measured from.

    Rounds with one date were entered together, and when they took place is not known.
    """
    position = [each.name for each in rounds].index(name)
    for earlier in reversed(rounds[:position]):
        days = (date.fromisoformat(rounds[position].date) - date.fromisoformat(earlier.date)).days
        if days == 0 or days >= GROWTH_DAYS:
            return earlier.name
    return None
