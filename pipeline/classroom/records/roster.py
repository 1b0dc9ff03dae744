"""Reading a roster, and joining recordings to its rows by id or by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from anyascii import anyascii

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.records.pupils import ReaderIndex
from orfkit.pipeline.corpus.manifest import drop_summary_rows
from orfkit.pipeline.corpus.reader_names import ID_COLUMNS, READER_COLUMNS, Reader, id_key, name_key
from orfkit.pipeline.corpus.spreadsheets import read_sheet

MAX_NAME_WORDS = 6
NOT_NAMES = set(
    "a the by of for and new copy final take try retake retest test reading read reads recording record audio "
    "voice memo sound passage story text orf fluency grade class round term "
    "fall autumn winter spring pre post".split()
)
# A shorter number at the start of a file's name, or as a folder's, may be a count or a grade.
MIN_EMBEDDED_ID = 3


def read_roster(path: Path) -> list[dict[str, str]]:
    """Return a roster's rows. Each has a name or an id, and the column `id` becomes `pupil_id`."""
    header, rows, _ = read_sheet(path, ("id", *READER_COLUMNS), "name,id,school,class,grade")
    drop_summary_rows(rows, path)
    if not set(header) & set(ID_COLUMNS):
        header = ["pupil_id" if name == "id" else name for name in header]
    roster = []
    first_rows: dict[tuple[str, str, str], int] = {}
    for number, cells in rows.items():
        if any(cells[len(header) :]):
            raise OrfkitError(
                f"{path}, row {number}: has more cells than the header has columns. Put quotation marks round a name "
                "that holds a comma."
            )
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name not in ("", "id")}
        reader = Reader.of(row)
        if not reader.is_named:
            raise OrfkitError(
                f"{path}, row {number}: has neither a name nor an id. Fill one in, or remove the row."
            )
        code, _, school, class_name = reader.key
        if code and (first := first_rows.setdefault((code, school, class_name), number)) != number:
            raise OrfkitError(
                f"{path}, rows {first} and {number}: both have the id '{reader.code}'. Give each pupil one "
                "row and her own id."
            )
        roster.append(row)
    if not roster:
        raise OrfkitError(f"{path}: has a header but no pupils. Add a row for each.")
    return roster


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub("['`]", "", anyascii(text).lower()))


class RosterIndex:
    """Finds the rows of a roster that a recording may belong to."""

    def __init__(self, roster: Sequence[Mapping[str, str]], titles: Iterable[str] = ()) -> None:
        """`titles` are the names of passages and rounds, which may stand beside a child's name in a file's."""
        self._not_names = NOT_NAMES | {word for title in titles for word in _words(title)}
        self.readers = list(map(Reader.of, roster))
        self._exact = ReaderIndex(reader.key for reader in self.readers)
        self._by_letters: dict[str, set[int]] = defaultdict(set)
        self._by_turned_letters: dict[str, set[int]] = defaultdict(set)
        self._by_file: dict[str, set[int]] = defaultdict(set)
        for position, (row, reader) in enumerate(zip(roster, self.readers, strict=True)):
            if words := _words(name_key(reader.name)):
                self._by_letters["".join(words)].add(position)
                self._by_turned_letters["".join(words[-1:] + words[:-1])].add(position)
            if row.get("file"):
                self._by_file[PurePosixPath(row["file"].replace("\\", "/")).stem.casefold()].add(position)

    def find(self, row: Mapping[str, str], anywhere: bool = False) -> list[int]:
        """Return the positions that fit a manifest's row: by the reader that it names, or else by its file's name.

        With `anywhere`, a name is found in a file's name whatever stands beside it.
        """
        reader = Reader.of(row)
        key = reader.key
        if reader.is_named:
            found = self._exact.find(key)
            if not found and not key.code:  # An id with no digits looks like a name.
                found = self._exact.find(key._replace(code=key.name, name=""))
            return found or self._agreeing(self._spelt("".join(_words(key.name))), key)
        if listed := self._by_file.get(PurePosixPath(row["file"]).stem.casefold()):
            return self._agreeing(listed, key)
        paths = (row["id"], str(PurePosixPath(row["file"]).with_suffix("")) if row["file"] else "")
        parts = [(part, depth > 0) for path in paths for depth, part in enumerate(reversed(path.split("/")))]
        by_name = next(filter(None, (self._named_in(part, key, anywhere) for part, _ in parts)), [])
        # Beside a name, a short number is that of a take.
        numbered = (
            self._numbered_in(part, key, is_folder, short_too=not by_name) for part, is_folder in parts
        )
        by_code = next(filter(None, numbered), [])
        return [position for position in by_name if position in by_code] or by_name + by_code

    def _spelt(self, letters: str) -> set[int]:
        """Return the positions with a name of these letters, whatever its accents, and surname first if need be."""
        return self._by_letters.get(letters) or self._by_turned_letters.get(letters, set())

    def _agreeing(self, positions: set[int], key: Reader) -> list[int]:
        unnamed = key._replace(name="")
        return [
            position
            for position in sorted(positions)
            if all(a == b for a, b in zip(unnamed, self._exact.keys[position], strict=True) if a and b)
        ]

    def _named_in(self, text: str, key: Reader, anywhere: bool) -> list[int]:
        """Return the positions of the longest names that are spelt in a file's or folder's name.

        "Ann Lee" is not found in "Mary Ann Lee", since the word beside it may be part of another child's name.
        """
        pieces = re.split(r" [-–] |[()\[\]]|_" if " " in text else r"[()\[\]]", text)
        words = [word for piece in pieces for word in ("|", *_words(piece))] + ["|"]
        is_edge = [anywhere or word == "|" or word.isdecimal() or word in self._not_names for word in words]
        for length in range(MAX_NAME_WORDS, 0, -1):
            firsts = (
                first
                for first in range(1, len(words) - length)
                if is_edge[first - 1] and is_edge[first + length]
            )
            runs = ("".join(words[first : first + length]).replace("|", "") for first in firsts)
            if found := self._agreeing(set().union(*map(self._spelt, runs)), key):
                return found
        return []

    def _numbered_in(self, text: str, key: Reader, is_folder: bool, short_too: bool) -> list[int]:
        """Return the positions with an id that is the whole of a name, or its beginning, as in "0012_kite"."""
        codes = [text[: gap.start()] for gap in re.finditer(r"[-_ .]", text)]
        if is_folder or re.match(r"\d{4}[-_.]\d\d[-_.]\d\d", text):
            codes = []
        codes = [code for code in codes if len(code) >= MIN_EMBEDDED_ID]
        if (short_too and not is_folder) or len(text) >= MIN_EMBEDDED_ID:
            codes.append(text)
        for code in reversed(codes):
            if found := self._exact.find(key._replace(code=id_key(code))):
                return found
        return []
