"""A passage as printed: its words, how each may be said, and where a reader should pause."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import zip_longest

from orfkit.pipeline.reading.text.layout import DOUBT_CLOSES, DOUBT_OPENS, read_layout
from orfkit.pipeline.reading.text.lexicon import PHRASE_OPENERS
from orfkit.pipeline.reading.text.spellings import spoken_forms

NO_BREAK, OPTIONAL_BREAK, REQUIRED_BREAK = range(3)
BEFORE_A_NAME = re.compile(r"\W*(mr|mrs|ms|dr|st|mt|prof|vs|[a-hj-z]|([a-z]\.)+[a-z])\.", re.IGNORECASE)
# A dash or an ellipsis separates two words even with no space around it. So does punctuation that was typed without
# a following space.
WORD_ENDS = re.compile(
    r"\s+|(?<=[—…”])(?=\w)|(?<=--)(?=\w)|(?<=\.\.\.)(?=\w)|(?<=[a-z]{2}[.,;!?–])(?=[A-Za-z]{2}|[AI]\b)"
)
PARAGRAPH_MARK = "\ufdd2"


@dataclass(frozen=True)
class Word:
    """One word of a passage, with its spoken forms and the kind of phrase break that follows it."""

    printed: str
    forms: tuple[str, ...]  # The ways of saying it, the likeliest first.
    break_after: int = NO_BREAK
    optional: bool = False  # It may not be meant for reading aloud, so it counts only if it is read.
    starts_paragraph: bool = False


@dataclass(frozen=True)
class Passage:
    """The words that a child should read, with the heading and whatever else was left out of the sheet."""

    heading: tuple[str, ...]  # The lines of the title and byline, as printed.
    title: tuple[Word, ...]  # Their words, which may be read or not and are never counted.
    words: tuple[Word, ...]
    left_out: Mapping[str, list[str]]  # The same as `Layout.left_out`.


@lru_cache(maxsize=256)
def parse_passage(text: str) -> Passage:
    """Return the passage on a sheet, without its counts, form fields, footers and speaker labels."""
    layout = read_layout(text)
    words = parse_words(" ".join(f"{PARAGRAPH_MARK} {paragraph}" for paragraph in layout.paragraphs))
    if all(word.optional for word in words):
        words = tuple(replace(word, optional=False) for word in words)
    return Passage(layout.heading, parse_words(" ".join(layout.heading)), words, layout.left_out)


def parse_words(text: str) -> tuple[Word, ...]:
    """Split running text into words. Punctuation stays with the word beside it."""
    words: list[Word] = []
    opening = ""  # Punctuation that belongs in front of the next word.
    doubts = 0  # The number of doubtful spans that are open.
    new_paragraph = False
    for token in WORD_ENDS.split(text):
        if token == PARAGRAPH_MARK:
            new_paragraph = True
        elif token == DOUBT_OPENS:
            doubts += 1
        elif token == DOUBT_CLOSES:
            doubts -= 1
        elif forms := spoken_forms(token):
            words.append(Word(opening + token, forms, optional=doubts > 0, starts_paragraph=new_paragraph))
            opening, new_paragraph = "", False
        elif token and words and not set(token) <= set("“‘(["):
            words[-1] = replace(words[-1], printed=f"{words[-1].printed} {token}")
        else:
            opening += token
    return tuple(replace(w, break_after=_break_after(w, after)) for w, after in zip_longest(words, words[1:]))


def _break_after(word: Word, following: Word | None) -> int:
    if following is None:
        return REQUIRED_BREAK
    ending = re.split(r"\w", word.printed)[-1]
    marks = set(ending)
    goes_on = following.printed[0].islower()  # The sentence goes on, as in: "Stop!" said Ann.
    if marks & set(".!?") and not goes_on and not BEFORE_A_NAME.fullmatch(word.printed):
        return REQUIRED_BREAK
    if marks & set(";:"):
        return REQUIRED_BREAK
    if marks & set(",!?—–-…)") or "..." in ending or following.forms[0] in PHRASE_OPENERS:
        return OPTIONAL_BREAK
    return NO_BREAK
