"""Computing one recording's word table and reading measures from its contours and its annotation."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orfkit.cache import Contour
from orfkit.cache.records import Reading
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.following import alignment, transcript
from orfkit.pipeline.reading.following.phones import recognitions
from orfkit.pipeline.reading.following.reading_span import within_reading
from orfkit.pipeline.reading.following.recognition import Recognition
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken
from orfkit.pipeline.reading.following.talk import is_another_passage
from orfkit.pipeline.reading.following.told_words import told_words
from orfkit.pipeline.reading.following.voices import other_voices
from orfkit.pipeline.reading.following.word_boundaries import fit_to_sound
from orfkit.pipeline.reading.judge.network import Judge, shipped_judge
from orfkit.pipeline.reading.measures import measure, recognition
from orfkit.pipeline.reading.measures.performance import Performance
from orfkit.pipeline.reading.problems import (
    NO_TIMES,
    NOT_ENGLISH,
    TIMES_TOO_LATE,
    TRANSCRIPT_TOO_LONG,
    WRONG_PASSAGE,
)
from orfkit.pipeline.reading.text.language import is_english
from orfkit.pipeline.reading.text.passage import Passage, parse_passage

BREAKS = np.array(["", "optional", "required"])


class Followed(NamedTuple):
    spoken: list[Spoken]  # What the reader said.
    others: list[Spoken]  # What other voices said.
    problem: str = ""


def read_along(
    contours: Mapping[str, Contour], recording_end: float, annotation: Annotation, judge: Judge | None = None
) -> Reading:
    """Return the words and measures of one recording, which ends at `recording_end` seconds of its file."""
    found = recognitions(contours)
    performance, problem = _perform(found[0] if found else None, contours, recording_end, annotation, judge)
    measures = measure(performance)
    for letters in found[1:]:
        # The listener gives the words, but the letter measures still come from the model's own CTC head.
        measures |= recognition.measure(_perform(letters, contours, recording_end, annotation, None)[0])
    return _build_reading(performance, measures, problem)


def _perform(
    heard: Recognition | None,
    contours: Mapping[str, Contour],
    recording_end: float,
    annotation: Annotation,
    judge: Judge | None,
) -> tuple[Performance, str]:
    """Return the reading as one recogniser heard it, and a problem message or ""."""

    def follow(text: Passage) -> Followed:
        return _follow(heard, contours, recording_end, annotation, text, judge)

    def without_passage(spoken: Sequence[Spoken]) -> Performance:
        return Performance(contours, heard, spoken, [counting.WORD] * len(spoken))

    if not is_english(annotation.text):
        return without_passage(follow(parse_passage("")).spoken), NOT_ENGLISH
    passage = parse_passage(annotation.text)
    spoken, others, problem = follow(passage)
    if problem or not passage.words:
        return without_passage(spoken), problem

    # Doubtful text that was not read is taken out, and the reading is followed as if it had not been printed.
    kept = _words_to_count(passage, spoken)
    counted = replace(passage, words=tuple(passage.words[index] for index in kept))
    if len(kept) < len(passage.words):
        spoken, others, _ = follow(counted)
    reading = within_reading(list(map(copy, spoken)), counted.words)
    if is_another_passage(spoken, reading, counted.words):
        return without_passage(_unmatched(spoken)), WRONG_PASSAGE

    counted_verdicts, kinds = counting.count(
        reading, counted.words, told_words(reading, others, counted.words)
    )
    verdicts = [counting.Verdict(counting.OPTIONAL)] * len(passage.words)
    for index, verdict in zip(kept, counted_verdicts, strict=True):
        verdicts[index] = verdict
    reading = [item if item.index == EXTRA else replace(item, index=kept[item.index]) for item in reading]
    return Performance(contours, heard, reading, kinds, passage.words, verdicts, others), ""


def _follow(
    heard: Recognition | None,
    contours: Mapping[str, Contour],
    recording_end: float,
    annotation: Annotation,
    passage: Passage,
    judge: Judge | None,
) -> Followed:
    """Return everything that was said, matched to the passage's words."""
    transcribed = transcript.transcribed_words(annotation.transcript)
    if annotation.timed:
        if annotation.timed[-1][2] > recording_end + 0.5:
            return Followed([], [], TIMES_TOO_LATE)
        spoken = transcript.timed_words(annotation.timed)
    elif heard is None:
        return Followed([], [], NO_TIMES)
    elif passage.words and not transcribed:
        return _follow_the_reader(heard, contours, passage, judge or shipped_judge(heard))
    else:
        spoken = (
            alignment.align_transcript(heard, transcribed)
            if transcribed
            else alignment.free_transcript(heard)
        )
        if transcribed and not spoken:
            return Followed([], [], TRANSCRIPT_TOO_LONG)
        fit_to_sound(spoken, contours["intensity"], heard.start, heard.seconds(len(heard.best)))
    return Followed(transcript.compare(spoken, passage) if passage.words else spoken, [])


def _follow_the_reader(
    heard: Recognition, contours: Mapping[str, Contour], passage: Passage, judge: Judge
) -> Followed:
    """Search for the passage in everything that was heard, and then again with other people's voices silenced."""

    def search(audible: Recognition) -> list[Spoken]:
        spoken = alignment.align_passage(audible, passage)
        judge(audible, spoken)
        fit_to_sound(spoken, contours["intensity"], heard.start, heard.seconds(len(heard.best)))
        return spoken

    spoken = search(heard)
    if others := other_voices(spoken, contours):
        spoken = search(heard.silenced([(item.first, item.last) for item in others]))
    return Followed(spoken, others)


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


def _build_reading(performance: Performance, measures: dict[str, float], problem: str) -> Reading:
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
        "told": np.array([verdict.told for verdict in verdicts], bool),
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
    return Reading(word_table, spoken_table, measures, problem)
