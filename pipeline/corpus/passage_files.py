"""Reading passage files, and reporting which parts of their text are not counted as words to read."""

import logging
from collections import Counter
from itertools import groupby
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.documents import read_document
from orfkit.pipeline.corpus.folders import name_files, visible_files
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.corpus.text_columns import check_length
from orfkit.pipeline.reading.text.passage import parse_passage

READABLE = {".txt", ".text", ".md", ".docx", ".pdf", ""}
OTHER_DOCUMENTS = {".doc", ".odt", ".rtf", ".pages", ".html", ".htm", ".gdoc"}
SAVE_AS = "Save each passage as .txt, .docx or PDF"
SHOWN_EXAMPLES = 4

log = logging.getLogger(__name__)


def read_passages(path: Path) -> dict[str, str]:
    """Map passage names to texts, for one passage file or for all those in a folder and its subfolders."""
    if not path.exists():
        raise OrfkitError(
            f"{path}: no such file or folder. Give --text a passage's file, or a folder of them."
        )
    if path.suffix.lower() in OTHER_DOCUMENTS:
        raise OrfkitError(f"{path}: this kind of document is not read. {SAVE_AS}.")
    files = _passage_files(path) if path.is_dir() else [path]
    stems = Counter(file.stem for file in files)
    passages = {}
    for file in files:
        text = checked_passage(read_document(file), file)
        name = file.stem if stems[file.stem] == 1 else file.relative_to(path).as_posix()
        passages[name] = text
    return passages


def checked_passage(typed: str, source: object) -> str:
    """Return a passage's text with its lines trimmed. Raise `OrfkitError` if it has no words, or too many."""
    text = "\n".join(line.strip() for line in typed.strip().splitlines())
    check_length(text, f"{source}:")
    if not parse_passage(text).words:
        raise OrfkitError(f"{source}: has no words. Type the passage into it, or remove it.")
    return text


def _passage_files(folder: Path) -> list[Path]:
    names = sorted(visible_files(folder))
    others = [name for name in names if name.endswith("/") or Path(name).suffix.lower() not in READABLE]
    if len(others) == len(names):
        found = f", only {name_files(others)}" if others else ""
        raise OrfkitError(f"{folder}: holds no passage that can be read{found}. {SAVE_AS}.")
    if others:
        log.warning("%s: not read as passages: %s. %s.", folder, name_files(others), SAVE_AS)
    return [folder / name for name in names if name not in others]


def describe_left_out(corpus: Corpus) -> list[str]:
    """Return a message for each distinct passage text, listing any parts of it that are not counted as words."""
    lines = []
    seen = set()
    for id, name, text in zip(*map(corpus.column, ("id", "passage", "text")), strict=True):
        if text in seen:
            continue
        seen.add(text)
        passage = parse_passage(text)
        parts = [f"{kind} ({_quote_examples(printed)})" for kind, printed in passage.left_out.items()]
        runs = groupby(passage.words, lambda word: word.optional)
        optional_phrases = [" ".join(word.printed for word in run) for optional, run in runs if optional]
        if optional_phrases:
            parts.append(f"unless read aloud, {_quote_examples(optional_phrases)}")
        if parts:
            where = f"passage {name}" if name else f"the text of {id}"
            lines.append(f"Left out of {where}: {'; '.join(parts)}.")
    return lines


def _quote_examples(printed: list[str]) -> str:
    distinct = list(dict.fromkeys(" ".join(text.split()) for text in printed))
    shown = [f"“{text}”" for text in distinct[:SHOWN_EXAMPLES]]
    if len(distinct) > SHOWN_EXAMPLES:
        shown.append(f"and {len(distinct) - SHOWN_EXAMPLES} more")
    return ", ".join(shown)
