"""One recording, from its contours and its script to its words and measures."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache import Contour
from orfkit.cache.records import Reading
from orfkit.pipeline.reading import alignment, counting, edges, transcript
from orfkit.pipeline.reading.judge import Judge, shipped_judge
from orfkit.pipeline.reading.letters import Letters
from orfkit.pipeline.reading.measures import measure
from orfkit.pipeline.reading.measures.performance import Performance
from orfkit.pipeline.reading.passage import parse_passage
from orfkit.pipeline.reading.script import Script
from orfkit.pipeline.reading.spoken import Spoken
from orfkit.pipeline.reading.timing import fit_to_sound

WRONG_PASSAGE = "wrong passage: what was read is not this text; check the `text` of this recording"
NO_TIMES = "no word times: the model has no English CTC head; extract with --aligner, or give `words`"
TRANSCRIPT_TOO_LONG = "the transcript does not fit in the audio; check the `transcript` of this recording"
TIMES_TOO_LATE = "the word times run past the end of the audio; check the `words` of this recording"
NOT_ENGLISH = "the text is not English, and only English readings can be followed; leave out the `text`"
BREAKS = np.array(["", "optional", "required"])


def read_along(
    contours: Mapping[str, Contour], duration: float, script: Script, judge: Judge | None = None
) -> Reading:
    letters = Letters.of(contours["log_probs"]) if "log_probs" in contours else None
    passage, said = parse_passage(script.text), transcript.transcribed_words(script.transcript)
    spoken: list[Spoken] = []
    problem = ""
    if script.timed:
        if script.timed[-1][2] > duration + 0.5:
            problem = TIMES_TOO_LATE
        else:
            spoken = transcript.timed_words(script.timed)
    elif letters is None:
        problem = NO_TIMES
    else:
        if said:
            spoken = alignment.align_transcript(letters, said)
            problem = "" if spoken else TRANSCRIPT_TOO_LONG
        elif passage.words:
            spoken = alignment.align_passage(letters, passage)
            (judge or shipped_judge())(letters, spoken)
        else:
            spoken = alignment.free_transcript(letters)
        fit_to_sound(spoken, contours["intensity"], letters.start, letters.seconds(len(letters.best)))

    alphabetic = [letter for letter in script.text if letter.isalpha()]
    if 2 * sum(unicodedata.name(letter, "").startswith("LATIN") for letter in alphabetic) < len(alphabetic):
        problem, spoken = NOT_ENGLISH, _unmatched(spoken)
    if passage.words and not problem:
        if script.timed or said:
            spoken = transcript.compare(spoken, passage)
        if not edges.is_another_passage(spoken, passage.words):
            spoken = edges.within_reading(spoken, passage.words, contours["pitch"])
            verdicts, kinds = counting.count(spoken, passage.words)
            return _record(Performance(contours, letters, spoken, kinds, passage.words, verdicts), "")
        problem, spoken = WRONG_PASSAGE, _unmatched(spoken)
    return _record(Performance(contours, letters, spoken, [counting.WORD] * len(spoken)), problem)


def _unmatched(spoken: list[Spoken]) -> list[Spoken]:
    return [Spoken(item.said, item.start, item.end) for item in spoken if item.said]


def _record(performance: Performance, problem: str) -> Reading:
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
        "pause_after": np.array([performance.junctures.get(i, np.nan) for i in range(len(words))], float),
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
