"""The word times that a manifest's `words` column names, from a TextGrid or a CTM file."""

import math
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.documents import read_text
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.reading.annotation import Timed

SLACK = 0.5  # The seconds by which a word may run over the end of its segment.


class WordTimes:
    """Reads each row's word times, in seconds of its audio file. Many rows may share one file of times."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._cells, self._recordings = corpus.column("words"), corpus.column("recording")
        self._rows_using = Counter(self._cells)
        self._audio_named: dict[tuple[str, str], set[str]] = defaultdict(set)
        for cell, file in zip(self._cells, corpus.table["file"], strict=True):
            if cell:
                self._audio_named[cell, Path(file).stem].add(file)
        self._read_ctm, self._read_textgrid = cache(_read_ctm), cache(_read_textgrid)

    def read(self, path: Path, row: int) -> list[Timed]:
        """Return the words of one row of the corpus, from the file that it names."""
        id, audio = self.corpus.table["id"][row], Path(self.corpus.table["file"][row])
        segment, alone = self.corpus.segments[row], self._rows_using[self._cells[row]] == 1
        if path.suffix.lower() != ".ctm":
            words = self._read_textgrid(path)
            return _from_either_origin(words, segment) if alone else _inside(words, segment)

        by_name, recording_names = self._read_ctm(path), [self._recordings[row]]
        if len(self._audio_named[self._cells[row], audio.stem]) == 1:
            recording_names += [audio.stem, audio.name]
        words = []
        # Keyed by utterance, a CTM's times are within the segment. Keyed by recording, they are within the file.
        if id in by_name and id not in recording_names:
            words = _shifted(by_name[id], segment) if _fits(by_name[id], segment) else by_name[id]
        elif names := [name for name in recording_names if name in by_name]:
            words = _inside(by_name[names[0]], segment)
        elif alone and len(by_name) == 1:
            words = _from_either_origin(next(iter(by_name.values())), segment)
        if not words:
            raise OrfkitError(
                f"{path}: has no line for '{id}'. Start each line with the row's id, or with its recording's name. "
                "If nothing is said in that row, leave its `words` blank."
            )
        return words


def _inside(words: list[Timed], segment: tuple[float, float]) -> list[Timed]:
    """Of times within the file, those whose middle is in the segment."""
    first, last = segment[0], segment[1] or math.inf
    return [(word, start, end) for word, start, end in words if first <= (start + end) / 2 < last]


def _fits(words: list[Timed], segment: tuple[float, float]) -> bool:
    """Whether these can be times within the segment."""
    length = (segment[1] or math.inf) - segment[0]
    return all(end <= length + SLACK for _, _, end in words)


def _shifted(words: list[Timed], segment: tuple[float, float]) -> list[Timed]:
    return [(word, start + segment[0], end + segment[0]) for word, start, end in words]


def _from_either_origin(words: list[Timed], segment: tuple[float, float]) -> list[Timed]:
    """A file for one row has times within the audio file, unless they make sense only within the segment."""
    inside = _inside(words, segment)
    if len(inside) < len(words) and _fits(words, segment):
        return _shifted(words, segment)
    return inside


def _read_textgrid(path: Path) -> list[Timed]:
    from orfkit.pipeline.reading.textgrid import read_words  # loads Praat

    return read_words(path)


def _read_ctm(path: Path) -> dict[str, list[Timed]]:
    recordings: dict[str, list[Timed]] = {}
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
