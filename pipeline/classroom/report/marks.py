"""Marking up one reading as a teacher would: each word's miscue, pitch, loudness and following pause."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.text.passage import Passage

LONG_PAUSE = 1.5  # In seconds. A shorter pause is marked only where the text calls for none.
SHORT_PAUSE = 0.3  # In seconds. A shorter pause is never marked.
POINTS = 12  # The number of points in the plot of a word's pitch and loudness.
HEIGHT = 30  # The height of that plot, in SVG units.
SEMITONES = 8  # The range shown on either side of the reader's median pitch.
DECIBELS = 35  # The range shown below the reader's loudest point.
NOTES = {counting.SELF_CORRECTED: "sc", counting.OMITTED: "left out", counting.OPTIONAL: "not counted"}


@dataclass
class Marked:
    """One word as the report shows it."""

    text: str
    status: str
    start: float = np.nan
    end: float = np.nan
    note: str = ""
    pause: float = 0  # The pause after the word in seconds, or 0 if it is not worth marking.
    ran_on: bool = False  # Whether the reader went past a full stop without pausing.
    starts_paragraph: bool = False
    before: list[str] = field(default_factory=list)  # Repetitions and insertions said before the word.
    pitch: str = ""  # An SVG path.
    loudness: str = ""  # An SVG path.


def mark(cache: FeatureCache, id: str, reading: TimedReading | None, passage: Passage) -> list[Marked]:
    """Return the passage's words as they were read or, with no `reading`, the words that were heard."""
    if reading is None:
        spoken = cache.spoken(id).to_dict("records")
        marked = [Marked(item["said"], "heard", item["start"], item["end"]) for item in spoken]
        for word, following in pairwise(marked):
            gap = following.start - word.end
            word.pause = 0 if gap < SHORT_PAUSE else gap
    else:
        marked = [
            _mark_word(**{str(k): v for k, v in row.items()}) for row in reading.words.to_dict("records")
        ]
        for word, printed in zip(marked[1:], passage.words[1:], strict=True):
            word.starts_paragraph = printed.starts_paragraph
        for item in reading.spoken.to_dict("records"):
            if item["kind"] in (counting.REPETITION, counting.INSERTION):
                following = next((word for word in marked if word.start >= item["start"]), marked[-1])
                symbol = "↻" if item["kind"] == counting.REPETITION else "+"
                following.before.append(f"{symbol}{item['said']}")
    timed = [word for word in marked if word.end > word.start]
    _draw(timed, cache.contour(id, "pitch"), cache.contour(id, "intensity"))
    return marked


def _mark_word(
    word: str,
    status: str,
    start: float,
    end: float,
    said: str,
    late: bool,
    told: bool,
    pause_after: float,
    break_after: str,
    **_: object,
) -> Marked:
    note = NOTES.get(status, "")
    if told:
        note = "told"
    elif status == counting.MISREAD:
        note = "over 3 s" if late else f"“{said}”"
    shortest_marked = LONG_PAUSE if break_after else SHORT_PAUSE
    pause = pause_after if pause_after >= shortest_marked else 0
    ran_on = break_after == "required" and pause_after == 0
    return Marked(word, status, start, end, note, pause, ran_on)


def _draw(words: list[Marked], pitch: Contour, intensity: Contour) -> None:
    """Set each word's `pitch` and `loudness` to SVG paths of the two contours."""
    if not words:
        return
    times = np.array([np.linspace(word.start, word.end, POINTS) for word in words])
    semitones = 12 * np.log2(_values_at(pitch, times))
    decibels = _values_at(intensity, times)
    median_pitch = np.nanmedian(semitones) if np.isfinite(semitones).any() else 0
    heights = (HEIGHT / 2 * (1 - (semitones - median_pitch) / SEMITONES)).clip(1, HEIGHT - 1)
    depths = (HEIGHT * (decibels.max() - decibels) / DECIBELS).clip(0, HEIGHT)
    for word, line, area in zip(words, heights, depths, strict=True):
        # The pitch line is broken at unvoiced points and at octave errors.
        joined = np.r_[False, np.abs(np.diff(line)) < HEIGHT / 3]
        word.pitch = "".join(
            f"{'L' if joined[x] else 'M'}{x} {y:.0f}" for x, y in enumerate(line) if not math.isnan(y)
        )
        word.loudness = f"M0 {HEIGHT}{''.join(f'L{x} {y:.0f}' for x, y in enumerate(area))}V{HEIGHT}Z"


def _values_at(contour: Contour, times: Floats) -> Floats:
    steps = ((times - contour.start) / contour.shift).round().astype(int)
    return np.asarray(contour.values[steps.clip(0, len(contour.values) - 1), 0])
