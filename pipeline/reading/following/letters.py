"""The recogniser's CTC output, mapped to one alphabet whatever the checkpoint's own vocabulary."""

import string
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN, GAP

SPACE = GAP  # The recogniser's word delimiter shares the gap's column.
ALPHABET = " _" + string.ascii_lowercase
# Accents often confuse the letters within each of these groups.
CONFUSABLE = ("aeiouy", "ckqgx", "szcx", "dt", "bp", "fvw", "mn", "lr", "gj", "uwo")
FLOOR = -20.0  # The lowest log-probability.
WORD_BREAK = 0.5  # This many seconds without a letter end a word, even with no delimiter.

# These are the costs of one frame in the alignment. They are capped, since the recogniser is often confidently
# wrong.
WRONG_LETTER = 3.0
CONFUSABLE_LETTER = 1.5
# A stray letter must cost less than a wrong one, or any talk would be forced onto the passage.
STRAY_LETTER = 2.0
SPACE_IN_WORD = 1.0
WAIT_IN_WORD = 0.02


def columns(form: str) -> list[int]:
    """Return the position in `ALPHABET` of each letter of a spoken form, skipping spaces and apostrophes."""
    return [ALPHABET.index(letter) for letter in form if letter in string.ascii_lowercase]


@dataclass(frozen=True)
class Letters:
    """The recogniser's log-probabilities over `ALPHABET` for each frame of one recording."""

    log_probs: Floats  # (frames, alphabet)
    start: float  # The start of the first frame, in seconds.
    shift: float

    @classmethod
    def of(cls, contour: Contour) -> "Letters | None":
        """Convert a contour of CTC log-probabilities, or return None if its vocabulary lacks an English letter.

        Tokens outside `ALPHABET` count as blank.
        """
        names = [" " if name == "|" else name.lower() for name in contour.names]
        if not set(string.ascii_lowercase) <= set(names):
            return None
        targets = [ALPHABET.find(name) if name in set(ALPHABET) else BLANK for name in names]
        merge = np.eye(len(ALPHABET), dtype=np.float32)[targets]
        log_probs = np.log(np.maximum(np.exp(contour.values) @ merge, np.exp(np.float32(FLOOR))))
        return cls(log_probs, contour.start - contour.shift / 2, contour.shift)

    @cached_property
    def best(self) -> Ints:
        """The most likely column in each frame."""
        return np.asarray(self.log_probs.argmax(axis=1))

    @cached_property
    def shortfall(self) -> Floats:
        """Each log-probability minus the highest one in its frame."""
        return np.asarray(self.log_probs - self.log_probs.max(axis=1, keepdims=True))

    def lenient(self, cost: float, groups: tuple[str, ...] = CONFUSABLE) -> Floats:
        """Return the shortfall when a letter may stand in for another of its group, at the given cost."""
        scores = self.shortfall.copy()
        for group in map(columns, groups):
            scores[:, group] = np.maximum(
                scores[:, group], self.shortfall[:, group].max(1, keepdims=True) - cost
            )
        return scores

    @cached_property
    def scores(self) -> Floats:
        """The capped (frames, alphabet) scores that `best_path` aligns with the text."""
        scores = np.maximum(self.lenient(2 * CONFUSABLE_LETTER) / 2, -WRONG_LETTER)
        space, blank = scores[:, SPACE].copy(), scores[:, BLANK].copy()
        scores[:, GAP] = np.maximum(np.maximum(space, blank), -STRAY_LETTER)
        scores[:, BLANK] = np.maximum(blank, space - SPACE_IN_WORD) - WAIT_IN_WORD
        scores[:, FIRST_TOKEN:] -= WAIT_IN_WORD
        return scores

    @cached_property
    def words(self) -> list[Ints]:
        """The frames that hold a letter, for each word of the greedy CTC transcript."""
        frames = np.flatnonzero(self.best >= FIRST_TOKEN)
        spaces = np.cumsum(self.best == SPACE)[frames]
        breaks = (np.diff(spaces) > 0) | (np.diff(frames) * self.shift > WORD_BREAK)
        return np.split(frames, np.flatnonzero(breaks) + 1) if len(frames) else []

    def spell(self, first: int, last: int) -> str:
        """Return the greedy CTC transcript of frames `first` to `last`, inclusive."""
        best = self.best[first : last + 1]
        changed = best[np.diff(best, prepend=-1) != 0]
        return " ".join("".join(ALPHABET[column] for column in changed if column != BLANK).split())

    def seconds(self, frame: int) -> float:
        """Return the time at which a frame starts."""
        return self.start + frame * self.shift


def cached_letters(cache: FeatureCache, id: str) -> Letters | None:
    """Return what the recogniser heard in one recording of a cache, or None if it has no English CTC head."""
    if "log_probs" not in cache.contours(id):
        return None
    return Letters.of(cache.contour(id, "log_probs"))
