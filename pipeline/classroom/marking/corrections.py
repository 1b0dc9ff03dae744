"""Applying a person's corrections to what the machine heard. The person's mark always wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import TimedReading, time_reading, words_marked_so_far
from orfkit.pipeline.reading.text.spellings import spoken_forms

MARKS = (counting.CORRECT, counting.MISREAD, counting.OMITTED, counting.SELF_CORRECTED)
# Two texts are versions of one passage if they share this much of the shorter one, in order.
SAME_PASSAGE = 0.5


@dataclass(frozen=True)
class Corrections:
    """What a person has put right in one reading."""

    marks: Mapping[int, str] = field(default_factory=dict)  # One of `MARKS`, by the word's index.
    start: float | None = None  # When the child began, in seconds from the start of the recording.
    last: int | None = None  # The index of the last word that she read in time.


def matching_words(before: Sequence[str], after: Sequence[str]) -> dict[int, int]:
    """Map the indices of a passage's words to their indices after an edit. Another passage gives no matches."""
    if before == after:
        return {index: index for index in range(len(before))}
    old_forms, new_forms = ([spoken_forms(word)[:1] for word in words] for words in (before, after))
    blocks = SequenceMatcher(None, old_forms, new_forms, autojunk=False).get_matching_blocks()
    pairs = {old + step: new + step for old, new, length in blocks for step in range(length)}
    return pairs if len(pairs) >= SAME_PASSAGE * min(len(before), len(after)) else {}


def time_corrected(hearing: Hearing, limit: float, corrections: Corrections) -> TimedReading:
    """Apply the clock to a reading as a person has corrected it."""
    words, spoken = hearing.word_table(), hearing.spoken_table()
    began = None
    if corrections.start is not None:
        began = hearing.origin + corrections.start
        words, spoken = _starting_at(words, spoken, began)
    if corrections.last is not None:
        if began is None:
            began = float(spoken["start"].iloc[0]) if len(spoken) else hearing.origin
        words, spoken = _ending_at(words, spoken, corrections.last, began, began + limit, hearing.sound_end)
    timed = time_reading(words, spoken, hearing.recording_end, limit, began)
    if corrections.last is not None:
        beyond = (timed.words.index > corrections.last) & (timed.words["status"] != counting.OPTIONAL)
        status = timed.words["status"].mask(beyond, counting.NOT_REACHED)
        timed = replace(timed, words=timed.words.assign(status=status))
    return _marked(timed, corrections) if corrections.marks else timed


def _starting_at(
    words: pd.DataFrame, spoken: pd.DataFrame, began: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Drop what was said before `began`. A word that was counted there takes the child's next attempt at it."""
    is_early = (spoken["start"] + spoken["end"]) / 2 < began
    lost = spoken["index"][is_early & (spoken["kind"] == counting.WORD)]
    words, spoken = words.copy(), spoken[~is_early].reset_index(drop=True)
    furthest = max(spoken["index"], default=-1)
    for index in lost:
        attempts = spoken[spoken["index"] == index]
        right = attempts[attempts["said"].isin(spoken_forms(str(words["word"][index])))]
        words.loc[index, ["start", "end", "confidence", "pause_after"]] = np.nan
        words.loc[index, ["said", "late", "told"]] = "", False, False
        if attempts.empty:
            words.loc[index, "status"] = counting.OMITTED if index < furthest else counting.NOT_REACHED
            continue
        place = int((right if len(right) else attempts).index[0])
        words.loc[index, "status"] = counting.CORRECT if len(right) else counting.MISREAD
        for column in ("said", "start", "end"):
            words.loc[index, column] = spoken[column][place]
        spoken.loc[place, "kind"] = counting.WORD
    return words, spoken


def _ending_at(
    words: pd.DataFrame, spoken: pd.DataFrame, last: int, began: float, deadline: float, sound_end: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make word `last` the last one read before `deadline`.

    As on a paper form, words up to it count as correct if the machine lost the child before them. They are timed at
    her own pace.
    """
    counted = spoken["index"][(spoken["kind"] == counting.WORD) & (spoken["index"] <= last)]
    kept = spoken.iloc[: int(counted.index[int(counted.to_numpy().argmax())]) + 1 if len(counted) else 0]
    spoken = kept[kept["index"] <= last].reset_index(drop=True)
    unheard = words.index[(words["status"] == counting.NOT_REACHED) & (words.index <= last)]
    words = words_marked_so_far(words, spoken, len(spoken))
    if len(unheard):
        heard_until = float(spoken["end"].max()) if len(spoken) else began
        until = sound_end
        if len(counted):
            until = min(sound_end, heard_until + len(unheard) * (heard_until - began) / len(counted))
        edges = np.linspace(heard_until, max(until, heard_until), len(unheard) + 1)
        words.loc[unheard, "status"] = counting.CORRECT
        words.loc[unheard, "start"], words.loc[unheard, "end"] = edges[:-1], edges[1:]
        added = {"said": "", "kind": counting.WORD, "index": unheard, "start": edges[:-1], "end": edges[1:]}
        spoken = pd.concat([spoken, pd.DataFrame(added)], ignore_index=True)
    skipped = (words["status"] == counting.NOT_REACHED) & (words.index <= last)
    words.loc[skipped, "status"] = counting.OMITTED
    for table in (words, spoken):
        table[["start", "end"]] = table[["start", "end"]].clip(upper=deadline)
    return words, spoken


def _marked(timed: TimedReading, corrections: Corrections) -> TimedReading:
    """Put a person's marks in place of the machine's. A word beyond the time limit stays not reached."""
    words = timed.words.copy()
    reached = (words["status"] != counting.NOT_REACHED).to_numpy()
    marks = {index: mark for index, mark in corrections.marks.items() if reached[index]}
    words.loc[list(marks), "status"] = list(marks.values())
    words.loc[list(marks), "confidence"] = [float(mark in counting.READ_RIGHT) for mark in marks.values()]
    words.loc[list(marks), ["late", "told"]] = False
    seconds = timed.seconds
    heard = words.index[words["start"].notna()]
    if timed.finished and len(heard):
        # Words that the machine missed at either end took time too, so they are added at the child's own pace.
        first = heard[0] if corrections.start is None else 0
        missed = sum(mark != counting.OMITTED and not first <= i <= heard[-1] for i, mark in marks.items())
        seconds = min(timed.limit, seconds * (1 + missed / len(heard)))
    return replace(timed, words=words, seconds=seconds)
