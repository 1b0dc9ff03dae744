"""Choosing which of several passages each recording reads."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from rapidfuzz.distance import Indel

from orfkit.cache import FeatureCache
from orfkit.pipeline.corpus.passage_files import READABLE
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.reading.following.phones import cached_recognition
from orfkit.pipeline.reading.text.passage import parse_passage


def with_named_passages(corpus: Corpus, passages: Mapping[str, str]) -> Corpus:
    """Fill each blank `text` with the only passage, or with the one that its `passage` cell names."""
    if not passages:
        return corpus
    by_name = {name.casefold(): name for name in passages}

    def named(id: str, cell: str) -> str | None:
        if len(passages) == 1:
            return next(iter(passages))
        without_extension = Path(cell).stem if Path(cell).suffix.lower() in READABLE else cell
        if cell.casefold() in by_name:
            return by_name[cell.casefold()]
        return by_name.get(without_extension.casefold())

    return _fill(corpus, passages, named)


def with_heard_passages(corpus: Corpus, passages: Mapping[str, str], features: FeatureCache) -> Corpus:
    """Fill each `text` that is still blank with the passage that is spelt most like what was heard."""
    # Each word is written in its likeliest spoken form, as the recogniser would spell it.
    spelt = {name: " ".join(w.forms[0] for w in parse_passage(text).words) for name, text in passages.items()}
    usable = set(features.ids)
    transcripts = features.listing.column("transcript")

    def likeliest(id: str, cell: str) -> str | None:
        if id not in usable:
            return None
        heard = _heard(features, id) or transcripts.get(id, "").lower()
        # A child may not finish, so each passage is cut to a few more characters than were heard.
        reach = round(1.2 * len(heard)) + 10
        return max(spelt, key=lambda name: Indel.normalized_similarity(heard, spelt[name][:reach]))

    return _fill(corpus, passages, likeliest)


def _heard(features: FeatureCache, id: str) -> str:
    """Return the words of a recording from its supplied word times, or else from the recogniser."""
    if timed := features.listing.timed.get(id):
        return " ".join(word.lower() for word, _, _ in timed)
    heard = cached_recognition(features, id)
    return heard.spell(0, len(heard.best)) if heard else ""


def _fill(corpus: Corpus, passages: Mapping[str, str], choose: Callable[[str, str], str | None]) -> Corpus:
    """Return the corpus with each blank `text` set to the passage that `choose` picks.

    `choose` takes a row's id and its `passage` cell, and returns a passage's name or None.
    """
    names, texts = list(corpus.column("passage")), list(corpus.column("text"))
    for row, id in enumerate(corpus.table["id"]):
        if not texts[row] and (name := choose(id, names[row])) is not None:
            names[row] = names[row] or name
            texts[row] = passages[name]
    return replace(corpus, table=corpus.table | {"passage": names, "text": texts})
