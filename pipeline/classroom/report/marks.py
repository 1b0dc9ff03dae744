"""One reading as a teacher marks it: each word with its miscue, its pitch and loudness, and what follows it."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.text.passage import Passage

LONG_PAUSE = 1.5  # seconds; a shorter one is marked only where the text calls for none
SHORT_PAUSE = 0.3
POINTS, HEIGHT = 12, 30  # of a word's picture
SEMITONES, DECIBELS = 8, 35  # shown on either side of the reader's usual pitch, and below her loudest
NOTES = {counting.SELF_CORRECTED: "sc", counting.OMITTED: "left out", counting.OPTIONAL: "not counted"}


@dataclass
class Marked:
    text: str
    status: str
    start: float = np.nan
    end: float = np.nan
    note: str = ""
    pause: float = 0  # seconds after it, where that is worth marking
    ran_on: bool = False  # over a full stop
    starts_paragraph: bool = False
    before: list[str] = field(default_factory=list)  # repeats and insertions
    pitch: str = ""  # SVG paths
    loudness: str = ""


def mark(cache: FeatureCache, id: str, reading: TimedReading | None, passage: Passage) -> list[Marked]:
    """Return the passage's words as they were read or, with no `reading`, the words that were heard."""
    if reading is None:
        spoken = cache.spoken(id).to_dict("records")
        marked = [Marked(item["said"], "heard", item["start"], item["end"]) for item in spoken]
        for word, following in pairwise(marked):
            word.pause = (gap := following.start - word.end) * (gap >= SHORT_PAUSE)
    else:
        marked = [
            _mark_word(**{str(k): v for k, v in row.items()}) for row in reading.words.to_dict("records")
        ]
        for word, printed in zip(marked[1:], passage.words[1:], strict=True):
            word.starts_paragraph = printed.starts_paragraph
        for item in reading.spoken.to_dict("records"):
            if item["kind"] in (counting.REPETITION, counting.INSERTION):
                following = next((word for word in marked if word.start >= item["start"]), marked[-1])
                following.before.append(
                    f"{'↻' if item['kind'] == counting.REPETITION else '+'}{item['said']}"
                )
    _draw(
        [word for word in marked if word.end > word.start],
        *(cache.contour(id, n) for n in ("pitch", "intensity")),
    )
    return marked


def _mark_word(
    word: str,
    status: str,
    start: float,
    end: float,
    said: str,
    late: bool,
    pause_after: float,
    break_after: str,
    **_: object,
) -> Marked:
    note = ("over 3 s" if late else f"“{said}”") if status == counting.MISREAD else NOTES.get(status, "")
    pause = pause_after if pause_after >= (LONG_PAUSE if break_after else SHORT_PAUSE) else 0
    return Marked(word, status, start, end, note, pause, break_after == "required" and pause_after == 0)


def _draw(words: list[Marked], pitch: Contour, intensity: Contour) -> None:
    if not words:
        return
    times = np.array([np.linspace(word.start, word.end, POINTS) for word in words])
    semitones, decibels = 12 * np.log2(_at(pitch, times)), _at(intensity, times)
    usual = np.nanmedian(semitones) if np.isfinite(semitones).any() else 0
    heights = (HEIGHT / 2 * (1 - (semitones - usual) / SEMITONES)).clip(1, HEIGHT - 1)
    depths = (HEIGHT * (decibels.max() - decibels) / DECIBELS).clip(0, HEIGHT)
    for word, line, area in zip(words, heights, depths, strict=True):
        joined = np.r_[
            False, np.abs(np.diff(line)) < HEIGHT / 3
        ]  # neither across a silence nor an octave slip
        word.pitch = "".join(f"{'L' if joined[x] else 'M'}{x} {y:.0f}" for x, y in enumerate(line) if y == y)
        word.loudness = f"M0 {HEIGHT}{''.join(f'L{x} {y:.0f}' for x, y in enumerate(area))}V{HEIGHT}Z"


def _at(contour: Contour, times: Floats) -> Floats:
    steps = ((times - contour.start) / contour.shift).round().astype(int)
    return np.asarray(contour.values[steps.clip(0, len(contour.values) - 1), 0])
