"""Marking up one reading as a teacher would: each word's miscue, pitch, loudness and following pause."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orfkit.pipeline.classroom.marking.hearing import CONTOUR_SHIFT, Hearing
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import TimedReading

LONG_PAUSE = 1.5  # In seconds. A shorter pause is marked only where the text calls for none.
SHORT_PAUSE = 0.3  # In seconds. A shorter pause is never marked.
POINTS = 12  # The number of points in the plot of a word's pitch and loudness.
HEIGHT = 30  # The height of that plot, in SVG units.
SEMITONES = 8  # The range shown on either side of the reader's median pitch.
DECIBELS = 35  # The range shown below the reader's loudest point.
EDGE = 0.05  # A word is played with this many seconds on either side.
AFTER_THE_END = 3  # For a word after the last one heard, this many more seconds are played.
NOTES = {counting.SELF_CORRECTED: "sc", counting.OMITTED: "left out", counting.OPTIONAL: "not counted"}


class Extra(NamedTuple):
    """A repetition or an insertion, with the span to play for it."""

    text: str
    play: tuple[float, float]


@dataclass
class Marked:
    """One word as a page shows it. Times are in seconds from the start of the recording."""

    text: str
    status: str
    start: float = math.nan
    end: float = math.nan
    note: str = ""
    pause: float = 0  # The pause after the word in seconds, or 0 if it is not worth marking.
    ran_on: bool = False  # Whether the reader went past a full stop without pausing.
    play: tuple[float, float] = (0, 0)  # The word itself or, if it was not heard, its surroundings.
    before: list[Extra] = field(default_factory=list)
    pitch: str = ""  # An SVG path.
    loudness: str = ""  # An SVG path.

    @property
    def was_heard(self) -> bool:
        return self.end > self.start


def mark(hearing: Hearing, timed: TimedReading | None) -> list[Marked]:
    """Return the passage's words as they were read or, with no `timed` reading, the words that were heard."""
    if timed is None:
        spoken = _rows(hearing.spoken_table(), hearing.origin)
        marked = [Marked(item["said"], "heard", item["start"], item["end"]) for item in spoken]
        for word, following in pairwise(marked):
            gap = following.start - word.end
            word.pause = 0 if gap < SHORT_PAUSE else gap
    else:
        marked = list(map(_mark_word, _rows(timed.words, hearing.origin)))
        _add_extras(marked, _rows(timed.spoken, hearing.origin))
    _set_spans(marked, hearing)
    return marked


def _rows(table: pd.DataFrame, origin: float) -> list[dict[str, Any]]:
    columns = {str(name): cells.tolist() for name, cells in table.items()}
    for edge in ("start", "end"):
        columns[edge] = [time - origin for time in columns[edge]]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _mark_word(row: dict[str, Any]) -> Marked:
    note = NOTES.get(row["status"], "")
    if row["told"]:
        note = "told"
    elif row["late"]:
        note = "over 3 s"
    elif row["status"] == counting.MISREAD and row["said"] not in ("", row["word"].lower().strip(".,!?")):
        note = f"“{row['said']}”"
    shortest_marked = LONG_PAUSE if row["break_after"] else SHORT_PAUSE
    pause = row["pause_after"] if row["pause_after"] >= shortest_marked else 0
    ran_on = row["break_after"] == "required" and row["pause_after"] == 0
    return Marked(row["word"], row["status"], row["start"], row["end"], note, pause, ran_on)


def _add_extras(marked: list[Marked], spoken: list[dict[str, Any]]) -> None:
    for item in spoken:
        if item["kind"] in (counting.REPETITION, counting.INSERTION):
            following = next((word for word in marked if word.start >= item["start"]), marked[-1])
            first = max((word.start for word in marked if word.start < item["start"]), default=item["start"])
            last = following.end if following.end > item["end"] else item["end"]
            symbol = "↻" if item["kind"] == counting.REPETITION else "+"
            following.before.append(Extra(symbol + item["said"], (first, last + EDGE)))


def _set_spans(marked: list[Marked], hearing: Hearing) -> None:
    # A word that the clock did not count may still have been heard.
    times = [(word.start, word.end) for word in marked]
    heard = np.array([hearing.words.get("start", []), hearing.words.get("end", [])], float).T - hearing.origin
    for index, (start, end) in enumerate(heard.tolist()):
        if not marked[index].was_heard:
            times[index] = (start, end)
    starts, ends = np.reshape(times, (-1, 2)).T
    earlier = pd.Series(starts).ffill().fillna(0).to_numpy()
    later = pd.Series(ends).bfill().fillna(np.nanmax([0, *ends]) + AFTER_THE_END).to_numpy()
    for word, first, last in zip(marked, earlier, later, strict=True):
        word.play = (max(0, first - EDGE), max(first, last) + EDGE)


def draw(marked: list[Marked], hearing: Hearing) -> None:
    """Set each heard word's `pitch` and `loudness` to SVG paths of the two contours."""
    words = [word for word in marked if word.was_heard]
    if not words:
        return
    times = np.linspace([word.start for word in words], [word.end for word in words], POINTS).T
    steps = (times / CONTOUR_SHIFT).round().astype(int).clip(0, len(hearing.pitch) - 1)
    hertz, decibels = np.array(hearing.pitch, float)[steps], np.array(hearing.loudness)[steps]
    semitones = 12 * np.log2(np.where(hertz > 0, hertz, np.nan))
    median_pitch = np.nanmedian(semitones) if np.isfinite(semitones).any() else 0
    heights = (HEIGHT / 2 * (1 - (semitones - median_pitch) / SEMITONES)).clip(1, HEIGHT - 1)
    depths = (HEIGHT * (decibels.max() - decibels) / DECIBELS).clip(0, HEIGHT)
    # The pitch line is broken at unvoiced points and at octave errors.
    joins = np.abs(np.diff(heights, prepend=np.nan)) < HEIGHT / 3
    for word, line, joined, area in zip(
        words, heights.tolist(), joins.tolist(), depths.tolist(), strict=True
    ):
        word.pitch = "".join(
            f"{'L' if joined[x] else 'M'}{x} {y:.0f}" for x, y in enumerate(line) if not math.isnan(y)
        )
        word.loudness = f"M0 {HEIGHT}{''.join(f'L{x} {y:.0f}' for x, y in enumerate(area))}V{HEIGHT}Z"
