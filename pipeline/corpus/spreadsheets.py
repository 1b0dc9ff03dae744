"""Reading a delimited text file or an Excel workbook as a header and rows of text."""

import csv
import io
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from orfkit.cache import OrfkitError
from orfkit.heads.data.table_files import FORMULA_GUARD
from orfkit.pipeline.corpus.documents import check_size, read_text
from orfkit.pipeline.corpus.file_finder import AUDIO_EXTENSIONS

DELIMITERS = ",;\t"
WORKBOOKS = {".xlsx", ".xlsm"}
OTHER_WORKBOOKS = {".xls", ".ods", ".numbers"}  # These are recognised, but cannot be read.
CODE_FENCE = "```"  # A table that is copied from a chat or a wiki ends with this.
HEADER_WITHIN = 20  # The header must be within this many rows of the top. A title may come before it.


class Sheet(NamedTuple):
    """A table's column names and its rows of text."""

    header: list[str]
    rows: dict[int, list[str]]  # The non-empty rows, keyed by the row number that a spreadsheet shows.
    typed_header: list[str]  # The column names with their own case and spacing.


def column_name(typed: str) -> str:
    """Return a column's name in lower case, with underscores in place of spaces."""
    return "_".join(typed.lower().split())


def read_sheet(path: Path, key_columns: Collection[str], example: str = "file,speaker,fluency") -> Sheet:
    """Read a table from a text file or a workbook. Its header is the first row with one of the `key_columns`.

    `example` is a header to suggest if there is none. It starts with one of those columns.
    """
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise OrfkitError(f"{path}: this kind of workbook is not read. Save it as .xlsx, or as 'CSV UTF-8'.")
    read = _from_workbook if path.suffix.lower() in WORKBOOKS else _from_text
    if sheet := read(path, key_columns):
        return sheet
    raise OrfkitError(
        f"{path}: no header row with a column '{example.partition(',')[0]}' in its first {HEADER_WITHIN} rows. Put "
        f"the columns' names in row 1, such as: {example}"
    )


def _is_header(cells: list[str], key_columns: Collection[str]) -> bool:
    return any(column_name(cell) in key_columns for cell in cells)


def _below_header(rows: Iterable[list[str]], key_columns: Collection[str]) -> Sheet | None:
    sheet = None
    for number, row in enumerate(rows, 1):
        cells = [unicodedata.normalize("NFC", FORMULA_GUARD.sub("", cell.strip())) for cell in row]
        if sheet:
            if any(cells) and not cells[0].startswith(CODE_FENCE):
                sheet.rows[number] = cells
        elif _is_header(cells, key_columns):
            sheet = Sheet(list(map(column_name, cells)), {}, cells)
        elif number >= HEADER_WITHIN:
            break
    return sheet


def _from_text(path: Path, key_columns: Collection[str]) -> Sheet | None:
    text = read_text(path)
    for delimiter in DELIMITERS:
        with suppress(csv.Error):  # Parsing with the wrong delimiter may fail.
            first_rows = islice(_reader(text, delimiter), HEADER_WITHIN)
            if any(_is_header(row, key_columns) for row in first_rows):
                return _below_header(_csv_rows(path, text, delimiter), key_columns)
    return None


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _csv_rows(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.StringIO(text + "\n", newline="").readlines()
    rows = _reader(text + "\n", delimiter)
    number = 1
    first_line = 0
    try:
        for cells in rows:
            # An unclosed quotation mark would silently swallow the rows after it. So a row with a multi-line
            # cell is parsed again strictly, and the cell's later lines must not name audio files.
            later_lines = [line for cell in cells for line in (cell + " ").splitlines()[1:]]
            if later_lines:
                list(_reader("".join(lines[first_line : rows.line_num]), delimiter, strict=True))
                parts = (part.strip() for line in later_lines for part in line.split(delimiter))
                if any(PurePosixPath(part).suffix.lower() in AUDIO_EXTENSIONS for part in parts):
                    raise csv.Error("rows inside a cell")
            yield cells
            number += 1
            first_line = rows.line_num
    except csv.Error as error:
        raise OrfkitError(
            f"{path}, row {number}: a quotation mark is never closed, or a cell is far too long ({error}). Close "
            "it, and double any quotation mark inside the cell."
        ) from error


def _from_workbook(path: Path, key_columns: Collection[str]) -> Sheet | None:
    from openpyxl import load_workbook  # This import takes a fifth of a second.

    check_size(path)
    found = {}
    try:
        # openpyxl warns about styles and extensions, which are not read.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs record the wrong dimensions.
                rows = (list(map(_displayed_text, row)) for row in page.iter_rows())
                if page.sheet_state == "visible" and (sheet := _below_header(rows, key_columns)):
                    found[page.title] = sheet
    except PermissionError:
        raise
    except Exception as error:  # Zip, XML and openpyxl each have their own exception types.
        raise OrfkitError(
            f"{path}: cannot be read as a workbook ({error}). Save it again as .xlsx with no password, or as CSV."
        ) from error
    if len(found) > 1:
        raise OrfkitError(
            f"{path}: the sheets {', '.join(map(repr, found))} each hold such a table. Put all rows on one sheet, or "
            "hide the others."
        )
    return next(iter(found.values()), None)


def _displayed_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and value == int(value):
        if set(cell.number_format) == {"0"}:  # The format pads with zeros, as in an id of 0001.
            return str(int(value)).zfill(len(cell.number_format))
        return str(int(value))
    return "" if value is None else str(value)
