"""Separating the reading from the talk around it, and detecting a reading of a different passage."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from orfkit.cache import Contour
from orfkit.pipeline.reading.following.alignment import mark_as_attempt, pair_substitutions
from orfkit.pipeline.reading.following.spoken import EXTRA, Spoken, similarity, stretches
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS, is_word
from orfkit.pipeline.reading.text.passage import Word

TURN = 0.4  # After this many seconds of silence, someone else may be speaking.
APART = 1.0  # A sound is separate from the reading if more than this many seconds lie between them.
SLOWEST_FLOW = 35  # In words per minute. A child who guesses at each word is slower than this.
# A voice further than this many semitones from the reader's median pitch is another person's.
OTHER_VOICE = 4.0
STOPS = frozenset("stop okay ok thank thanks".split())
# These are prompt words, which a teacher typically says before or after a reading.
CUES = STOPS | frozenset(
    "begin start ready go please read reading try word passage done finished next good great excellent fine".split()
)
COMMON_SHORT = FUNCTION_WORDS | {"go", "no", "up", "oh", "hi"}
RECOGNISED = 8  # The reader counts as well recognised after this many correct words.
BELIEVED_RUN = 3  # This many correct words in a row seldom occur by chance.
# These are thresholds on the share of a turn's letters that the passage explains. Below the first, a turn is talk if
# it is plain English. Below the second, it is talk if it has a prompt word or is in another voice.
UNEXPLAINED, DOUBTFUL = 0.33, 0.6
# If the passage explains less than this share of a whole reading, another text may have been read. The value lies
# between the share that chance gives and the share that a heavy accent gives.
OTHER_TEXT = 0.42


class _Reader(NamedTuple):
    voice: float  # The median pitch, in semitones.
    recognised: bool


def within_reading(spoken: list[Spoken], words: Sequence[Word], pitch: Contour) -> list[Spoken]:
    """Return the items from the first word attempted to the last, without other people's talk at either end."""
    _doubt_jumps(spoken)
    right, cues = [item for item in spoken if item.right], _cues(words)
    # Unless enough words were read correctly, speech that the passage does not explain may still be the child's.
    reader = _Reader(_voice(right, pitch), len(right) >= RECOGNISED)
    turns = _turns(spoken, STOPS & cues)
    talk = [
        _is_talk(turn, reader, cues, pitch) or _quotes_opening(turn, turns[i + 1 : i + 3])
        for i, turn in enumerate(turns)
    ]
    read = [i for i, turn in enumerate(turns) if not talk[i] and any(item.right for item in turn)]
    first, last = (read[0], read[-1] + 1) if read else (0, 0)
    lead, tail = ([turns[i] for i in part if not talk[i]] for part in (range(first), range(last, len(turns))))
    # A single stray sound, separate from the reading, is not an attempt at it. Several such sounds suggest a child
    # who struggles too much to be recognised, and dropping that time would inflate the score.
    if len(lead) == 1 and _is_stray(lead[0], turns[first][0].start - lead[0][-1].end):
        lead = []
    # The search aligns such a sound with the first word, which leaves no room for earlier sounds, so unmatch it.
    for turn in lead:
        if _explained(turn) < DOUBTFUL:
            _release(turn)
    one_to_go = any(item.index == len(words) - 2 for item in spoken if item.right)
    if (
        read
        and len(tail) == 1
        and not one_to_go
        and _is_stray(tail[0], tail[0][0].start - turns[last - 1][-1].end)
    ):
        tail = []
    spoken = [item for turn in (*lead, *turns[first:last], *tail) for item in turn]
    pair_substitutions(spoken, words)
    indices = [item.index for item in spoken if item.index != EXTRA] or [EXTRA]
    _take_in_turn([item for turn in lead for item in turn][::-1], range(min(indices) - 1, -1, -1), words)
    _take_in_turn([item for turn in tail for item in turn], range(max(indices) + 1, len(words)), words)
    places = [place for place, item in enumerate(spoken) if item.index != EXTRA]
    return spoken[places[0] : places[-1] + 1] if places else []


def is_another_passage(spoken: Sequence[Spoken], words: Sequence[Word]) -> bool:
    """Return whether there is plenty of plain, fluent English that is neither the text nor a teacher's prompt."""
    turns = [turn for turn in stretches(spoken, TURN) if not _is_prompt(turn)]
    heard = [word for turn in turns for word in _heard(turn)]
    if len(heard) < max(5, min(20, len(words) // 2)):
        return False
    in_runs = sum(
        len(run) for run in _runs([item for item in spoken if item.right]) if len(run) >= BELIEVED_RUN
    )
    flowing = (
        len(heard) >= 2 * len(turns) or 60 * len(heard) / (spoken[-1].end - spoken[0].start) >= SLOWEST_FLOW
    )
    plain = _plain(heard)
    explained = _explained([item for turn in turns for item in turn])
    # A single sentence is little to go on, so it must be clearer.
    clear = (
        plain >= 0.45 and explained < OTHER_TEXT if len(heard) >= 20 else plain >= 0.9 and explained < 0.25
    )
    return flowing and clear and in_runs < 0.15 * len(heard)


def _is_prompt(turn: Sequence[Spoken]) -> bool:
    """Return whether a turn is a teacher's prompt, meaning that at least 1 word in 12 is a prompt word.

    A single prompt word is not always enough, because stories contain a few too.
    """
    heard = _heard(turn)
    return 12 * sum(word in CUES for word in heard) >= len(heard)


def _turns(spoken: Sequence[Spoken], stops: frozenset[str]) -> list[list[Spoken]]:
    """Split the items into turns at silences, and at a teacher's "stop", which need not follow a silence."""
    steady = max((i + 2 for i, (a, b) in enumerate(pairwise(spoken)) if a.right and b.right), default=0)
    cuts = (
        i for i in range(steady, len(spoken)) if not spoken[i].right and stops & set(spoken[i].said.split())
    )
    cut = next(cuts, 0)
    return stretches(spoken[:cut], TURN) + stretches(spoken[cut:], TURN)


def _quotes_opening(turn: Sequence[Spoken], following: Sequence[Sequence[Spoken]]) -> bool:
    """Return whether a turn only quotes the opening words, after which the reading starts from the top.

    An example is a teacher who says "this story is about the small frog".
    """
    own = list(takewhile(lambda item: not item.right, turn))
    again = [item.index for later in following for item in later if item.right][:1]
    if len(_heard(own)) < 2 or len(own) == len(turn) or not again:
        return False
    return again[0] < BELIEVED_RUN and again[0] <= max(item.index for item in turn)


def _is_stray(turn: Sequence[Spoken], gap: float) -> bool:
    return gap > APART and _explained(turn) < UNEXPLAINED


def _take_in_turn(spoken: Sequence[Spoken], indices: range, words: Sequence[Word]) -> None:
    """Take each sound after the last attempt in `spoken` as a try at the next of `indices`."""
    sounds = list(takewhile(lambda item: item.index == EXTRA, spoken[::-1]))[::-1]
    for item, index in zip((sound for sound in sounds if len(sound.said) > 1), indices, strict=False):
        mark_as_attempt(item, index, words[index])


def _doubt_jumps(spoken: Sequence[Spoken]) -> None:
    """Unmatch weakly supported runs of words that the alignment jumped to at either end of the reading.

    Any talk has a word or two that occur somewhere in the passage, so such a jump needs more evidence.
    """

    def weak(run: list[Spoken]) -> bool:
        return sum(item.right for item in run) < BELIEVED_RUN

    runs = _runs([item for item in spoken if item.index != EXTRA], leap=BELIEVED_RUN)
    doubted: list[Spoken] = []
    while (
        runs
        and weak(runs[-1])
        and runs[-1][0].index > (runs[-2][-1].index if len(runs) > 1 else 0) + BELIEVED_RUN
    ):
        doubted += runs.pop()
    while len(runs) > 1 and weak(runs[0]) and runs[0][0].index > runs[1][0].index:
        doubted += runs.pop(0)
    _release(doubted)


def _release(spoken: Sequence[Spoken]) -> None:
    """Turn the items into extras, in place."""
    for item in spoken:
        item.index, item.form, item.right = EXTRA, "", False


def _runs(attempts: Sequence[Spoken], leap: int = 1) -> list[list[Spoken]]:
    """Split attempts into runs in which each one moves forward by 1 to `leap` words."""
    cuts = [i + 1 for i, (a, b) in enumerate(pairwise(attempts)) if not 0 < b.index - a.index <= leap]
    return [list(attempts[a:b]) for a, b in pairwise([0, *cuts, len(attempts)]) if attempts]


def _is_talk(turn: Sequence[Spoken], reader: _Reader, cues: frozenset[str], pitch: Contour) -> bool:
    """Return whether a turn is conversation rather than reading."""
    heard, explained = _heard(turn), _explained(turn)
    if explained >= DOUBTFUL:
        return False
    if cues & set(heard) or abs(_voice(turn, pitch) - reader.voice) > OTHER_VOICE:
        return True
    return reader.recognised and explained < UNEXPLAINED and len(heard) > 1 and _plain(heard) >= 0.75


def _cues(words: Sequence[Word]) -> frozenset[str]:
    """Return the prompt words that do not occur in the passage."""
    return CUES - {form for word in words for form in word.forms}


def _plain(heard: Sequence[str]) -> float:
    """Return the share of the words that are English.

    The dictionary has an entry for nearly any two letters, so words that short must also be common ones.
    """
    return sum(is_word(word) if len(word) > 2 else word in COMMON_SHORT for word in heard) / len(heard)


def _explained(spoken: Sequence[Spoken]) -> float:
    """Return the share of the letters heard that the matched passage words account for."""
    fits = [1 if item.right else similarity(item.said, item.form) for item in spoken]
    return float(np.average(fits, weights=[len(item.said) + 0.01 for item in spoken]))


def _voice(spoken: Sequence[Spoken], pitch: Contour) -> float:
    """Return the items' median pitch in semitones, or NaN if too few frames are voiced."""
    spans = pitch.times.searchsorted([(item.start, item.end) for item in spoken])
    hertz = np.concatenate([pitch["hz"][:0], *(pitch["hz"][first:last] for first, last in spans)])
    hertz = hertz[np.isfinite(hertz)]
    return float(12 * np.log2(np.median(hertz))) if len(hertz) >= 5 else float("nan")


def _heard(spoken: Sequence[Spoken]) -> list[str]:
    return [word for item in spoken for word in item.said.split()]
