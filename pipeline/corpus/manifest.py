"""Reading a manifest into columns of text."""

import csv
import io
import unicodedata
from collections import Counter
from pathlib import Path, PurePosixPath

from charset_normalizer import from_bytes

from orfkit.cache import OrfkitError

Table = dict[str, list[str]]

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets and editors save
DELIMITERS = ",;\t"
AUDIO = {
    *(".wav", ".wave", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".flac", ".wv"),
    *(".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".ac3", ".ogg", ".oga", ".opus", ".wma", ".amr", ".awb"),
    *(".3gp", ".3gpp", ".3ga", ".webm", ".weba", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".avi", ".wmv"),
}
MAX_BYTES = 500_000_000
HEADER_WITHIN = 20  # rows: a title may stand above it


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise OrfkitError(f"{path}: too large (the limit is {MAX_BYTES // 10**6} MB). Is it the right file?")
    match = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise OrfkitError(f"{path}: not text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').")
    return str(match)


def column_name(typed: str) -> str:
    return "_".join(typed.lower().split())


def read_manifest(path: Path, naming: tuple[str, ...] = ("file",)) -> Table:
    """The columns, under lower-case names. One of `naming` must be among them, and `id` always is."""
    header, rows = _split(path, naming)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise OrfkitError(f"{path}: two columns are called '{repeated[0]}'. Rename or remove one.")
    if not rows:
        raise OrfkitError(f"{path}: has a header but no rows. Add a row for each recording.")
    for number, cells in rows.items():
        if any(cells[len(header) :]):
            raise OrfkitError(
                f"{path}, row {number}: has more cells than the header has columns. Put quotation marks "
                "round a cell that contains the separator."
            )
        if len(cells) < len(header):
            cells += [""] * (len(header) - len(cells))
    table = {name: [cells[i] for cells in rows.values()] for i, name in enumerate(header) if name}
    given = table.pop("id", [""] * len(rows))
    if "file" in table:
        table["file"] = [file.replace("\\", "/") for file in table["file"]]
        given = [id or default for id, default in zip(given, default_ids(table["file"]), strict=True)]
    table = {"id": [unicodedata.normalize("NFC", id) for id in given], **table}
    first_rows: dict[str, int] = {}
    for position, (number, id) in enumerate(zip(rows, table["id"], strict=True)):
        if not table[naming[0] if naming[0] in table else "id"][position] and not id:
            raise OrfkitError(
                f"{path}, row {number}: column '{naming[0]}' is blank. Fill it or remove the row."
            )
        if first_rows.setdefault(id, number) != number:
            raise OrfkitError(
                f"{path}, rows {first_rows[id]} and {number}: both have the id '{id}'. Give each recording "
                "one row and its own id; several raters take a column each."
            )
    return table


def default_ids(files: list[str]) -> list[str]:
    """Paths without their extension, unless only that tells two files apart."""
    paths = [PurePosixPath(unicodedata.normalize("NFC", file)) for file in files]
    stems = {path: str(path.with_suffix("")) if path.name else "" for path in paths}
    counts = Counter(stems.values())
    return [stems[path] if counts[stems[path]] == 1 else str(path) for path in paths]


def _split(path: Path, naming: tuple[str, ...]) -> tuple[list[str], dict[int, list[str]]]:
    """The header, and the rows that hold anything, by the number that a spreadsheet shows."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        header: list[str] = []
        rows: dict[int, list[str]] = {}
        number = 0
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for number, row in enumerate(reader, 1):
                cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
                names = list(map(column_name, cells)) if not header else []
                if set(naming) & set(names):
                    header = names
                elif header and any(cells):
                    rows[number] = cells
                    _check_quotes(path, number, cells, delimiter)
                elif not header and number >= HEADER_WITHIN:
                    break
        except csv.Error as error:
            raise OrfkitError(
                f"{path}, row {number + 1}: {error}. Look for a quotation mark that is never closed."
            ) from error
        if header:
            return header, rows
    raise OrfkitError(
        f"{path}: no header row with a column '{naming[0]}'. A manifest is a CSV file that starts with "
        "its column names, such as: file,speaker,fluency"
    )


def _check_quotes(path: Path, number: int, cells: list[str], delimiter: str) -> None:
    # An open quotation mark swallows the rows after it, which would vanish without a word.
    swallowed = (part for cell in cells for line in cell.splitlines()[1:] for part in line.split(delimiter))
    if any(PurePosixPath(part.strip()).suffix.lower() in AUDIO for part in swallowed):
        raise OrfkitError(
            f"{path}, row {number}: a quotation mark is never closed, so the next rows run into one "
            "cell. Close it, and double any quotation mark inside the cell."
        )
