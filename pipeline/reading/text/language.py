"""Detecting whether a text is English, since only English readings can be aligned with their text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

# These words are common in English and rare elsewhere, so most passages need no further check.
ENGLISH_MARKERS = frozenset(
    "the and of to was were are it she they you my his your that this with from have said".split()
)
ENGLISH_MARKER_SHARE = 0.12
# The languages in Latin script for which the wordfreq package has a word list.
OTHER_LANGUAGES = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi".split()
# Frequencies are on the Zipf scale: the base-10 logarithm of a word's uses in a billion words.
UNKNOWN_ZIPF, KNOWN_ZIPF = 2.0, 3.0
MIN_WORDS = 3
# Another language must make each word ten times as likely, and the whole text likelier by this power of ten.
MIN_EVIDENCE = 4.5
CLOSED_SYLLABLE = re.compile("[b-df-hj-np-tv-z]{0,2}[aeiou][b-df-hj-np-tv-z]{1,2}e?")


@lru_cache(maxsize=256)
def is_english(text: str) -> bool:
    """Return whether a text is English.

    The answer is False only on positive evidence, so local names and nonsense words still count as English.
    """
    letters = [letter for letter in text if letter.isalpha()]
    latin = sum(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    if 2 * latin < len(letters):
        return False
    words = _words_without_names(text)
    if len(words) < MIN_WORDS or fmean(word in ENGLISH_MARKERS for word in words) >= ENGLISH_MARKER_SHARE:
        return True
    # A decoding test lists syllables such as "sig" and "mip", many of which are words somewhere.
    if fmean(bool(CLOSED_SYLLABLE.fullmatch(word)) for word in words) >= 0.9:
        return True

    english = _frequencies(words, "en")
    has_sentences = bool(re.search(r"\w[.!?]", text))
    if has_sentences and _known_share(english) < 1 / 3:
        return False  # This catches languages that have no word list, such as Swahili and Hausa.
    if fmean(english) >= 5.5:
        return True  # The words are too common in English to be ten times as common anywhere else.
    for language in OTHER_LANGUAGES:
        other = _frequencies(words, language)
        if _known_share(other) >= 0.8 and sum(other) - sum(english) >= max(MIN_EVIDENCE, len(words)):
            return False
    return True


def _words_without_names(text: str) -> list[str]:
    """Return the words in lower case, leaving out capitalised ones unless they are short, like "El" and "He"."""
    words = re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text))
    return [word.lower() for word in words if not word.istitle() or len(word) < 3]


def _frequencies(words: Sequence[str], language: str) -> list[float]:
    from wordfreq import zipf_frequency  # The import takes a quarter of a second.

    return [zipf_frequency(word, language, "small", minimum=UNKNOWN_ZIPF) for word in words]


def _known_share(frequencies: Sequence[float]) -> float:
    return fmean(frequency >= KNOWN_ZIPF for frequency in frequencies)
