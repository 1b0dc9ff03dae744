"""Reading the text of a plain text file, a Word document or a PDF."""

import logging
from pathlib import Path
from typing import Any

from orfkit.cache import OrfkitError

MAX_BYTES = 200_000_000
MAX_PAGES = 100
# Conditions on an element of a Word document, in XPath. Text boxes and moved or deleted text are not read.
OUTSIDE_TABLES = "not(ancestor::w:tr)"
IN_MAIN_TEXT = "not(ancestor::w:txbxContent or ancestor::w:moveFrom or ancestor::w:del)"


def check_size(path: Path) -> None:
    """Raise `OrfkitError` if the file is too large to be a manifest or a passage."""
    if path.stat().st_size > MAX_BYTES:
        raise OrfkitError(f"{path}: too large (the limit is {MAX_BYTES // 10**6} MB). Is it the right file?")


def read_text(path: Path) -> str:
    """Return a text file's contents.

    A file with no byte order mark is decoded as UTF-8 if possible, and otherwise as Windows-1252.
    """
    from bs4.dammit import UnicodeDammit

    check_size(path)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise OrfkitError(f"{path}: not text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').")
    return text


def read_document(path: Path) -> str:
    """Return the text of a .docx, a PDF or a text file, with a line for each printed line or paragraph."""
    kind = path.suffix.lower()
    if kind not in (".docx", ".pdf"):
        return read_text(path)
    check_size(path)
    try:
        return _read_word(path) if kind == ".docx" else _read_pdf(path)
    except (OrfkitError, PermissionError):
        raise
    except Exception as error:  # Zip, XML and PDF parsers each have their own exception types.
        raise OrfkitError(
            f"{path}: cannot be read as {kind} ({error}). Save it again with no password, or as a .txt file."
        ) from error


def _read_word(path: Path) -> str:
    """Return a Word document's text. Page headers, footers and automatic numbering are stored apart and not read."""
    import docx

    with path.open("rb") as file:
        body = docx.Document(file).element.body
    lines = []
    # `Document.paragraphs` would miss tables, content controls, and words added with tracked changes on.
    for block in body.xpath(
        f".//w:tr[{OUTSIDE_TABLES} and {IN_MAIN_TEXT}] | .//w:p[{OUTSIDE_TABLES} and {IN_MAIN_TEXT}]"
    ):
        cells = block.xpath("./w:tc") or [block]
        lines.append("\t".join("\n".join(map(_paragraph_text, _paragraphs_in(cell))) for cell in cells))
    return "\n".join(lines)


def _paragraphs_in(element: Any) -> list[Any]:
    return list(element.xpath(f"./descendant-or-self::w:p[{IN_MAIN_TEXT}]"))


def _paragraph_text(paragraph: Any) -> str:
    text = "".join(run.text for run in paragraph.xpath(f".//w:r[{IN_MAIN_TEXT}]"))
    if (paragraph.style or "").startswith(("Title", "Heading")) and text.strip():
        return f"\n# {text}\n"
    return text


def _read_pdf(path: Path) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # It warns about every flaw that it repairs.
    pages = pypdf.PdfReader(path).pages
    if len(pages) > MAX_PAGES:
        raise OrfkitError(f"{path}: has more than {MAX_PAGES} pages. Give only the passage that was read.")
    text = "\n".join(page.extract_text() for page in pages)
    if not text.strip():
        raise OrfkitError(
            f"{path}: holds no text, so it is probably a scan. Type the passage into a .txt file."
        )
    return text
