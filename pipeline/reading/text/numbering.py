"""Running word counts and line numbers, as examiners' sheets print them beside a passage."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

# The places where a sheet prints its numbers. The group `number` holds the digits.
PLACES = (
    re.compile(r"[(\[](?P<number>\d{1,5})[)\]]"),
    re.compile(r"(?:^|\s+)(?P<number>\d{1,5})\s*$"),
    re.compile(r"^\s*(?P<number>\d{1,5})[.):]?(?:\s+|$)"),
)
MISCOUNT = 2  # A sheet may count hyphenated words and dashes differently, by this many words a line.
HEADING_WORDS = 25  # A count may leave out this many words of title and heading.
LOOK_BACK = 4  # Up to this many numbers from the story itself may come between two numbers of a count.


@dataclass(frozen=True)
class Number:
    """A number that may belong to a count."""

    value: int
    line: int
    start: int  # The characters of the line that it takes up, with its brackets and spacing.
    end: int
    words_before: int
    words_in_line: int
    filled_lines_before: int
    set_off: bool  # Whether brackets, a tab or a wide space separate it from the text.


@dataclass(frozen=True)
class Numbering:
    """Numbers that form one consistent count."""

    kind: str
    numbers: Sequence[Number]
    certain: bool


def find_numbering(lines: Sequence[str]) -> Numbering | None:
    """Return the longest consistent count in these lines, or None if there is none."""
    found = []
    for place in PLACES:
        numbers = _numbers_at(place, lines)
        counts = _longest_chain(numbers, _starts_word_count, _continues_word_count)
        found.append(Numbering("word counts", counts, _is_certain(counts, enough=3)))
        counts = [number for number in numbers if number.value == number.words_in_line > 1]
        found.append(Numbering("word counts", counts, _is_certain(counts, enough=4)))
        chain = _longest_chain(numbers, _starts_line_count, _continues_line_count)
        # In a counting rhyme, such as "1 little duck", the number is part of its sentence.
        before_a_sentence = bool(chain) and lines[chain[0].line][chain[0].end :][:1].isupper()
        found.append(Numbering("line numbers", chain, before_a_sentence or _all_set_off(chain)))
    longest = max(found, key=lambda numbering: (len(numbering.numbers), numbering.certain))
    return longest if len(longest.numbers) >= 2 else None


def is_set_off(match: re.Match[str]) -> bool:
    """Return whether more than a single space separates the matched number from the text."""
    return match[0].replace(match["number"], "", 1) != " "


def _numbers_at(place: re.Pattern[str], lines: Sequence[str]) -> list[Number]:
    words = [_count_words(place.sub(" ", line)) for line in lines]
    words_before = list(accumulate(words, initial=0))
    filled_before = list(accumulate((count > 0 for count in words), initial=0))
    return [
        Number(
            value=int(match["number"]),
            line=row,
            start=match.start(),
            end=match.end(),
            words_before=words_before[row] + _count_words(line[: match.start()]) - earlier_numbers,
            words_in_line=words[row],
            filled_lines_before=filled_before[row],
            set_off=is_set_off(match),
        )
        for row, line in enumerate(lines)
        for earlier_numbers, match in enumerate(place.finditer(line))
    ]


def _count_words(text: str) -> int:
    return sum(bool(re.search(r"[^\W_]", token)) for token in text.split())


def _longest_chain(
    numbers: Sequence[Number], starts: Callable[[Number], bool], continues: Callable[[Number, Number], bool]
) -> list[Number]:
    """Return the longest run of numbers in which the first `starts` a count and each next one `continues` it."""
    lengths: list[int] = []
    previous: list[int | None] = []
    for position, number in enumerate(numbers):
        nearby = range(max(0, position - LOOK_BACK - 1), position)
        links = [earlier for earlier in nearby if lengths[earlier] and continues(numbers[earlier], number)]
        link = max(links, key=lengths.__getitem__, default=None)
        previous.append(link)
        lengths.append(int(starts(number)) if link is None else lengths[link] + 1)
    chain = []
    last = lengths.index(max(lengths)) if any(lengths) else None
    while last is not None:
        chain.append(numbers[last])
        last = previous[last]
    return chain[::-1]


def _starts_word_count(number: Number) -> bool:
    """Return whether a number can begin a word count. A count printed before a line may include that line."""
    return -HEADING_WORDS <= number.value - number.words_before <= number.words_in_line + MISCOUNT


def _continues_word_count(earlier: Number, later: Number) -> bool:
    rise, words = later.value - earlier.value, later.words_before - earlier.words_before
    if later.start == 0 and rise == words - earlier.words_in_line + later.words_in_line > 1:
        return True
    return rise > 0 and abs(rise - words) <= min(MISCOUNT, words // 3)


def _starts_line_count(number: Number) -> bool:
    return 1 <= number.value <= number.line + 1


def _continues_line_count(earlier: Number, later: Number) -> bool:
    """Sheets number every paragraph, every line or every fifth line, with or without the blank ones."""
    steps = (1, later.line - earlier.line, later.filled_lines_before - earlier.filled_lines_before)
    return later.line > earlier.line and later.value - earlier.value in steps


def _is_certain(counts: Sequence[Number], enough: int) -> bool:
    return len(counts) >= enough or _all_set_off(counts)


def _all_set_off(numbers: Sequence[Number]) -> bool:
    return all(number.set_off for number in numbers)
