"""Spoken items, which are the words and other sounds heard in a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

EXTRA = -1  # The `index` of an extra, which is a spoken item that matches no word of the passage.
TURN = 0.4  # After this many seconds of silence, someone else may be speaking.
PAUSE = 0.2  # The shortest pause, in seconds. A shorter silence may be the closure of a consonant.


@dataclass
class Spoken:
    """One thing that was said: an attempt at a passage word, or an extra. Times are in seconds."""

    said: str  # The spelling that the recogniser heard, or that the transcript gives.
    start: float
    end: float
    index: int = EXTRA  # The index of the passage word that was attempted.
    form: str = ""  # The spoken form of that word which fits best.
    right: bool = False
    level: float = 0.0  # In dB above the reader's usual level.
    chance: float = float("nan")  # The word judge's probability that the attempt is right.
    # How much worse the word fits than the recogniser's best guess, in nats per letter or phone.
    shortfall: float = float("nan")
    first: int = 0  # The item's first and last frames in the recogniser's output.
    last: int = 0

    @property
    def text(self) -> str:
        """The best guess at what was really said."""
        return self.form if self.right or not self.said else self.said


def similarity(a: str, b: str) -> float:
    """Return the normalised Levenshtein similarity of two spellings, from 0 to 1, ignoring spaces."""
    return Levenshtein.normalized_similarity(a.replace(" ", ""), b.replace(" ", ""))


def stretches(spoken: Sequence[Spoken], pause: float) -> list[list[Spoken]]:
    """Split the spoken items into groups at every silence of at least `pause` seconds."""
    cuts = [i + 1 for i, (a, b) in enumerate(pairwise(spoken)) if b.start - a.end >= pause]
    return [list(spoken[a:b]) for a, b in pairwise([0, *cuts, len(spoken)]) if spoken]
