"""The listener's CTC output, whose tokens are the phones of the CMU Pronouncing Dictionary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orfkit.cache import Contour, FeatureCache
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.recognition import FLOOR, Recognition
from orfkit.pipeline.reading.text.lexicon import PHONES, accepted_pronunciations
from orfkit.pipeline.reading.text.respelling import respell

TOKENS = ("|", "<blank>", *PHONES)
COLUMN = {token: column for column, token in enumerate(TOKENS)}
# Accents often confuse the phones within each of these groups.
CONFUSABLE = (
    "IY IH, IH EH AH, EH AE EY, AE AA AH, AA AO OW, UW UH, ER AH R, TH T S F, DH D Z, T D, P B, K G, V W F, "
    "S Z, SH ZH CH JH, N NG M, L R"
).split(", ")


@dataclass(frozen=True)
class Phones(Recognition):
    """The listener's output, with the columns of `TOKENS`."""

    confusable: ClassVar[Sequence[list[int]]] = [
        [COLUMN[phone] for phone in group.split()] for group in CONFUSABLE
    ]
    # Noise hides phones. With higher costs the search would skip a faint word, and the judge would never see it.
    token_weight: ClassVar[float] = 0.28
    wrong_token: ClassVar[float] = 2.5

    @classmethod
    def of(cls, contour: Contour) -> "Phones":
        log_probs = contour.values[:, [contour.names.index(token) for token in TOKENS]]
        return cls(np.maximum(log_probs, FLOOR), contour.start - contour.shift / 2, contour.shift)

    @staticmethod
    def chains(form: str) -> list[list[int]]:
        return [[COLUMN[phone] for phone in phones] for phones in accepted_pronunciations(form)]

    @staticmethod
    def spell_word(columns: tuple[int, ...]) -> str:
        return respell(tuple(TOKENS[column] for column in columns))


def recognitions(contours: Mapping[str, Contour]) -> list[Recognition]:
    """Return what was heard in a recording: the listener's phones, then a model's English letters, if it has them."""
    phones = Phones.of(contours["phones"]) if "phones" in contours else None
    letters = Letters.of(contours["log_probs"]) if "log_probs" in contours else None
    return [heard for heard in (phones, letters) if heard is not None]


def cached_recognition(cache: FeatureCache, id: str) -> Recognition | None:
    """Return the first of the `recognitions` of one recording in a cache, or None."""
    names = {"phones", "log_probs"}.intersection(cache.contours(id))
    return next(iter(recognitions({name: cache.contour(id, name) for name in names})), None)
