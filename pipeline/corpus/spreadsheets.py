"""From a text file or a workbook to a header and rows of text."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.documents import check_size, read_text
from orfkit.pipeline.corpus.file_finder import AUDIO

DELIMITERS = ",;\t"
WORKBOOKS, OTHER_WORKBOOKS = {".xlsx", ".xlsm"}, {".xls", ".ods", ".numbers"}
GUARD = re.compile(r"^'(?=[=+@-])")  # what keeps a spreadsheet from running a cell, as in scores.csv
CODE_FENCE = "```"  # A table that is copied from a chat or a wiki ends with this.
HEADER_WITHIN = 20  # rows: a title may stand above it


class Sheet(NamedTuple):
    header: list[str]
    rows: dict[int, list[str]]  # those that hold anything, by the number that a spreadsheet shows


def column_name(typed: str) -> str:
    return "_".join(typed.lower().split())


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


def _is_header(cells: list[str], naming: Collection[str]) -> bool:
    return any(column_name(cell) in naming for cell in cells)


def _below_header(rows: Iterable[list[str]], naming: Collection[str]) -> Sheet | None:
    sheet = None
    for number, row in enumerate(rows, 1):
        cells = [unicodedata.normalize("NFC", GUARD.sub("", cell.strip())) for cell in row]
        if sheet:
            if any(cells) and not cells[0].startswith(CODE_FENCE):
                sheet.rows[number] = cells
        elif _is_header(cells, naming):
            sheet = Sheet(list(map(column_name, cells)), {})
        elif number >= HEADER_WITHIN:
            break
    return sheet


def _from_text(path: Path, naming: Collection[str]) -> Sheet | None:
    text = read_text(path)
    for delimiter in DELIMITERS:
        with suppress(csv.Error):  # as may happen under another file's delimiter
            if next(
                (row for row in islice(_reader(text, delimiter), HEADER_WITHIN) if _is_header(row, naming)),
                None,
            ):
                return _below_header(_csv_rows(path, text, delimiter), naming)
    return None


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _csv_rows(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    lines, rows, number, first = (
        io.StringIO(text + "\n", newline="").readlines(),
        _reader(text + "\n", delimiter),
        1,
        0,
    )
    try:
        for cells in rows:
            # An open quotation mark swallows the rows after it, which would vanish without a word.
            if later := [line for cell in cells for line in (cell + " ").splitlines()[1:]]:
                list(_reader("".join(lines[first : rows.line_num]), delimiter, strict=True))
                parts = (part.strip() for line in later for part in line.split(delimiter))
                if any(PurePosixPath(part).suffix.lower() in AUDIO for part in parts):
                    raise csv.Error("rows inside a cell")
            yield cells
            number, first = number + 1, rows.line_num
    except csv.Error as error:
        raise OrfkitError(
            f"{path}, row {number}: a quotation mark is never closed, or a cell is far too long ({error}). Close "
            "it, and double any quotation mark inside the cell."
        ) from error


def _from_workbook(path: Path, naming: Collection[str]) -> Sheet | None:
    from openpyxl import load_workbook  # a fifth of a second

    check_size(path)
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
