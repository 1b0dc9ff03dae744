"""The recogniser's CTC output, mapped to one alphabet whatever the checkpoint's own vocabulary."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orfkit.cache import Contour
from orfkit.pipeline.reading.following.recognition import FLOOR, Recognition
from orfkit.pipeline.reading.following.viterbi import BLANK

ALPHABET = " _" + string.ascii_lowercase
# Accents often confuse the letters within each of these groups.
CONFUSABLE = ("aeiouy", "ckqgx", "szcx", "dt", "bp", "fvw", "mn", "lr", "gj", "uwo")


def columns(form: str) -> list[int]:
    """Return the position in `ALPHABET` of each letter of a spoken form, skipping spaces and apostrophes."""
    return [ALPHABET.index(letter) for letter in form if letter in string.ascii_lowercase]


@dataclass(frozen=True)
class Letters(Recognition):
    """A checkpoint's own CTC output, with the columns of `ALPHABET`."""

    confusable: ClassVar[Sequence[list[int]]] = [columns(group) for group in CONFUSABLE]
    token_weight: ClassVar[float] = 0.5
    wrong_token: ClassVar[float] = 3.0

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

    @staticmethod
    def chains(form: str) -> list[list[int]]:
        return [columns(form)]

    @staticmethod
    def spell_word(columns: tuple[int, ...]) -> str:
        return "".join(ALPHABET[column] for column in columns)
