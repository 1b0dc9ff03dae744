"""What the recogniser heard, in one alphabet whatever its own vocabulary."""

import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN, GAP

SPACE = GAP  # the recogniser's word delimiter shares the gap's column
ALPHABET = " _" + string.ascii_lowercase
KINDRED = ("aeiouy", "ckqgx", "szcx", "dt", "bp", "fvw", "mn", "lr", "gj", "uwo")  # what accents confuse
FLOOR = -20.0  # log-probability
WORD_BREAK = 0.5  # seconds without a letter, which end a word even with no delimiter

# Costs of one frame in the alignment. They are capped, since the recogniser is often sure and wrong.
WRONG_LETTER = 3.0
KINDRED_LETTER = 1.5
STRAY_LETTER = 2.0  # less than a wrong one, or any talk would be forced onto the passage
SPACE_IN_WORD = 1.0
WAIT_IN_WORD = 0.02


def columns(form: str) -> list[int]:
    return [ALPHABET.index(letter) for letter in form if letter in string.ascii_lowercase]


@dataclass(frozen=True)
class Letters:
    log_probs: Floats  # (frames, alphabet)
    start: float  # of the first frame, in seconds
    shift: float

    @classmethod
    def of(cls, contour: Contour) -> "Letters | None":
        """None if the vocabulary is not English letters. Its other tokens count as blank."""
        names = [" " if name == "|" else name.lower() for name in contour.names]
        if not set(string.ascii_lowercase) <= set(names):
            return None
        merge = np.eye(len(ALPHABET), dtype=np.float32)[
            [ALPHABET.find(n) if n in set(ALPHABET) else BLANK for n in names]
        ]
        log_probs = np.log(np.maximum(np.exp(contour.values) @ merge, np.exp(np.float32(FLOOR))))
        return cls(log_probs, contour.start - contour.shift / 2, contour.shift)

    @cached_property
    def best(self) -> Ints:
        return np.asarray(self.log_probs.argmax(axis=1))

    @cached_property
    def shortfall(self) -> Floats:
        """Each log-probability less the frame's best."""
        return np.asarray(self.log_probs - self.log_probs.max(axis=1, keepdims=True))

    def lenient(self, cost: float, groups: tuple[str, ...] = KINDRED) -> Floats:
        """The shortfall if a letter may stand for another of its group, at a cost."""
        scores = self.shortfall.copy()
        for group in map(columns, groups):
            scores[:, group] = np.maximum(
                scores[:, group], self.shortfall[:, group].max(1, keepdims=True) - cost
            )
        return scores

    @cached_property
    def scores(self) -> Floats:
        """For `best_path`."""
        scores = np.maximum(self.lenient(2 * KINDRED_LETTER) / 2, -WRONG_LETTER)
        space, blank = scores[:, SPACE].copy(), scores[:, BLANK].copy()
        scores[:, GAP] = np.maximum(np.maximum(space, blank), -STRAY_LETTER)
        scores[:, BLANK] = np.maximum(blank, space - SPACE_IN_WORD) - WAIT_IN_WORD
        scores[:, FIRST_TOKEN:] -= WAIT_IN_WORD
        return scores

    @cached_property
    def words(self) -> list[Ints]:
        """The free transcript: for each word, the frames that hold a letter."""
        frames = np.flatnonzero(self.best >= FIRST_TOKEN)
        spaces = np.cumsum(self.best == SPACE)[frames]
        breaks = (np.diff(spaces) > 0) | (np.diff(frames) * self.shift > WORD_BREAK)
        return np.split(frames, np.flatnonzero(breaks) + 1) if len(frames) else []

    def spell(self, first: int, last: int) -> str:
        best = self.best[first : last + 1]
        changed = best[np.diff(best, prepend=-1) != 0]
        return " ".join("".join(ALPHABET[column] for column in changed if column != BLANK).split())

    def seconds(self, frame: int) -> float:
        return self.start + frame * self.shift


def cached_letters(cache: FeatureCache, id: str) -> Letters | None:
    """Return what the recogniser heard in one recording of a cache, or None if it has no English CTC head."""
    if "log_probs" not in cache.contours(id):
        return None
    return Letters.of(cache.contour(id, "log_probs"))
