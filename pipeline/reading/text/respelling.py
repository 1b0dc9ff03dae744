"""From phones back to words: a readable spelling of what was heard, and the words that sound like a word."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from itertools import islice

from rapidfuzz.distance import Levenshtein

from orfkit.pipeline.reading.text.lexicon import Pronunciation, is_word, pronunciations

COMMON_WORDS = 15_000
MAX_NEIGHBOURS = 12
SHORT_WORDS = frozenset(
    "a i am an as at be by do go he hi if in is it me my no of oh on or so to up us we".split()
)
LETTERS = dict(
    pair.split("=")
    for pair in (
        "AA=o AE=a AH=u AO=aw AW=ow AY=igh EH=e ER=er EY=ay IH=i IY=ee OW=oa OY=oy UH=oo UW=oo DH=th HH=h JH=j"
    ).split()
)


def respell(phones: Pronunciation) -> str:
    """Return the commonest word with these phones or, if there is none, a spelling by sound."""
    return _common_words().get(phones) or "".join(LETTERS.get(phone, phone.lower()) for phone in phones)


@lru_cache(maxsize=1 << 14)
def neighbours(phones: Pronunciation) -> tuple[Pronunciation, ...]:
    """Return the phones of the commonest words that differ from these by one phone changed, added or dropped."""
    found = {
        rank: other for key in _with_one_dropped(phones) for rank, other in _by_dropped_phone().get(key, ())
    }
    close = (found[rank] for rank in sorted(found) if Levenshtein.distance(found[rank], phones) == 1)
    return tuple(islice(close, MAX_NEIGHBOURS))


@cache
def _common_words() -> dict[Pronunciation, str]:
    """The commonest first. Two letters are seldom a word, though the dictionary has most pairs."""
    from wordfreq import top_n_list

    words: dict[Pronunciation, str] = {}
    for word in top_n_list("en", COMMON_WORDS, "small"):
        if (word in SHORT_WORDS or re.fullmatch("[a-z']{3,}", word)) and is_word(word):
            for phones in pronunciations(word):
                words.setdefault(phones, word)
    return words


@cache
def _by_dropped_phone() -> dict[Pronunciation, list[tuple[int, Pronunciation]]]:
    """Two words that are one phone apart share a key here."""
    index = defaultdict(list)
    for rank, phones in enumerate(_common_words()):
        for key in _with_one_dropped(phones):
            index[key].append((rank, phones))
    return index


def _with_one_dropped(phones: Pronunciation) -> list[Pronunciation]:
    return [phones, *(phones[:i] + phones[i + 1 :] for i in range(len(phones)))]
