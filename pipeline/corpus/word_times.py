"""Reading word times from the TextGrid or CTM files named in a manifest's `words` column."""

import math
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.documents import read_text
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.reading.annotation import TimedWord

OVERRUN_SECONDS = 0.5  # A word may end this long after the end of its segment.


class WordTimes:
    """Reads each row's word times, in seconds from the start of its audio file. Rows may share a file of times."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._cells = corpus.column("words")
        self._recordings = corpus.column("recording")
        self._rows_using = Counter(self._cells)
        self._files_by_stem: dict[tuple[str, str], set[str]] = defaultdict(set)
        for cell, file in zip(self._cells, corpus.table["file"], strict=True):
            if cell:
                self._files_by_stem[cell, Path(file).stem].add(file)
        self._read_ctm = cache(_read_ctm)
        self._read_textgrid = cache(_read_textgrid)

    def read(self, path: Path, row: int) -> list[TimedWord]:
        """Return the timed words of one row of the corpus, from the TextGrid or CTM file at `path`."""
        id = self.corpus.table["id"][row]
        audio = Path(self.corpus.table["file"][row])
        segment = self.corpus.segments[row]
        is_unshared = self._rows_using[self._cells[row]] == 1
        if path.suffix.lower() != ".ctm":
            words = self._read_textgrid(path)
            return _in_file_time(words, segment) if is_unshared else _inside(words, segment)

        by_name = self._read_ctm(path)
        recording_names = [self._recordings[row]]
        if len(self._files_by_stem[self._cells[row], audio.stem]) == 1:
            recording_names += [audio.stem, audio.name]
        words = []
        # CTM times count from the start of the segment if the lines are keyed by utterance, and from the start of
        # the audio file if they are keyed by recording.
        if id in by_name and id not in recording_names:
            words = _shifted(by_name[id], segment) if _fits(by_name[id], segment) else by_name[id]
        elif names := [name for name in recording_names if name in by_name]:
            words = _inside(by_name[names[0]], segment)
        elif is_unshared and len(by_name) == 1:
            words = _in_file_time(next(iter(by_name.values())), segment)
        if not words:
            raise OrfkitError(
                f"{path}: has no line for '{id}'. Start each line with the row's id, or with its recording's name. "
                "If nothing is said in that row, leave its `words` blank."
            )
        return words


def _inside(words: list[TimedWord], segment: tuple[float, float]) -> list[TimedWord]:
    """Return the words whose midpoint lies in the segment. Their times count from the start of the audio file."""
    first, last = segment[0], segment[1] or math.inf
    return [(word, start, end) for word, start, end in words if first <= (start + end) / 2 < last]


def _fits(words: list[TimedWord], segment: tuple[float, float]) -> bool:
    """Return whether the words would end within the segment if their times counted from its start."""
    length = (segment[1] or math.inf) - segment[0]
    return all(end <= length + OVERRUN_SECONDS for _, _, end in words)


def _shifted(words: list[TimedWord], segment: tuple[float, float]) -> list[TimedWord]:
    return [(word, start + segment[0], end + segment[0]) for word, start, end in words]


def _in_file_time(words: list[TimedWord], segment: tuple[float, float]) -> list[TimedWord]:
    """Return the segment's words, timed from the start of the audio file, given a file of times for one row.

    The given times are taken to count from the start of the audio file, unless they make sense only when counted
    from the start of the segment.
    """
    inside = _inside(words, segment)
    if len(inside) < len(words) and _fits(words, segment):
        return _shifted(words, segment)
    return inside


def _read_textgrid(path: Path) -> list[TimedWord]:
    from orfkit.pipeline.reading.textgrid import read_words  # This import loads Praat.

    return read_words(path)


def _read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    recordings: dict[str, list[TimedWord]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.startswith((";;", "#")):
            try:
                name, _, start, duration, word, *_ = line.split()
                if not (0 <= float(start) < math.inf and 0 < float(duration) < math.inf):
                    raise ValueError
            except ValueError:
                raise OrfkitError(
                    f"{path}, line {number}: not CTM. Each line is: recording, channel, start, duration (above "
                    "0) and word, with spaces between them."
                ) from None
            recordings.setdefault(name, []).append((word, float(start), float(start) + float(duration)))
    return {name: sorted(words, key=lambda word: word[1]) for name, words in recordings.items()}
