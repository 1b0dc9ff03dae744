"""A recogniser's CTC output for one recording. Its tokens are letters or phones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import ClassVar, Self

import numpy as np

from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.viterbi import BLANK, FIRST_TOKEN, GAP

SPACE = GAP  # The recogniser's word delimiter shares the gap's column.
FLOOR = -20.0  # The lowest log-probability.
WORD_BREAK = 0.5  # This many seconds without a token end a word, even with no delimiter.

# These are the costs of one frame in the alignment. They are capped, since the recogniser is often confidently
# wrong.
STRAY_TOKEN = 2.0  # It must cost less than a wrong token, or any talk would be forced onto the passage.
STRAY_WEIGHT = 0.5  # The cost of each nat by which a stray token beats silence.
# A token stands in for one that an accent confuses with it, at this much less probability.
CONFUSABLE_NATS = 3.0
SPACE_IN_WORD = 1.0
WAIT_IN_WORD = 0.02


@dataclass(frozen=True)
class Recognition(ABC):
    """Log-probabilities for each frame. The columns are the word delimiter, the blank, and then the tokens."""

    log_probs: Floats  # (frames, columns)
    start: float  # The start of the first frame, in seconds.
    shift: float
    # Accents often confuse the columns within each of these groups.
    confusable: ClassVar[Sequence[list[int]]]
    # The cost of each nat by which a word's token falls short of the likeliest.
    token_weight: ClassVar[float]
    wrong_token: ClassVar[float]  # The cap on that cost.

    @staticmethod
    @abstractmethod
    def chains(form: str) -> list[list[int]]:
        """Return the columns of each way of saying a spoken form, the usual way first."""

    @staticmethod
    @abstractmethod
    def spell_word(columns: tuple[int, ...]) -> str:
        """Return a readable spelling of these tokens."""

    @cached_property
    def best(self) -> Ints:
        """The most likely column in each frame."""
        return np.asarray(self.log_probs.argmax(axis=1))

    @cached_property
    def shortfall(self) -> Floats:
        """Each log-probability minus the highest one in its frame."""
        return np.asarray(self.log_probs - self.log_probs.max(axis=1, keepdims=True))

    @cached_property
    def entropy(self) -> Floats:
        """Each frame's entropy, in nats."""
        return np.asarray(-(np.exp(self.log_probs) * self.log_probs).sum(axis=1))

    def lenient(self, cost: float, groups: Sequence[list[int]] | None = None) -> Floats:
        """Return the shortfall when a token may stand in for another of its group, at the given cost."""
        scores = self.shortfall.copy()
        for group in groups or self.confusable:
            scores[:, group] = np.maximum(
                scores[:, group], self.shortfall[:, group].max(1, keepdims=True) - cost
            )
        return scores

    @cached_property
    def scores(self) -> Floats:
        """The capped (frames, columns) scores that `best_path` aligns with the text."""
        scores = np.maximum(self.token_weight * self.lenient(CONFUSABLE_NATS), -self.wrong_token)
        space, blank = scores[:, SPACE].copy(), scores[:, BLANK].copy()
        scores[:, GAP] = np.maximum(
            STRAY_WEIGHT * self.shortfall[:, [SPACE, BLANK]].max(axis=1), -STRAY_TOKEN
        )
        scores[:, BLANK] = np.maximum(blank, space - SPACE_IN_WORD) - WAIT_IN_WORD
        scores[:, FIRST_TOKEN:] -= WAIT_IN_WORD
        return np.asarray(scores)

    @cached_property
    def words(self) -> list[Ints]:
        """The frames that hold a token, for each word of the greedy CTC transcript."""
        frames = np.flatnonzero(self.best >= FIRST_TOKEN)
        spaces = np.cumsum(self.best == SPACE)[frames]
        breaks = (np.diff(spaces) > 0) | (np.diff(frames) * self.shift > WORD_BREAK)
        return np.split(frames, np.flatnonzero(breaks) + 1) if len(frames) else []

    def tokens(self, first: int, last: int) -> list[int]:
        """Return the columns of the greedy CTC transcript of frames `first` to `last`, inclusive."""
        return [column for column, _ in groupby(self.best[first : last + 1].tolist()) if column != BLANK]

    def spell(self, first: int, last: int) -> str:
        """Return the same transcript as readable words."""
        words = groupby(self.tokens(first, last), lambda column: column != SPACE)
        return " ".join(self.spell_word(tuple(columns)) for is_word, columns in words if is_word)

    def seconds(self, frame: int) -> float:
        """Return the time at which a frame starts."""
        return self.start + frame * self.shift

    def silenced(self, spans: Sequence[tuple[int, int]]) -> Self:
        """Return the same with nothing heard from each span's first frame to its last."""
        log_probs = self.log_probs.copy()
        for first, last in spans:
            log_probs[first : last + 1] = FLOOR
            log_probs[first : last + 1, BLANK] = 0
        return replace(self, log_probs=log_probs)
