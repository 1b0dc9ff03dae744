"""Reading a manifest into columns of text."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.file_finder import AUDIO_EXTENSIONS
from orfkit.pipeline.corpus.spreadsheets import read_sheet

Table = dict[str, list[str]]

FILE_ALIASES = ("file_name", "filename", "path", "wav_path")
SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|average|mean|median):?", re.IGNORECASE)

log = logging.getLogger(__name__)


def read_manifest(path: Path, by_id: bool = False) -> tuple[Table, list[int]]:
    """Return a manifest's columns, under lower-case names with `id` first, and its spreadsheet row numbers.

    With `by_id`, an `id` column is enough and the `file` column is optional.
    """
    key_columns = ["file", *FILE_ALIASES]
    if by_id:
        key_columns.append("id")
    header, rows, _ = read_sheet(path, key_columns)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise OrfkitError(f"{path}: two columns are called '{repeated[0]}'. Rename or remove one.")
    if "file" not in header:
        aliases = [name for name in header if name in FILE_ALIASES]
        if len(aliases) > 1:
            raise OrfkitError(
                f"{path}: both '{aliases[0]}' and '{aliases[1]}' could name the audio. Call the right one 'file'."
            )
        header = ["file" if name in aliases else name for name in header]
    drop_summary_rows(rows, path)
    if not rows:
        raise OrfkitError(f"{path}: has a header but no rows. Add a row for each recording.")
    while not header[-1]:
        header.pop()
    for number, cells in rows.items():
        if any(cells[len(header) :]):
            raise OrfkitError(
                f"{path}, row {number}: has more cells than the header has columns. Name every column, and put "
                "quotation marks round a cell that contains the separator."
            )
        cells += [""] * (len(header) - len(cells))
    table = {name: [cells[i] for cells in rows.values()] for i, name in enumerate(header) if name}
    ids = table.pop("id", [""] * len(rows))
    if "file" in table:
        table["file"] = [file.replace("\\", "/") for file in table["file"]]
        if not all(ids):
            ids = [id or default for id, default in zip(ids, default_ids(table["file"]), strict=True)]
    first_rows: dict[str, int] = {}
    for number, id in zip(rows, ids, strict=True):
        if not id:
            column = "file" if "file" in table else "id"
            raise OrfkitError(f"{path}, row {number}: column '{column}' is blank. Fill it or remove the row.")
        if first_rows.setdefault(id, number) != number:
            raise OrfkitError(
                f"{path}, rows {first_rows[id]} and {number}: both have the id '{id}'. Give each recording "
                "one row and its own `id`; several raters take a column each."
            )
    return {"id": ids, **table}, list(rows)


def drop_summary_rows(rows: dict[int, list[str]], path: Path) -> None:
    """Remove any rows of totals or averages from the end of a spreadsheet, since they are not recordings."""
    for number, cells in reversed(list(rows.items())):
        label = next(cell for cell in cells if cell)
        names_audio = any(PurePosixPath(cell).suffix.lower() in AUDIO_EXTENSIONS for cell in cells)
        if names_audio or not SUMMARY_LABEL.fullmatch(label):
            return
        log.info("%s, row %d: passed over as a summary ('%s').", path, number, label)
        del rows[number]


def table_of(rows: Collection[Mapping[str, str]]) -> Table:
    """Return rows as columns, in the order that they first appear. A cell that a row lacks is blank."""
    columns = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in columns}


def default_ids(files: list[str]) -> list[str]:
    """Return an id for each file: its path without the extension, unless only the extension tells two files apart.

    A suffix such as the .2 of `take.2` does not count as an extension.
    """
    paths = [PurePosixPath(unicodedata.normalize("NFC", file)) for file in files]
    stems = {path: str(path) if path.name else "" for path in paths}
    for path in stems:
        if path.suffix.lower() in AUDIO_EXTENSIONS or re.fullmatch(r"\.[a-z]{3}", path.suffix):
            stems[path] = str(path.with_suffix(""))
    counts = Counter(stems.values())
    return [stems[path] if counts[stems[path]] == 1 or not path.name else str(path) for path in paths]
