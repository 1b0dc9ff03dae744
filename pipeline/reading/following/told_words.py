"""Finding the words that a teacher gave to the reader. Each counts as an error, even if the child repeats it."""

from collections.abc import Sequence

from orfkit.pipeline.reading.following.spoken import EXTRA, TURN, Spoken, similarity, stretches
from orfkit.pipeline.reading.text.passage import Word

# A prompt such as "the word is barn" has at most this many words. A neighbour reads on for longer.
PROMPT_WORDS = 5
AUDIBLE = -15  # A voice more than this many dB below the reader's is not speaking to her.
SOUNDS_LIKE = 0.6  # The least similarity between what was heard and the word that was due.


def told_words(
    reading: Sequence[Spoken], others: Sequence[Spoken], words: Sequence[Word]
) -> dict[int, float]:
    """Return the time at which each told word ended, by its index in the passage.

    `reading` has the reader's own items, and `others` has everyone else's.
    """
    attempts = [item for item in reading if item.index != EXTRA]
    during = [item for item in others if attempts and attempts[0].end <= item.start < attempts[-1].start]
    if 2 * len(during) > len(attempts):
        return {}  # Someone who speaks this much is not prompting.
    told = {}
    for turn in stretches(during, TURN):
        if len(turn) > PROMPT_WORDS:
            continue
        before = [item for item in attempts if item.start < turn[0].start]
        # The word that is due is the one after her last attempt, or that same word if she got it wrong.
        due = [before[-1].index + 1] if before[-1].right else [before[-1].index, before[-1].index + 1]
        for item in turn:
            index = next(
                (index for index in due if index < len(words) and _says(item, index, words[index])), None
            )
            if index is not None and item.level >= AUDIBLE:
                told[index], due = item.end, [index + 1]
    return told


def _says(item: Spoken, index: int, word: Word) -> bool:
    return (item.right and item.index == index) or any(
        similarity(item.said, form) >= SOUNDS_LIKE for form in word.forms
    )
