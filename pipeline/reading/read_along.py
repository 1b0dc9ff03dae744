"""Computing one recording's word table and reading measures from its contours and its annotation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache import Contour
from orfkit.cache.records import Reading
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.following import alignment, reading_span, transcript
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken
from orfkit.pipeline.reading.following.word_boundaries import fit_to_sound
from orfkit.pipeline.reading.judge.network import Judge, shipped_judge
from orfkit.pipeline.reading.measures import measure
from orfkit.pipeline.reading.measures.performance import Performance
from orfkit.pipeline.reading.text.language import is_english
from orfkit.pipeline.reading.text.passage import Passage, parse_passage

WRONG_PASSAGE = "wrong passage: what was read is not this text; check the `text` of this recording"
NO_TIMES = "no word times: the model has no English CTC head; extract with --aligner, or give `words`"
TRANSCRIPT_TOO_LONG = "the transcript does not fit in the audio; check the `transcript` of this recording"
TIMES_TOO_LATE = "the word times run past the end of the audio; check the `words` of this recording"
NOT_ENGLISH = "the text is not English, and only English readings can be followed; check the `text`"
BREAKS = np.array(["", "optional", "required"])


def read_along(
    contours: Mapping[str, Contour], recording_end: float, annotation: Annotation, judge: Judge | None = None
) -> Reading:
    """Return the words and measures of one recording, which ends at `recording_end` seconds of its file."""
    letters = Letters.of(contours["log_probs"]) if "log_probs" in contours else None
    passage = parse_passage(annotation.text)

    def follow(text: Passage) -> tuple[list[Spoken], str]:
        return _follow(letters, contours, recording_end, annotation, text, judge or shipped_judge())

    if not is_english(annotation.text):
        spoken, _ = follow(parse_passage(""))
        return _build_reading(
            Performance(contours, letters, spoken, [counting.WORD] * len(spoken)), NOT_ENGLISH
        )

    spoken, problem = follow(passage)
    # Doubtful text that was not read is taken out, and the reading is followed as if it had not been printed.
    kept = _words_to_count(passage, spoken)
    counted = replace(passage, words=tuple(passage.words[index] for index in kept))
    if len(kept) < len(passage.words):
        spoken, problem = follow(counted)
    if passage.words and not problem and reading_span.is_another_passage(spoken, counted.words):
        spoken, problem = _unmatched(spoken), WRONG_PASSAGE
    if problem or not passage.words:
        return _build_reading(Performance(contours, letters, spoken, [counting.WORD] * len(spoken)), problem)

    spoken = reading_span.within_reading(spoken, counted.words, contours["pitch"])
    counted_verdicts, kinds = counting.count(spoken, counted.words)
    verdicts = [counting.Verdict(counting.OPTIONAL)] * len(passage.words)
    for index, verdict in zip(kept, counted_verdicts, strict=True):
        verdicts[index] = verdict
    spoken = [item if item.index == EXTRA else replace(item, index=kept[item.index]) for item in spoken]
    return _build_reading(Performance(contours, letters, spoken, kinds, passage.words, verdicts), "")


def _follow(
    letters: Letters | None,
    contours: Mapping[str, Contour],
    recording_end: float,
    annotation: Annotation,
    passage: Passage,
    judge: Judge,
) -> tuple[list[Spoken], str]:
    """Return everything that was said, matched to the passage's words, and a problem message or ""."""
    transcribed = transcript.transcribed_words(annotation.transcript)
    if annotation.timed:
        if annotation.timed[-1][2] > recording_end + 0.5:
            return [], TIMES_TOO_LATE
        spoken = transcript.timed_words(annotation.timed)
    elif letters is None:
        return [], NO_TIMES
    else:
        if transcribed:
            spoken = alignment.align_transcript(letters, transcribed)
            if not spoken:
                return [], TRANSCRIPT_TOO_LONG
        elif passage.words:
            spoken = alignment.align_passage(letters, passage)
            judge(letters, spoken)
        else:
            spoken = alignment.free_transcript(letters)
        fit_to_sound(spoken, contours["intensity"], letters.start, letters.seconds(len(letters.best)))
    if passage.words and (annotation.timed or transcribed):
        spoken = transcript.compare(spoken, passage)
    return spoken, ""


def _words_to_count(passage: Passage, spoken: Sequence[Spoken]) -> list[int]:
    """Return the indices of the ordinary words, and of each run of optional words that was mostly read."""
    right = {item.index for item in spoken if item.right}
    kept = []
    for optional, group in groupby(range(len(passage.words)), lambda index: passage.words[index].optional):
        run = list(group)
        if not optional or 2 * len(right.intersection(run)) > len(run):
            kept += run
    return kept


def _unmatched(spoken: list[Spoken]) -> list[Spoken]:
    """Return the items in which something was heard, without their links to passage words."""
    return [Spoken(item.said, item.start, item.end) for item in spoken if item.said]


def _build_reading(performance: Performance, problem: str) -> Reading:
    spoken, verdicts, words = performance.spoken, performance.verdicts, performance.words
    blank = Spoken("", np.nan, np.nan)
    counted = [blank if verdict.place is None else spoken[verdict.place] for verdict in verdicts]
    word_table: dict[str, NDArray[Any]] = {
        "word": np.array([word.printed for word in words], str),
        "status": np.array([verdict.status for verdict in verdicts], str),
        "start": np.array([item.start for item in counted], float),
        "end": np.array([item.end for item in counted], float),
        "said": np.array([item.said for item in counted], str),
        "confidence": np.array([item.chance for item in counted], float),
        "late": np.array([verdict.late for verdict in verdicts], bool),
        "pause_after": np.array(
            [performance.pause_after_word.get(i, np.nan) for i in range(len(words))], float
        ),
        "break_after": BREAKS[[word.break_after for word in words]],
    }
    spoken_table: dict[str, NDArray[Any]] = {
        "said": np.array([item.text for item in spoken], str),
        "kind": np.array(performance.kinds, str),
        "index": np.array([item.index for item in spoken], np.int32),
        "start": performance.spans[:, 0],
        "end": performance.spans[:, 1],
    }
    return Reading(word_table, spoken_table, measure(performance), problem)
