"""Recognising a passage's title, its byline and its subheadings."""

import re
from collections.abc import Sequence
from itertools import pairwise

MAX_TITLE_WORDS = 10
MAX_HEADING_LINES = 5
# These words stay in lower case even in a title.
UNCAPITALISED = frozenset("a an the and or but of to in on at for with from by".split())
NAME_PARTICLES = frozenset("and by illustrated de del la van von der bin al".split())
BYLINE = re.compile(
    r"\W*((written|story|retold|adapted|illustrated|pictures)( and \w+)? )?(by:?|author:) (?P<names>.+)",
    re.IGNORECASE,
)
# This is Markdown's mark for a heading. Headings from Word documents are given the same mark.
MARKED_HEADING = re.compile("#+ ")
CLOSING_QUOTES = "\"”’'"


def count_heading_lines(lines: Sequence[str]) -> int:
    """Return how many lines at the top are titles and bylines, with the blank lines among them."""
    filled = [row for row, line in enumerate(lines) if line][: MAX_HEADING_LINES + 1]
    count = 0
    for row, next_row in pairwise(filled):
        if lines[row].endswith(".") or not _is_short(lines[row]):
            break
        # Everything down to a byline is heading. But "By Monday" may begin a sentence that goes on below.
        if is_byline(lines[row]) and not lines[next_row][0].islower():
            count = next_row
    for row, next_row in pairwise(row for row in filled if row >= count):
        rest = lines[row:]
        may_follow_a_title = _has_sentences(rest) and _is_title_case(lines[row])
        if not (
            MARKED_HEADING.match(lines[row])
            or ((count == 0 or may_follow_a_title) and _starts_with_title(rest))
        ):
            break
        count = next_row
    return count


def is_byline(line: str) -> bool:
    """Return whether a line names an author. For example, "by Ann Writer" does and "By the river" does not."""
    match = BYLINE.fullmatch(line)
    if match is None or re.search(r"\w{3}[.,!?]\W*$", line):
        return False
    names = re.findall(r"[^\W\d_][\w'’-]*", match["names"])
    capitalised = all(name[0].isupper() or name in NAME_PARTICLES for name in names)
    return 0 < len(names) <= MAX_TITLE_WORDS and names[0][0].isupper() and capitalised


def looks_like_heading(lines: Sequence[str], row: int) -> bool:
    """Return whether line `row` is short, unpunctuated and set apart from the sentences around it.

    Subheadings, running heads and page numbers all look like this.
    """
    line = lines[row]
    if MARKED_HEADING.match(line):
        return True
    if not line or not _is_short(line) or re.search(r"[.,;:!?…—–-]\W*$", line):
        return False
    before = lines[row - 1] if row > 0 else ""
    after = lines[row + 1] if row + 1 < len(lines) else ""
    if before and not re.search(r"[.!?]\W*$", before):
        return False
    stands_out = _is_title_case(line) or len(line) < 0.5 * len(after)
    if after and (after[0].islower() or not stands_out):
        return False
    return _has_sentences(lines[max(0, row - 20) : row + 20])


def _starts_with_title(lines: Sequence[str]) -> bool:
    first, second = lines[0], lines[1]
    words = first.split()
    if not _is_short(first) or len(words) >= len(" ".join(lines[1:]).split()):
        return False
    if first.rstrip(CLOSING_QUOTES).endswith((".", ",", ";", ":")):
        return False
    if not _has_sentences(lines[1:]):
        return _is_title_of_list(lines)
    if second[:1].islower():
        return False
    capitals = _is_title_case(first) and not second.isupper()
    if first.rstrip(CLOSING_QUOTES).endswith(("!", "?")):
        return capitals and not second and len(words) > 2
    return not second or capitals or len(first) < 0.5 * len(second)


def _is_title_of_list(lines: Sequence[str]) -> bool:
    """The first line of a word list or an unpunctuated poem is a title only if it is unlike the others."""
    first = lines[0]
    others = [line for line in lines[1:] if line]
    if not first[:1].isupper():
        return False
    if not lines[1] and (len(others) == 1 or lines[3:4] != [""]):
        return True  # Only the first line is followed by a blank line.
    if len(first.split()) < 2:
        return False
    if all(len(line.split()) == 1 for line in others):
        return True
    return _is_title_case(first) and not _is_title_case(others[0])


def _is_short(line: str) -> bool:
    return len(line.split()) <= MAX_TITLE_WORDS


def _is_title_case(line: str) -> bool:
    return not any(word.islower() and word not in UNCAPITALISED for word in line.split())


def _has_sentences(lines: Sequence[str]) -> bool:
    return any(re.search(r"[^\W\d_]{2}\W?[.!?]", line) for line in lines)
