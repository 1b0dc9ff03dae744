"""Everything that the machine made of one recording and one passage. No audio or cache is needed after this."""

import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from orfkit.heads.data.ratings import COUNT_COLUMNS, REMARK_COLUMNS

CONTOUR_SHIFT = 0.025  # The seconds between the points of pitch and loudness that are kept for drawing.
WORD_TYPES = {
    **{"word": object, "status": object, "start": float, "end": float, "said": object, "confidence": float},
    **{"late": bool, "told": bool, "pause_after": float, "break_after": object},
}
SPOKEN_TYPES = {"said": object, "kind": object, "index": int, "start": float, "end": float}


class Score(NamedTuple):
    """A predicted rating with its 90% interval."""

    value: float
    low: float
    high: float
    scale: list[float]  # The lowest and highest rating that the scorer learned from.
    levels: list[str]  # The names of the levels, if the value is a level's number.


@dataclass(frozen=True)
class Hearing:
    """One recording as the machine heard it, before the clock and any corrections. Times are those of its file."""

    problem: str = ""  # Why there is neither a score nor a WCPM.
    words: dict[str, list[object]] = field(default_factory=dict)  # The columns of `FeatureCache.words`.
    spoken: dict[str, list[object]] = field(default_factory=dict)  # The columns of `FeatureCache.spoken`.
    origin: float = 0  # Where the recording starts in its file, if it is a segment.
    recording_end: float = 0
    sound_end: float = 0  # Where the quiet at the end begins.
    signal_to_noise: float = math.nan
    second_voice: bool = False
    scores: dict[str, Score] = field(default_factory=dict)  # By column name.
    caveat: str = ""  # What the scorer learned from, and its limits.
    pitch: list[int] = field(default_factory=list)  # In Hz from `origin` on, with 0 where there is no voice.
    loudness: list[int] = field(default_factory=list)  # In dB.

    def word_table(self) -> pd.DataFrame:
        return _table(self.words, WORD_TYPES)

    def spoken_table(self) -> pd.DataFrame:
        return _table(self.spoken, SPOKEN_TYPES)

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps(vars(self)).encode())

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Hearing":
        fields = json.loads(zlib.decompress(stored))
        return cls(**fields | {"scores": {name: Score(*score) for name, score in fields["scores"].items()}})


def _table(columns: dict[str, list[object]], types: Mapping[str, type]) -> pd.DataFrame:
    return pd.DataFrame({name: np.array(columns.get(name, []), kind) for name, kind in types.items()})


def score_column(target: str) -> str:
    """Return the column name of a target's score. A name that is already a column, such as `wcpm`, gets a prefix."""
    return f"predicted_{target}" if target in (*COUNT_COLUMNS, *REMARK_COLUMNS) else target
