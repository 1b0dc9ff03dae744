"""From a text file or a workbook to a header and rows of text."""

import csv
import io
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from charset_normalizer import from_bytes

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.files import AUDIO

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets and editors save
DELIMITERS = ",;\t"
WORKBOOKS, OTHER_WORKBOOKS = {".xlsx", ".xlsm"}, {".xls", ".ods", ".numbers"}
MAX_BYTES = 200_000_000
HEADER_WITHIN = 20  # rows: a title may stand above it


class Sheet(NamedTuple):
    header: list[str]
    rows: dict[int, list[str]]  # those that hold anything, by the number that a spreadsheet shows


def column_name(typed: str) -> str:
    return "_".join(typed.lower().split())


def read_text(path: Path) -> str:
    _check_size(path)
    match = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise OrfkitError(f"{path}: not text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').")
    return str(match)


def read_sheet(path: Path, naming: Collection[str]) -> Sheet:
    """The header is the first row with a column of one of those names."""
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise OrfkitError(f"{path}: this kind of workbook is not read. Save it as .xlsx, or as 'CSV UTF-8'.")
    if sheet := (_from_workbook if path.suffix.lower() in WORKBOOKS else _from_text)(path, naming):
        return sheet
    raise OrfkitError(
        f"{path}: no header row with a column 'file' in its first {HEADER_WITHIN} rows. Put the columns' names in "
        "row 1, such as: file,speaker,fluency"
    )


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise OrfkitError(f"{path}: too large (the limit is {MAX_BYTES // 10**6} MB). Is it the right file?")


def _below_header(rows: Iterable[list[str]], naming: Collection[str]) -> Sheet | None:
    sheet = None
    for number, row in enumerate(rows, 1):
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
        if sheet:
            if any(cells):
                sheet.rows[number] = cells
        elif set(naming) & set(names := list(map(column_name, cells))):
            sheet = Sheet(names, {})
        elif number >= HEADER_WITHIN:
            break
    return sheet


def _from_text(path: Path, naming: Collection[str]) -> Sheet | None:
    text = read_text(path)
    return next(filter(None, (_below_header(_csv_rows(path, text, d), naming) for d in DELIMITERS)), None)


def _csv_rows(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    number = 0
    try:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(rows, 1):
            # An open quotation mark swallows the rows after it, which would vanish without a word.
            swallowed = (
                part for cell in cells for line in cell.splitlines()[1:] for part in line.split(delimiter)
            )
            if any(PurePosixPath(part.strip()).suffix.lower() in AUDIO for part in swallowed):
                raise OrfkitError(
                    f"{path}, row {number}: a quotation mark is never closed, so the next rows run into one "
                    "cell. Close it, and double any quotation mark inside the cell."
                )
            yield cells
    except csv.Error as error:
        raise OrfkitError(
            f"{path}, row {number + 1}: a cell is far too long ({error}). Give only the passage that was read, "
            "and look for a quotation mark that is never closed."
        ) from error


def _from_workbook(path: Path, naming: Collection[str]) -> Sheet | None:
    from openpyxl import load_workbook  # a fifth of a second

    _check_size(path)
    found = {}
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions, which are not read
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            for page in book.worksheets:
                page.reset_dimensions()  # programs state them wrongly
                rows = (list(map(_as_shown, row)) for row in page.iter_rows())
                if page.sheet_state == "visible" and (sheet := _below_header(rows, naming)):
                    found[page.title] = sheet
    except PermissionError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise OrfkitError(
            f"{path}: cannot be read as a workbook ({error}). Save it again as .xlsx with no password, or as CSV."
        ) from error
    if len(found) > 1:
        raise OrfkitError(
            f"{path}: the sheets {', '.join(map(repr, found))} each list recordings. Put all rows on one sheet, or "
            "hide the others."
        )
    return next(iter(found.values()), None)


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and value == int(value):
        padded = set(cell.number_format) == {"0"}  # as in an id of 0001
        return str(int(value)).zfill(len(cell.number_format) * padded)
    return "" if value is None else str(value)
