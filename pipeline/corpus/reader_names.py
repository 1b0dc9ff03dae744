"""Who a row of a manifest or roster says that the reader is."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from orfkit.cache.speakers import speaker_key

CHILD = ("pupil", "student", "child", "learner")
NAME_COLUMNS = (*(f"{word}_name" for word in (*CHILD, "full")), *CHILD, "name", "speaker")
ID_COLUMNS = tuple(f"{word}_{end}" for word in CHILD for end in ("id", "number", "no", "code"))
FIRST_NAME_COLUMNS = ("first_name", "firstname", "given_name", "forename", "first")
LAST_NAME_COLUMNS = ("last_name", "lastname", "family_name", "surname", "last")
READER_COLUMNS = (*NAME_COLUMNS, *ID_COLUMNS, *FIRST_NAME_COLUMNS, *LAST_NAME_COLUMNS)


def name_key(name: str) -> str:
    """Return a name without differences of case or spacing, and with "Last, First" turned round."""
    last, comma, first = name.partition(",")
    return speaker_key(f"{first} {last}" if comma else name)


def id_key(code: str) -> str:
    """Return an id without differences of case, and without the zeros that a spreadsheet drops or adds."""
    key = speaker_key(unicodedata.normalize("NFKC", code))
    number = re.fullmatch(r"(\d+)(\.0)?", key)
    if number is None:
        return key
    return number[1].lstrip("0") or "0"


class Reader(NamedTuple):
    """What is known of who a child is. Any part may be blank."""

    code: str = ""  # The id that the school gives the child.
    name: str = ""
    school: str = ""
    class_name: str = ""

    @classmethod
    def of(cls, row: Mapping[str, str]) -> "Reader":
        """Return the reader that a row names. A cell such as "0012" or "s07" in a column of names is an id."""
        cells = [row[column] for column in NAME_COLUMNS if row.get(column)]
        codes = [row[column] for column in ID_COLUMNS if row.get(column)]
        codes += [cell for cell in cells if re.search(r"\d", cell) and " " not in cell]
        first, last = (
            next((row[column] for column in columns if row.get(column)), "")
            for columns in (FIRST_NAME_COLUMNS, LAST_NAME_COLUMNS)
        )
        names = [cell for cell in cells if cell not in codes]
        if first:
            names.insert(0, f"{first} {last}".strip())
        elif last and not (names and speaker_key(last) in speaker_key(names[0])):
            names.insert(0, " ".join([*names[:1], last]))
        return cls(next(iter(codes), ""), next(iter(names), ""), row.get("school", ""), row.get("class", ""))

    @property
    def is_named(self) -> bool:
        return bool(self.code or self.name)

    @property
    def key(self) -> "Reader":
        """The same reader in the spelling that comparisons use."""
        return Reader(
            id_key(self.code), name_key(self.name), speaker_key(self.school), speaker_key(self.class_name)
        )

    def __str__(self) -> str:
        about = [part for part in (self.name and self.code, self.class_name, self.school) if part]
        return (self.name or self.code) + (f" ({', '.join(about)})" if about else "")


def may_be_one_child(one: Reader, other: Reader) -> bool:
    """Return whether two `Reader.key`s share an id or a name, and disagree on nothing.

    Schools reuse small ids in every class, so a child is followed into another class only by both id and name.
    """
    same_code, same_name = (
        bool(one.code and one.code == other.code),
        bool(one.name and one.name == other.name),
    )
    compared = list(zip(one, other, strict=True))
    if same_code and same_name:
        compared = [(one.school, other.school)]
    return (same_code or same_name) and all(a == b for a, b in compared if a and b)
