"""A passage as printed: its words, how each may be said, and where a reader should pause."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from orfkit.pipeline.reading.lexicon import PHRASE_OPENERS
from orfkit.pipeline.reading.spellings import spoken_forms

NO_BREAK, OPTIONAL_BREAK, REQUIRED_BREAK = range(3)
MAX_TITLE_WORDS = 10
UNCAPITALISED = frozenset("a an the and or but of to in on at for with from by".split())  # even in a title
BEFORE_A_NAME = re.compile(r"\W*(mr|mrs|ms|dr|st|mt|prof|vs|[a-hj-z]|([a-z]\.)+[a-z])\.", re.IGNORECASE)
# A dash or an ellipsis parts two words even with no space round it, and so does a sentence typed without one.
WORD_ENDS = re.compile(
    r"\s+|(?<=[—…”])(?=\w)|(?<=--)(?=\w)|(?<=\.\.\.)(?=\w)|(?<=[a-z]{2}[.,;!?–])(?=[A-Za-z]{2}|[AI]\b)"
)
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


@dataclass(frozen=True)
class Word:
    printed: str
    forms: tuple[str, ...]
    break_after: int = NO_BREAK


@dataclass(frozen=True)
class Passage:
    title: tuple[Word, ...]  # may be read or not, and is never counted
    words: tuple[Word, ...]


@lru_cache(maxsize=256)
def parse_passage(text: str) -> Passage:
    lines = text.strip().splitlines()
    if _has_title(lines):
        return Passage(parse_words(lines[0]), parse_words("\n".join(lines[1:])))
    return Passage((), parse_words(text))


def parse_words(text: str) -> tuple[Word, ...]:
    words: list[Word] = []
    opening = ""
    unbroken = re.sub(
        r"(?<=\w)-\r?\n\s*(?=[a-z])", "-", unicodedata.normalize("NFC", text).translate(INVISIBLE)
    )
    for token in WORD_ENDS.split(unbroken):
        if forms := spoken_forms(token):
            words.append(Word(opening + token, forms))
            opening = ""
        elif token and words and not set(token) <= set("“‘(["):
            words[-1] = replace(words[-1], printed=f"{words[-1].printed} {token}")
        else:
            opening += token
    following = [*words[1:], None] if words else []
    return tuple(replace(w, break_after=_break(w, after)) for w, after in zip(words, following, strict=True))


def _break(word: Word, following: Word | None) -> int:
    marks = re.split(r"\w", word.printed)[-1]
    goes_on = following is not None and following.printed[0].islower()  # "Stop!" she said.
    if following is None or (
        set(marks) & set(".!?") and not goes_on and not BEFORE_A_NAME.fullmatch(word.printed)
    ):
        return REQUIRED_BREAK
    if set(marks) & set(";:"):
        return REQUIRED_BREAK
    if set(marks) & set(",!?—–-…)") or "..." in marks or following.forms[0] in PHRASE_OPENERS:
        return OPTIONAL_BREAK
    return NO_BREAK


def _has_title(lines: list[str]) -> bool:
    """A short, unpunctuated first line that is set apart, in capitals, or well short of the next."""
    if len(lines) < 2:
        return False
    first, second, words = lines[0].strip(), lines[1].strip(), lines[0].split()
    if len(words) > MAX_TITLE_WORDS or len(words) >= len(" ".join(lines[1:]).split()):
        return False
    if first.rstrip("\"”’'").endswith((".", ",", ";", ":")) or second[:1].islower():
        return False
    capitals = not second.isupper() and not any(
        word.islower() and word not in UNCAPITALISED for word in words
    )
    if first.rstrip("\"”’'").endswith(("!", "?")):
        return capitals and not second and len(words) > 2
    return not second or capitals or len(first) < 0.5 * len(second)
