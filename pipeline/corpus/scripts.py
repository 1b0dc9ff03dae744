"""The `text`, `transcript` and `words` columns, checked and read."""

import math
from collections import Counter
from functools import cache
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.index import Index
from orfkit.pipeline.corpus.sheets import read_text
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.reading.script import Script, Timed

MAX_WORDS, MAX_WORD_LENGTH = 10_000, 200


def read_scripts(corpus: Corpus, index: Index) -> dict[str, Script]:
    """By id. Word times whose file has gone are those that the cache remembers."""
    earlier = dict(zip(index.table.get("id", []), index.table.get("words", []), strict=False))
    users = Counter(corpus.column("words"))
    stems = Counter(
        (words, Path(file).stem)
        for words, file in zip(*map(corpus.column, ("words", "file")), strict=True)
        if words
    )
    read_ctm, scripts = cache(_read_ctm), {}
    for id, file, text, transcript, words in zip(
        *map(corpus.column, ("id", "file", "text", "transcript", "words")), strict=True
    ):
        for column, cell in (("text", text), ("transcript", transcript)):
            check_length(cell, f"{corpus.source}: the `{column}` of '{id}'")
        path, timed = corpus.path(words.replace("\\", "/")), list[Timed]()
        if words and path.is_file() and path.suffix.lower() == ".ctm":
            names = [id, Path(file).stem, Path(file).name] if stems[words, Path(file).stem] == 1 else [id]
            timed = _own_lines(read_ctm(path), path, names, alone=users[words] == 1)
        elif words and path.is_file():
            timed = _read_textgrid(path)
        elif words and earlier.get(id) == words:
            timed = [(word, start, end) for word, start, end in index.timed.get(id, [])]
        elif words:
            raise OrfkitError(
                f"{corpus.source}: the `words` of '{id}' names {path}, which is not there. Give the path of a "
                "TextGrid or CTM file, relative to the manifest."
            )
        scripts[id] = Script(text, transcript, tuple(timed))
    return scripts


def check_length(text: str, where: str) -> None:
    words = text.split(maxsplit=MAX_WORDS)
    if len(words) > MAX_WORDS or max(map(len, words), default=0) > MAX_WORD_LENGTH:
        raise OrfkitError(
            f"{where} has more than {MAX_WORDS:,} words, or a word of more than {MAX_WORD_LENGTH} characters. "
            "Give only the passage that was read."
        )


def _read_textgrid(path: Path) -> list[Timed]:
    from orfkit.pipeline.textgrid import read_words  # loads Praat

    return read_words(path)


def _read_ctm(path: Path) -> dict[str, list[Timed]]:
    recordings: dict[str, list[Timed]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.startswith((";;", "#")):
            try:
                name, _, start, duration, word, *_ = line.split()
                if not (0 <= float(start) < math.inf and 0 < float(duration) < math.inf):
                    raise ValueError
            except ValueError:
                raise OrfkitError(
                    f"{path}, line {number}: not CTM. Each line is: recording, channel, start, duration (above "
                    "0) and word, with spaces between them."
                ) from None
            recordings.setdefault(name, []).append((word, float(start), float(start) + float(duration)))
    return recordings


def _own_lines(recordings: dict[str, list[Timed]], path: Path, names: list[str], alone: bool) -> list[Timed]:
    """The lines under the first of `names` that has any. A file for this row `alone` may call it anything."""
    names = [*names, *(recordings if alone and len(recordings) == 1 else ())]
    if not (name := next((name for name in names if name in recordings), "")):
        raise OrfkitError(f"{path}: has no line for '{names[0]}'. Start each line with the recording's id.")
    return sorted(recordings[name], key=lambda word: word[1])
