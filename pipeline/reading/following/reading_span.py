"""Separating the reading from the talk around it.

Each spoken item has log-odds of being reading rather than talk. The reading is the span of items with the highest
total, after the costs of its two ends. Only a word's first reading is strong evidence, so a quotation before the
reading and a retelling after it add nothing.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.alignment import ADJOINING, mark_as_attempt, pair_substitutions
from orfkit.pipeline.reading.following.spoken import EXTRA, TURN, Spoken, similarity, stretches
from orfkit.pipeline.reading.following.talk import CUES, explained_share, is_plain
from orfkit.pipeline.reading.text.passage import Word

# The log-odds of a correct word, of a near miss, and of either if the word was read before.
CORRECT, NEAR_MISS, REPEATED = 2.0, 0.7, 0.1
# The log-odds of a sound that is unlike its word: a lone guess, a prompt word, and fluent speech that is plain
# English or is not.
GUESS, CUE, PLAIN_TALK, UNCLEAR_TALK = 0.4, -3.0, -1.0, -0.3
# Until this many words are correct, fluent speech that the passage does not explain may well be the child's.
RECOGNISED = 8
# The costs of skipping one word and many, of going far back, and of any interruption after which the reading resumes.
SKIP, LONG_SKIP, GOING_BACK, INTERRUPTION = 1.5, 4.5, 1.5, 5.0
# The costs of ending the span in the middle of speech, and on a guess that stands apart.
CUT_IN_SPEECH, STRAY_END = 2.5, 0.6
APART = 1.0  # In seconds.
NEARBY = 3  # In words.
RESEMBLES = 0.5  # The least similarity of a near miss to its word.


def within_reading(spoken: list[Spoken], words: Sequence[Word]) -> list[Spoken]:
    """Return the items from the first word attempted to the last, without the talk at either end."""
    spoken = spoken[_best_span(spoken, words)] if spoken else []
    turns = stretches(spoken, TURN)
    read = [number for number, turn in enumerate(turns) if any(item.right for item in turn)]
    lead, tail = (turns[: read[0]], turns[read[-1] + 1 :]) if read else ([], turns)
    # The search aligns a guess with the first word, which leaves no room for the guesses before it.
    for item in (item for turn in lead if explained_share(turn) < RESEMBLES for item in turn):
        item.index, item.form = EXTRA, ""
    pair_substitutions(spoken, words)
    indices = [item.index for item in spoken if item.index != EXTRA] or [EXTRA]
    _take_in_turn([item for turn in lead for item in turn][::-1], range(min(indices) - 1, -1, -1), words)
    _take_in_turn([item for turn in tail for item in turn], range(max(indices) + 1, len(words)), words)
    places = [place for place, item in enumerate(spoken) if item.index != EXTRA]
    return spoken[places[0] : places[-1] + 1] if places else []


def _best_span(spoken: Sequence[Spoken], words: Sequence[Word]) -> slice:
    right = np.flatnonzero([item.right for item in spoken])
    indices = np.array([item.index for item in spoken])
    gaps = np.array([np.inf, *(after.start - before.end for before, after in pairwise(spoken)), np.inf])
    fits = np.array([item.right or similarity(item.said, item.form) >= RESEMBLES for item in spoken]) & (
        indices != EXTRA
    )
    first_time = _log_odds(spoken, words, fits, gaps)
    again, read_before = np.where(fits, REPEATED, first_time), _read_before(spoken)
    jumps = np.zeros(len(spoken))
    for before, after in pairwise(right.tolist()):
        jumps[after] = _jump_cost(indices[after] - indices[before], after - before, indices[after])

    cuts = np.where(gaps < ADJOINING, CUT_IN_SPEECH, 0)
    start_costs = cuts[:-1] + STRAY_END * (~fits & (gaps[1:] > APART))
    end_costs = cuts[1:] + STRAY_END * (~fits & (gaps[:-1] > APART))
    best, span = 0.0, slice(0, 0)
    for start in range(len(spoken)):
        values = np.where(read_before[start:] < start, first_time[start:], again[start:]) - jumps[start:]
        # The first correct word in the span is reached from the top of the passage.
        for first in right[right.searchsorted(start) :][:1]:
            from_top = _jump_cost(indices[first] + 1, first - start + 1, indices[first])
            values[first - start] += jumps[first] - from_top
        totals = values.cumsum() - end_costs[start:] - start_costs[start]
        if totals.max() > best + 1e-9:
            best, span = totals.max(), slice(start, start + int(totals.argmax()) + 1)
    return span


def _log_odds(
    spoken: Sequence[Spoken], words: Sequence[Word], fits: NDArray[np.bool_], gaps: Floats
) -> Floats:
    """Return each item's log-odds, supposing that its word was not read before."""
    right = [place for place, item in enumerate(spoken) if item.right]
    trust = min(1, len(right) / RECOGNISED)
    cues = CUES - {form for word in words for form in word.forms}
    unfit = np.pad(~fits, 1)
    fluent = (unfit[:-2] & (gaps[:-1] < TURN)) | (unfit[2:] & (gaps[1:] < TURN))
    odds = np.empty(len(spoken))
    for place, item in enumerate(spoken):
        heard = item.said.split()
        if fits[place]:
            odds[place] = CORRECT if item.right else NEAR_MISS
        elif cues.intersection(heard):
            odds[place] = CUE
        elif fluent[place] or len(heard) > 2:
            odds[place] = (
                trust * (PLAIN_TALK if any(map(is_plain, heard)) else UNCLEAR_TALK) + (1 - trust) * GUESS / 2
            )
        else:
            odds[place] = GUESS

    for before, after in pairwise([-1, *right, len(spoken)]):
        last_read = spoken[before].index if before >= 0 else -1
        next_read = spoken[after].index if after < len(spoken) else len(words)
        between = odds[before + 1 : after]  # This is a view, so changing it changes `odds`.
        if next_read - last_read <= 1:  # No word is due here, so nothing is a guess at one.
            between[between == GUESS] = UNCLEAR_TALK
        resumes = before >= 0 and after < len(spoken) and 0 < next_read - last_read <= NEARBY
        if resumes and between.sum() < -INTERRUPTION:
            between *= INTERRUPTION / -between.sum()
    return odds


def _jump_cost(words_on: int, items_on: int, index: int) -> float:
    """Return the cost of moving to the word `index`. Each item on the way may have been a guess at a word."""
    if words_on < -NEARBY and index >= NEARBY:
        return GOING_BACK
    return min(LONG_SKIP, SKIP * max(0, words_on - items_on))


def _read_before(spoken: Sequence[Spoken]) -> Ints:
    """Return the place at which each item's word was last attempted, or -1. A try just before it does not count."""
    places, latest = np.full(len(spoken), -1), dict[int, int]()
    for place, item in enumerate(spoken):
        earlier = latest.get(item.index, -1)
        if earlier >= 0 and (spoken[earlier].right or place - earlier > NEARBY):
            places[place] = earlier
        latest[item.index] = place
    return places


def _take_in_turn(spoken: Sequence[Spoken], indices: range, words: Sequence[Word]) -> None:
    """Take each sound after the last attempt in `spoken` as a try at the next of `indices`."""
    sounds = list(takewhile(lambda item: item.index == EXTRA, spoken[::-1]))[::-1]
    for item, index in zip((sound for sound in sounds if len(sound.said) > 1), indices, strict=False):
        mark_as_attempt(item, index, words[index])
