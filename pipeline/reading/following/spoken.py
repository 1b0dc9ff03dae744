"""One thing that was said, and the silences between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

EXTRA = -1  # the index of what stands for no word of the passage
PAUSE = 0.2  # seconds: a shorter silence may be the closure of a consonant


@dataclass
class Spoken:
    said: str  # as heard, or as transcribed
    start: float
    end: float
    index: int = EXTRA  # of the passage word attempted
    form: str = ""  # the way of saying that word which fits best
    right: bool = False
    chance: float = float("nan")  # that it is right, by the judge
    shortfall: float = float("nan")  # nats a letter by which the word fits worse than the best guess
    first: int = 0  # frames of the recogniser
    last: int = 0

    @property
    def text(self) -> str:
        """The best guess at what was really said."""
        return self.form if self.right or not self.said else self.said


def likeness(a: str, b: str) -> float:
    """From 0 to 1, by letters."""
    return Levenshtein.normalized_similarity(a.replace(" ", ""), b.replace(" ", ""))


def stretches(spoken: Sequence[Spoken], pause: float) -> list[list[Spoken]]:
    """Split at every silence of at least `pause` seconds."""
    cuts = [i + 1 for i, (a, b) in enumerate(pairwise(spoken)) if b.start - a.end >= pause]
    return [list(spoken[a:b]) for a, b in pairwise([0, *cuts, len(spoken)]) if spoken]
