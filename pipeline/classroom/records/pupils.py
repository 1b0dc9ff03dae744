"""The pupils in the records, and finding the one that a row names. Two children are never merged."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from sqlite3 import Row

from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

from orfkit.cache import OrfkitError
from orfkit.cache.files import digest
from orfkit.pipeline.classroom.records.database import Records, as_json
from orfkit.pipeline.corpus.reader_names import READER_COLUMNS, Reader, id_key, may_be_one_child, name_key

# These details of a pupil hold for all her readings. A roster's other columns may be about one round only.
TRAITS = ("school", "class", "gender", "sex", "language")


@dataclass(frozen=True)
class Pupil:
    id: int
    code: str
    name: str
    details: Mapping[str, str]
    known: bool  # False if this only stands in for the unknown reader of one recording.
    former: Sequence[Reader]  # What she was called before a person put it right.

    @classmethod
    def of(cls, row: Row) -> "Pupil":
        former = [Reader(*parts) for parts in json.loads(row["former"])]
        return cls(
            row["id"], row["code"], row["name"], json.loads(row["details"]), bool(row["known"]), former
        )

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.code, self.name, self.details.get("school", ""), self.details.get("class", ""))

    @property
    def title(self) -> str:
        return self.name or self.code


def load_pupil(records: Records, id: int) -> Pupil:
    return Pupil.of(records.get("pupils", id))


def add_pupil(records: Records, reader: Reader, details: Mapping[str, str], known: bool = True) -> int:
    return records.insert("pupils", code=reader.code, name=reader.name, details=as_json(details), known=known)


def rename_pupil(records: Records, pupil: Pupil, reader: Reader, details: Mapping[str, str]) -> None:
    """Put a pupil's name, id or details right. A roster with the old ones still leads to her, and changes neither."""
    former = list(pupil.former)
    if pupil.known and reader[:2] != pupil.reader[:2]:
        former.append(pupil.reader)
    cells = {"details": as_json(details), "former": as_json(former), "known": True}
    records.update("pupils", pupil.id, code=reader.code, name=reader.name, **cells)


def search_pupils(records: Records, text: str, most: int) -> list[Pupil]:
    """Return the first known pupils by name whose name, id or details hold this text."""
    rows = records.rows(
        "SELECT * FROM pupils WHERE known AND instr(lower(name || ' ' || code || ' ' || details), lower(?)) "
        "ORDER BY name COLLATE NOCASE, code LIMIT ?",
        text.strip(),
        most,
    )
    return list(map(Pupil.of, rows))


def pupil_called(records: Records, typed: str) -> Pupil | None:
    """Return the pupil with this whole name or id, or with the number in a form such as "#12".

    Raise `OrfkitError` if it fits several.
    """
    if typed.startswith("#") and typed[1:].isdecimal():
        return load_pupil(records, int(typed[1:]))
    rows = records.rows("SELECT * FROM pupils WHERE known OR id IN (SELECT pupil FROM results)")
    found = [
        pupil
        for pupil in map(Pupil.of, rows)
        if name_key(typed) in (name_key(pupil.name), name_key(pupil.name.rpartition("/")[2]))
        or id_key(typed) == id_key(pupil.code)
    ]
    if len(found) > 1:
        listed = "".join(
            f"\n  #{pupil.id}  {pupil.reader}{'' if pupil.known else ' (a reading with no pupil)'}"
            for pupil in found
        )
        raise OrfkitError(
            f"{records.folder}: '{typed}' fits more than one pupil. Give her id, or her number "
            f"as in '#{found[0].id}':{listed}"
        )
    return found[0] if found and typed.strip() else None


def is_same_child(one: Reader, other: Reader) -> bool:
    """Like `may_be_one_child`, but a name may be respelt if the id is the same."""
    if one.code and one.code == other.code and one.name != other.name and _is_respelt(one.name, other.name):
        one = one._replace(name="")
    return may_be_one_child(one, other)


def _is_respelt(one: str, other: str) -> bool:
    """Return whether two names differ only by accents, a middle name, or a letter in each of their words."""
    shorter, longer = sorted((anyascii(name).lower().split() for name in (one, other)), key=len)
    if len(shorter) < 2:
        return shorter == longer
    return all(any(Levenshtein.distance(word, near) <= 1 for near in longer) for word in shorter)


class ReaderIndex:
    """Finds, among many readers, the positions of those that a given one may be."""

    def __init__(self, keys: Iterable[Reader]) -> None:
        self.keys = list(keys)
        # Each school or class may number its pupils from 1, so they are listed by those too. None stands for any.
        self._positions: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
        for position, key in enumerate(self.keys):
            self._positions[key.code, key.name].append(position)
            for entry in product({key.code, key.name} - {""}, (key.school, None), (key.class_name, None)):
                self._positions[entry].append(position)

    def find(self, key: Reader) -> list[int]:
        schools, classes = ((part, "") if part else (None,) for part in (key.school, key.class_name))
        entries: list[tuple[str | None, ...]] = list(product((key.code, key.name), schools, classes))
        if key.code and key.name:
            entries.append((key.code, key.name))
        near = {position for entry in entries for position in self._positions.get(entry, ())}
        found = [position for position in sorted(near) if is_same_child(key, self.keys[position])]
        by_code = [position for position in found if key.code and self.keys[position].code == key.code]
        return by_code or found


class Register:
    """The known pupils as they were when this was made, and the marks of those who were erased."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.pupils = list(map(Pupil.of, records.rows("SELECT * FROM pupils WHERE known")))
        self._spellings = [
            (pupil, reader) for pupil in self.pupils for reader in (pupil.reader, *pupil.former)
        ]
        self._erased: dict[str, list[Reader]] = defaultdict(
            list
        )  # Each mark is under its id and under its name.
        for mark in map(Reader._make, records.rows("SELECT * FROM erased_pupils")):
            for part in {mark.code, mark.name} - {""}:
                self._erased[part].append(mark)
        self._salt = records.setting("salt")

    @cached_property
    def _index(self) -> ReaderIndex:
        return ReaderIndex(reader.key for _, reader in self._spellings)

    def find(self, reader: Reader) -> list[Pupil]:
        found = (self._spellings[position][0] for position in self._index.find(reader.key))
        return list({pupil.id: pupil for pupil in found}.values())

    def scrambled(self, reader: Reader) -> Reader:
        """Return checksums of a reader's parts, which can be compared but not read."""
        return Reader(*(part and digest([self._salt, part]) for part in reader.key))

    def was_erased(self, reader: Reader) -> bool:
        if not self._erased:
            return False
        # She may since have moved up a class.
        scrambled = self.scrambled(reader._replace(class_name="") if reader.name else reader)
        marks = [*self._erased.get(scrambled.code, ()), *self._erased.get(scrambled.name, ())]
        return any(may_be_one_child(scrambled, mark) for mark in marks)

    def enrol(self, rows: Sequence[Mapping[str, str]]) -> list[int | None]:
        """Return a pupil for each row, adding those who are new. Each row is of another child.

        A row takes an existing pupil if it is spelt just like her, or else if neither fits anyone else. A row of an
        erased child gets None.
        """
        readers = list(map(Reader.of, rows))
        details = [
            {name: cell for name, cell in row.items() if cell and name not in READER_COLUMNS} for row in rows
        ]
        candidates = list(map(self.find, readers))
        chosen: dict[int, Pupil] = {}
        taken: set[int] = set()
        for compare_details in (True, False):
            for row, reader in enumerate(readers):
                alike = [
                    pupil
                    for pupil in candidates[row]
                    if pupil.reader.key == reader.key and pupil.id not in taken
                ]
                if compare_details:
                    alike = [pupil for pupil in alike if details[row].items() <= pupil.details.items()]
                if row not in chosen and alike:
                    chosen[row] = alike[0]
                    taken.add(alike[0].id)
        open_rows = {
            row: [pupil for pupil in found if pupil.id not in taken]
            for row, found in enumerate(candidates)
            if row not in chosen
        }
        claims = Counter(pupil.id for found in open_rows.values() for pupil in found)
        for row, found in open_rows.items():
            if len(found) == 1 and claims[found[0].id] == 1 and not self.was_erased(readers[row]):
                chosen[row] = found[0]

        ids: list[int | None] = []
        for row, reader in enumerate(readers):
            if pupil := chosen.get(row):
                names = {"code": reader.code or pupil.code, "name": reader.name or pupil.name}
                if pupil.former:
                    names = {"code": pupil.code or reader.code, "name": pupil.name or reader.name}
                self.records.update(
                    "pupils", pupil.id, **names, details=as_json({**pupil.details, **details[row]})
                )
                ids.append(pupil.id)
            elif self.was_erased(reader):
                ids.append(None)
            else:
                ids.append(add_pupil(self.records, reader, details[row]))
        return ids
