"""Recognising speech that is not this passage: a teacher's prompts, and a reading of another text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from orfkit.pipeline.reading.following.spoken import TURN, Spoken, similarity, stretches
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS, is_word
from orfkit.pipeline.reading.text.passage import Word

# These are prompt words, which a teacher typically says before or after a reading.
CUES = frozenset(
    "stop okay ok thank thanks begin start ready go please read reading try word passage done finished next good "
    "great excellent fine".split()
)
COMMON_SHORT = FUNCTION_WORDS | {"go", "no", "up", "oh", "hi"}
SLOWEST_FLOW = 35  # In words per minute. A child who guesses at each word is slower than this.
BELIEVED_RUN = 3  # This many correct words in a row seldom occur by chance.
SURELY_READ = 9  # With this many words in such runs the passage was read, however much else was said.
# If the passage explains less than this share of a whole reading, another text may have been read. The value lies
# between the share that chance gives and the share that a heavy accent gives.
OTHER_TEXT = 0.42


def is_another_passage(spoken: Sequence[Spoken], reading: Sequence[Spoken], words: Sequence[Word]) -> bool:
    """Return whether there is plenty of plain, fluent English that is neither the text nor a teacher's prompt.

    `reading` is the part of `spoken` that is most like a reading of the text.
    """
    turns = [turn for turn in stretches(spoken, TURN) if not _is_prompt(turn)]
    heard = [word for turn in turns for word in _heard(turn)]
    in_runs = _words_in_runs(reading)
    if len(heard) < max(5, min(20, len(words) // 2)) or in_runs >= min(
        SURELY_READ, 0.8 * len(words), 0.15 * len(heard)
    ):
        return False
    if len(heard) < 2 * len(turns) and 60 * len(heard) / (spoken[-1].end - spoken[0].start) < SLOWEST_FLOW:
        return False
    plain = sum(map(is_plain, heard)) / len(heard)
    explained = explained_share([item for turn in turns for item in turn])
    if len(heard) < 20:  # A single sentence is little to go on, so it must be clearer.
        return plain >= 0.9 and explained < 0.25
    return plain >= 0.45 and explained < OTHER_TEXT


def is_plain(word: str) -> bool:
    """Return whether a word is English. The dictionary has nearly any two letters, so a short word must be common."""
    return is_word(word) if len(word) > 2 else word in COMMON_SHORT


def explained_share(spoken: Sequence[Spoken]) -> float:
    """Return the share of the letters heard that the matched passage words account for."""
    fits = [1 if item.right else similarity(item.said, item.form) for item in spoken]
    return float(np.average(fits, weights=[len(item.said) + 0.01 for item in spoken]))


def _is_prompt(turn: Sequence[Spoken]) -> bool:
    """A single prompt word is not always enough, because stories contain a few too. One word in 12 is."""
    heard = _heard(turn)
    return 12 * sum(word in CUES for word in heard) >= len(heard)


def _words_in_runs(reading: Sequence[Spoken]) -> int:
    """Return how many different words were read correctly in a run of consecutive words."""
    right = [item.index for item in reading if item.right]
    cuts = [place + 1 for place, (before, after) in enumerate(pairwise(right)) if after != before + 1]
    runs = [right[first:last] for first, last in pairwise([0, *cuts, len(right)])]
    return len({index for run in runs if len(run) >= BELIEVED_RUN for index in run})


def _heard(spoken: Sequence[Spoken]) -> list[str]:
    return [word for item in spoken for word in item.said.split()]
