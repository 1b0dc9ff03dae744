"""Separating a passage from everything else that is printed on its sheet.

Text that is certainly not for reading aloud is left out. Doubtful text is kept between the markers `DOUBT_OPENS`
and `DOUBT_CLOSES`, and a child may read it or skip it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from orfkit.pipeline.reading.text.headings import count_heading_lines, is_byline, looks_like_heading
from orfkit.pipeline.reading.text.lexicon import is_word
from orfkit.pipeline.reading.text.numbering import PLACES, find_numbering, is_set_off

DOUBT_OPENS, DOUBT_CLOSES = "\ufdd0", "\ufdd1"  # Unicode reserves these for a program's own use.
SOFT_HYPHEN = "\u00ad"
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff" + DOUBT_OPENS + DOUBT_CLOSES))

FORM_WORDS = frozenset(
    "name date grade class school teacher student pupil examiner assessor id age score total word words "
    "count read correct error errors time seconds minute minutes per wcpm wpm accuracy passage form level "
    "page of number no lexile fall winter spring benchmark probe week unit lesson s".split()
)
FIELD = re.compile(
    r"\W*((student|pupil|child|teacher)(['’]s)? name|name|date|grade|class|school|total words|word count"
    r"|characters|cast)\s*:",
    re.IGNORECASE,
)
DIRECTIONS = re.compile(r"\W*(directions|instructions)\s*:", re.IGNORECASE)
MAX_FORM_WORDS = 20  # A longer line may be the passage itself, pasted with no line breaks.
BLANK = re.compile(r"_{2,}|\.{5,}|…{2,}")
FOOTER = re.compile(
    r"^\W*(©|\(c\) \d{4}|copyright (©|\(c\)|\d{4}))|all rights reserved|^(https?://|www\.)\S+$|^[-–—] ?\d+ ?[-–—]$",
    re.IGNORECASE,
)
SPEAKER_LABEL = re.compile(
    r"(?P<name>[^\W\d_][\w'’.-]*( ([\w'’.&-]+)){0,2})\s*(\([^()]*\)|\[[^\]]*\])?\s*:(\s+|$)"
)
SQUARE_BRACKETS = re.compile(r"\[[^\[\]]{1,300}\]")
ROUND_BRACKETS = re.compile(r"\([^()]{1,300}\)")
BROKEN_WORD = re.compile(
    r"(?<![^\W\d_])(?P<first>[^\W\d_]+)(?P<hyphen>[-‐‑\u00ad])(?P<gap>\s+)(?=(?P<rest>[^\W\d_]+))"
)


@dataclass(frozen=True)
class Layout:
    """The text of a sheet, split into its heading, its paragraphs and what is left out."""

    heading: tuple[str, ...]  # The lines of the title and byline.
    paragraphs: tuple[str, ...]
    left_out: dict[str, list[str]]  # Each kind of thing that is not counted, with what was printed.


def read_layout(text: str) -> Layout:
    """Split the text of a sheet into its heading, its paragraphs and what is left out."""
    lines = [line.strip() for line in unicodedata.normalize("NFC", text).translate(INVISIBLE).splitlines()]
    left_out = {}
    kept = [line for line in lines if not _is_form_or_footer(line)]
    if any(kept):
        left_out["form and footer lines"] = [line for line in lines if _is_form_or_footer(line)]
        lines = kept
    # A sheet may have line numbers on one side and word counts on the other.
    for _ in range(2):
        lines = _without_numbering(lines, left_out)
    lines = "\n".join(lines).strip().splitlines()

    count = count_heading_lines(lines)
    heading = [line.lstrip("# ") for line in lines[:count] if line]
    lines = lines[count:]
    if len(lines) > 2 and not lines[-2] and is_byline(lines[-1]):
        left_out["byline"] = [lines.pop()]
    left_out["heading"] = heading

    if _is_play(lines):
        body = _without_labels_and_directions(lines, left_out)
    else:
        body = SQUARE_BRACKETS.sub(_mark_doubtful_match, "\n".join(_mark_doubtful_lines(lines)))
    body = BROKEN_WORD.sub(_rejoin_broken_word, body).replace(SOFT_HYPHEN, "")
    return Layout(
        tuple(heading),
        _paragraphs(body),
        {kind: items for kind, items in left_out.items() if items},
    )


def _mark_doubtful(text: str) -> str:
    return f" {DOUBT_OPENS} {text} {DOUBT_CLOSES} "


def _mark_doubtful_match(match: re.Match[str]) -> str:
    return _mark_doubtful(match[0])


def _is_form_or_footer(line: str) -> bool:
    """Return whether a line is like "Name: ____", "Grade 2, Passage 3", "Page 4" or a copyright notice."""
    if len(line.split()) > MAX_FORM_WORDS:
        return bool(DIRECTIONS.match(line))
    if (
        DIRECTIONS.match(line)
        or FIELD.match(line)
        or FOOTER.search(line)
        or re.search(rf":\s*({BLANK.pattern})", line)
    ):
        return True
    words = re.findall(r"[^\W\d_]+", line.lower())
    if not words or not all(word in FORM_WORDS or len(word) == 1 for word in words):
        return False
    # Without a blank or a label's number, the line may be an item in a word list or a very short sentence.
    numbered = line[0].isupper() or words[0] == "page"
    return bool(BLANK.search(line) or (numbered and re.search(r"[^\W\d_]{3}:? #?\d[^.!?]*$", line)))


def _without_numbering(lines: list[str], left_out: dict[str, list[str]]) -> list[str]:
    """Return the lines with one series of word counts or line numbers removed, or marked if it is doubtful."""
    numbering = find_numbering(lines)
    # A sheet has one series of each kind. A second one is the story's own numbers, which fit by chance.
    if numbering is None or numbering.kind in left_out:
        return lines
    changed = list(lines)
    for number in reversed(numbering.numbers):
        line = changed[number.line]
        kept = " " if numbering.certain else _mark_doubtful(line[number.start : number.end])
        changed[number.line] = f"{line[: number.start]}{kept}{line[number.end :]}".strip()
    if numbering.certain:
        left_out.setdefault(numbering.kind, []).extend(str(number.value) for number in numbering.numbers)
    # A line that held only a number is dropped, so that it is not taken for a paragraph break.
    return [after for before, after in zip(lines, changed, strict=True) if after or not before]


def _speaker_label(line: str) -> re.Match[str] | None:
    """Match "MOTHER:" or "Little Pig 2 (crying):" at the start of a line, but not "Mom said:"."""
    match = SPEAKER_LABEL.match(line)
    if match is None or re.search(r"\b(said|says|asked|wrote)\b", match["name"], re.IGNORECASE):
        return None
    if any(word.islower() and word not in ("and", "the") for word in match["name"].split()):
        return None
    return match


def _is_play(lines: Sequence[str]) -> bool:
    """A play has at least two speakers, whose labels are in capitals, recur, or start every line."""
    filled = [line for line in lines if line]
    names = Counter(label["name"] for line in filled if (label := _speaker_label(line)))
    if len(names) < 2:
        return False
    in_capitals = all(name.isupper() for name in names) and not " ".join(filled).isupper()
    return in_capitals or max(names.values()) > 1 or names.total() == len(filled)


def _without_labels_and_directions(lines: Sequence[str], left_out: dict[str, list[str]]) -> str:
    """Return a play's text with one paragraph for each speech, and add what was removed to `left_out`.

    Text in round brackets is marked as doubtful, because it may be a stage direction or a speaker's aside.
    """
    speeches = []
    for line in _mark_doubtful_lines(lines, labels=False):
        if label := _speaker_label(line):
            left_out.setdefault("speaker labels", []).append(label["name"])
            line = "\n" + line[label.end() :]
        speeches.append(line)
    body = "\n".join(speeches)
    left_out["stage directions"] = SQUARE_BRACKETS.findall(body)
    return ROUND_BRACKETS.sub(_mark_doubtful_match, SQUARE_BRACKETS.sub(" ", body))


def _mark_doubtful_lines(lines: Sequence[str], labels: bool = True) -> list[str]:
    """Mark as doubtful any subheadings, running heads, lone speaker labels, and set-off numbers in no series."""
    marked = []
    for row, line in enumerate(lines):
        if labels and (label := _speaker_label(line)):
            line = _mark_doubtful(label[0]) + line[label.end() :]
        elif looks_like_heading(lines, row):
            line = _mark_doubtful(line.lstrip("# "))
        else:
            for place in PLACES:
                line = place.sub(
                    lambda match: _mark_doubtful(match[0]) if _stands_apart(match) else match[0], line
                )
        marked.append(line)
    return marked


def _stands_apart(number: re.Match[str]) -> bool:
    """A number and a full stop at the start of a line may simply end the sentence of the line above."""
    return is_set_off(number) and not number[0].rstrip().endswith(".")


def _rejoin_broken_word(match: re.Match[str]) -> str:
    """Return the first part of a word that a line break split, with its hyphen if the word has one anyway."""
    first, rest = match["first"], match["rest"]
    whole = is_word((first + rest).lower()) and not is_word(f"{first}-{rest}".lower())
    if "\n" not in match["gap"]:
        # Text that is pasted from a PDF has a space where the line ended, but so has "pre- and post-war".
        split = match["hyphen"] == SOFT_HYPHEN or (whole and rest not in ("and", "or", "to"))
        return first if split else match[0]
    compound = is_word(first.lower()) and is_word(rest.lower())
    if match["hyphen"] == SOFT_HYPHEN or whole or not (compound or rest.istitle()):
        return first
    return f"{first}-"


def _paragraphs(body: str) -> tuple[str, ...]:
    """A paragraph ends at a blank line, or where a sentence ends and the next word would have fitted."""
    lines = [" ".join(line.split()) for line in body.splitlines()]
    unfinished = [len(line) for line in lines if line and not _ends_sentence(line)]
    width = max(map(len, lines), default=0) if unfinished else None
    paragraphs = [""]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        paragraphs[-1] += f" {line}"
        had_room = width is None or len(line) + len(following.partition(" ")[0]) < 0.8 * width
        if not line or (_ends_sentence(line) and had_room):
            paragraphs.append("")
    return tuple(paragraph.strip() for paragraph in paragraphs if paragraph.strip())


def _ends_sentence(line: str) -> bool:
    return bool(re.search(r"[.!?…]\W*$", line))
