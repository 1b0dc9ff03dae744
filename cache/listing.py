"""Which recordings make a cache's corpus, and the keys under which their arrays are stored."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


def copy_key(audio: str, number: int) -> str:
    """Return the key of a recording's augmented copy. Copies are numbered from 1."""
    return f"{audio}-{number}"


def audio_key(key: str) -> str:
    """Return the key of the audio that a copy or a reading belongs to."""
    return key.partition("-")[0]


class AudioFile(NamedTuple):
    """One version of one recording's file."""

    id: str
    speaker: str
    path: str
    stamp: str  # The file's size and times of change. While they stay the same, it is not read again.
    key: str  # A checksum of its bytes, and of the segment if it is one.
    start: float = 0  # Where a segment starts and ends, in seconds. An end of 0 is the file's end.
    end: float = 0

    @property
    def place(self) -> tuple[str, float, float]:
        """The path, start and end, which together say where the audio is."""
        return self.path, self.start, self.end


@dataclass(frozen=True)
class Listing:
    """A corpus as a cache knows it: its table, and the keys of each row's arrays."""

    source: str = ""  # The manifest, folder or audio file that it was read from.
    table: dict[str, list[str]] = field(default_factory=dict)  # Its columns, as text.
    keys: dict[str, str] = field(default_factory=dict)  # Each id's audio key.
    readings: dict[str, str] = field(default_factory=dict)  # Each id's reading key.
    reading_version: str = ""  # The version of the measures and of the word judge.
    # Each id's word times, where the user supplied them.
    timed: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Why each id without features has none.
    frames: list[int] = field(default_factory=list)  # The layers whose frames should be stored.
    copies: int = 0  # How many augmented copies of each recording training uses.

    @property
    def ids(self) -> list[str]:
        """Every row's id, in the manifest's order."""
        return self.table.get("id", [])

    def column(self, name: str) -> dict[str, str]:
        """Return one column's cells by id. It is empty if there is no such column."""
        return dict(zip(self.ids, self.table.get(name, ()), strict=False))

    def with_skipped(self, causes: Mapping[str, str]) -> "Listing":
        """Return a listing in which the rows of these audio keys are skipped, each for the given cause."""
        newly_skipped = {id: causes[key] for id, key in self.keys.items() if key in causes}
        return replace(self, skipped=self.skipped | newly_skipped)

    def without(self, ids: Collection[str]) -> "Listing":
        """Return a listing with every trace of these ids removed."""
        rows = [row for row, id in enumerate(self.ids) if id not in ids]
        return replace(
            self,
            table={name: [cells[row] for row in rows] for name, cells in self.table.items()},
            keys={id: key for id, key in self.keys.items() if id not in ids},
            readings={id: key for id, key in self.readings.items() if id not in ids},
            timed={id: words for id, words in self.timed.items() if id not in ids},
            skipped={id: cause for id, cause in self.skipped.items() if id not in ids},
        )
