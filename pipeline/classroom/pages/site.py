"""What all pages share: the records that they show, the links between them, and the templates."""

import base64
import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from orfkit.pipeline.classroom.records.database import NotFound, Records
from orfkit.pipeline.classroom.records.rounds import Round, list_rounds
from orfkit.pipeline.classroom.summaries.selection import Selection

TEMPLATES = Path(__file__).with_name("templates")
ROWS = 100  # A longer table goes on over several pages.
# What the bundled scorer's targets mean.
MEANINGS = {
    "fluency": "how smoothly the child reads, without halts and repeats",
    "prosodic": "expression, which is reading with the rhythm, stress and tune of speech",
}

T = TypeVar("T")


def is_known(value: object) -> bool:
    return value is not None and value == value


def number(value: float | None, digits: int = 0, unit: str = "") -> str:
    return f"{value:,.{digits}f}{unit}".replace("-", "−") if is_known(value) else "–"


def plain(message: str) -> str:
    """Return a message for the terminal with quotation marks in place of its backticks."""
    parts = message.split("`")
    return "".join(f"“{part}”" if position % 2 else part for position, part in enumerate(parts))


def long_date(iso: str) -> str:
    day = date.fromisoformat(iso[:10])
    return f"{day.day} {day:%B %Y}"


ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
ENVIRONMENT.tests["known"] = is_known
ENVIRONMENT.filters |= {"number": number, "plain": plain, "long_date": long_date}
SCRIPT = (TEMPLATES / "page.js").read_text("utf-8")
ENVIRONMENT.globals |= {
    "script": SCRIPT,
    "script_hash": base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode(),
    "meanings": MEANINGS,
}


@dataclass
class Site:
    """One set of pages. It keeps what it has read, so make a new one to see later changes."""

    records: Records
    # This takes the kind of a page and its arguments, and returns its address, or "" if this site has no such page.
    link: Callable[..., str]
    selection: Selection = field(default_factory=Selection)
    title: str = ""
    live: bool = False  # Whether a server is behind the pages, so that they can be changed.
    _remembered: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def rounds(self) -> list[Round]:
        """The rounds that have any of the selected readings, from the earliest on."""
        if self.selection.readings is None:
            return self.all_rounds
        shown = {row[1] for _, row in self.selection.rows(self.records, "reading, round", "results")}
        return [each for each in self.all_rounds if each.name in shown]

    @cached_property
    def latest_round(self) -> str:
        """The name of the latest round in which anyone has read or, failing that, is expected."""
        begun = [
            each
            for each in self.rounds
            if self.records.value("SELECT 1 FROM results WHERE round = ? LIMIT 1", each.name)
        ]
        return (begun or self.rounds)[-1].name if self.rounds else ""

    @cached_property
    def all_rounds(self) -> list[Round]:
        return list_rounds(self.records)

    def remember(self, key: object, compute: Callable[[], T]) -> T:
        """Compute something once, for all the pages that need it."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        value: T = self._remembered[key]
        return value

    def render(self, template: str, **context: object) -> str:
        return ENVIRONMENT.get_template(template).render(site=self, link=self.link, **context)


def one_page(items: Sequence[T], page: int, size: int = ROWS) -> tuple[Sequence[T], int]:
    """Return the items of one page, counted from 1, and the number of pages."""
    pages = max(1, math.ceil(len(items) / size))
    if not 1 <= page <= pages:
        raise NotFound(f"This list has no page {page}.")
    return items[(page - 1) * size : page * size], pages
