"""Reading and writing Praat TextGrid files, through Praat itself."""

import errno
from collections.abc import Iterable, Mapping
from pathlib import Path

import parselmouth
from parselmouth.praat import call

from orfkit.cache import OrfkitError
from orfkit.pipeline.reading.annotation import TimedWord

MIN_INTERVAL = 0.001  # In seconds.


def read_words(path: Path) -> list[TimedWord]:
    """Return the labelled intervals of a TextGrid's `words` tier, or of its only interval tier."""
    try:
        grid = parselmouth.read(str(path))
        numbers = [
            n for n in range(1, call(grid, "Get number of tiers") + 1) if call(grid, "Is interval tier", n)
        ]
    except parselmouth.PraatError as error:
        raise OrfkitError(
            f"{path}: Praat cannot read it as a TextGrid. Give a TextGrid, or a .ctm file."
        ) from error
    named = [n for n in numbers if call(grid, "Get tier name", n).lower().endswith(("word", "words"))]
    if len(named or numbers) != 1:
        raise OrfkitError(f"{path}: it is unclear which tier has the words. Name one interval tier 'words'.")
    tier = (named or numbers)[0]
    questions = ("Get label of interval", "Get start time of interval", "Get end time of interval")
    intervals = range(1, call(grid, "Get number of intervals", tier) + 1)
    rows = ([call(grid, question, tier, interval) for question in questions] for interval in intervals)
    return [(label, start, end) for label, start, end in rows if label.strip()]


def write_textgrid(path: Path, duration: float, tiers: Mapping[str, Iterable[TimedWord]]) -> None:
    """Write a TextGrid of `duration` seconds, with one interval tier for each named list of timed words."""
    grid = parselmouth.TextGrid(0, duration, list(tiers), [])
    for tier, words in enumerate(tiers.values(), 1):
        boundaries = [0.0]
        for label, start, end in sorted(words, key=lambda word: word[1]):
            if start > boundaries[-1] + MIN_INTERVAL and start < duration - MIN_INTERVAL:
                boundaries.append(start)
                call(grid, "Insert boundary", tier, start)
            call(grid, "Set interval text", tier, len(boundaries), label)
            end = max(end, boundaries[-1] + MIN_INTERVAL)
            if end < duration - MIN_INTERVAL:
                boundaries.append(end)
                call(grid, "Insert boundary", tier, end)
    try:
        grid.save_as_text_file(str(path))
    except parselmouth.PraatError as error:
        raise OSError(errno.ENOSPC, "Praat could not write a TextGrid", str(path)) from error
