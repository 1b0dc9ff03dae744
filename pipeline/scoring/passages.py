"""Passage files, and which of them each recording reads."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rapidfuzz.distance import Indel

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline.corpus import Corpus
from orfkit.pipeline.corpus.scripts import check_length
from orfkit.pipeline.corpus.sheets import read_text
from orfkit.pipeline.reading.passage import parse_words

PLAIN = {".txt", ".text", ".md"}
DOCUMENTS = {".doc", ".docx", ".odt", ".rtf", ".pdf", ".pages", ".html", ".htm"}


def read_passages(path: Path) -> dict[str, str]:
    """Name → text, of one file or of a folder's text files."""
    if not path.exists():
        raise OrfkitError(f"{path}: no such file or folder. Give --text a text file, or a folder of them.")
    files = [path]
    if path.is_dir():
        files = [
            f for f in sorted(path.iterdir()) if f.suffix.lower() in PLAIN and not f.name.startswith(".")
        ]
    if not files:
        raise OrfkitError(f"{path}: holds no .txt file. Save each passage there as plain text.")
    passages = {}
    for file in files:
        if file.suffix.lower() in DOCUMENTS:
            raise OrfkitError(f"{file}: not plain text. Save the passage as a .txt file.")
        text = "\n".join(line.strip() for line in read_text(file).strip().splitlines())
        check_length(text, f"{file}:")
        if not parse_words(text):
            raise OrfkitError(f"{file}: has no words. Type the passage into it, or remove it.")
        passages[file.name if file.stem in passages else file.stem] = text
    return passages


def with_passages(corpus: Corpus, passages: Mapping[str, str], heard: FeatureCache | None = None) -> Corpus:
    """Fill each blank `text`: with the only passage, the one that its row names, or the one that was `heard`."""
    named = {name.casefold(): name for name in passages}
    spelt = {name: " ".join(word.forms[0] for word in parse_words(text)) for name, text in passages.items()}
    names, texts, usable = (
        list(corpus.column("passage")),
        list(corpus.column("text")),
        set(heard.ids if heard else ()),
    )
    for row, id in enumerate(corpus.table["id"]):
        if texts[row]:
            continue
        name = (
            next(iter(passages))
            if len(passages) == 1
            else named.get(names[row].casefold().removesuffix(".txt"))
        )
        if name is None and heard and id in usable:
            name = _likeliest(" ".join(heard.spoken(id)["said"]), spelt)
        if name is not None:
            names[row], texts[row] = names[row] or name, passages[name]
    return replace(corpus, table=corpus.table | {"passage": names, "text": texts})


def _likeliest(heard: str, spelt: Mapping[str, str]) -> str:
    """By letters, against as much of each passage as she could have reached."""
    reach = round(1.2 * len(heard)) + 10
    return max(spelt, key=lambda name: Indel.normalized_similarity(heard, spelt[name][:reach]))
