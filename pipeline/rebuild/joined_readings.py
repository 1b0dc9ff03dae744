"""Passages with known miscues, from speechocean762: a reader's sentences are joined, and the text is changed."""

import wave
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.cache.catalog import is_cache
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.reading.text.lexicon import sounds_the_same

PASSAGE_WORDS = 60
ADULT = 16  # years
CHANGED = -1.0  # in place of the experts' score, for a word that the reader never saw


@dataclass(frozen=True)
class Rated:
    """A recording, with the experts' median score of each word."""

    id: str
    speaker: str
    child: bool
    words: tuple[str, ...]
    scores: tuple[float, ...]
    files: tuple[Path, ...]
    ends: tuple[int, ...]  # the last word of each sentence


def read_sentences(corpus: Path) -> list[Rated]:
    """`corpus` holds ratings.csv and words.csv."""
    table = pd.read_csv(corpus / "ratings.csv", dtype={"id": str, "speaker": str})
    words = pd.read_csv(corpus / "words.csv", dtype={"id": str}, keep_default_na=False, na_values=[""])
    scores = words.filter(like="accuracy_").median(axis=1).groupby(words["id"]).agg(tuple)
    sentences = []
    for row in table.to_dict("records"):
        text = tuple(row["text"].split())
        if len(text) == len(scores[row["id"]]):  # two texts split differently from the experts' lists
            source = (corpus / row["file"],), (len(text) - 1,)
            sentences.append(
                Rated(row["id"], row["speaker"], row["age"] < ADULT, text, scores[row["id"]], *source)
            )
    return sentences


def by_speaker(sentences: Sequence[Rated]) -> list[list[Rated]]:
    groups = defaultdict(list)
    for sentence in sentences:
        groups[sentence.speaker].append(sentence)
    return list(groups.values())


def join(parts: Sequence[Rated], id: str) -> Rated:
    return Rated(
        id=id,
        speaker=parts[0].speaker,
        child=parts[0].child,
        words=tuple(word for part in parts for word in part.words),
        scores=tuple(score for part in parts for score in part.scores),
        files=tuple(part.files[0] for part in parts),
        ends=tuple((np.cumsum([len(part.words) for part in parts]) - 1).tolist()),
    )


def join_sentences(sentences: Sequence[Rated]) -> list[Rated]:
    """Passages of about 60 words."""
    passages = []
    for own in by_speaker(sentences):
        count = max(1, round(sum(len(sentence.words) for sentence in own) / PASSAGE_WORDS))
        passages += [join(own[number::count], f"{own[0].speaker}-{number}") for number in range(count)]
    return passages


def write_wav(path: Path, samples: Floats) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


def extract_passages(passages: Sequence[Rated], folder: Path) -> FeatureCache:
    """The joined audio goes through the encoder as one recording, as a real passage does."""
    for passage in passages:
        if not (path := folder / "audio" / f"{passage.id}.wav").exists():
            write_wav(path, np.concatenate([decode.load(file) for file in passage.files]))
    # A whole cache is left as it is: after each new judge, `extract` would encode it again for word vectors.
    if not is_cache(folder / "cache") or len(FeatureCache(folder / "cache")) < len(passages):
        pipeline.extract(
            folder / "audio", cache=folder / "cache", model=BASE_MODEL, frames="none", egemaps=False
        )
    return FeatureCache(folder / "cache")


@dataclass(frozen=True)
class Changes:
    """Shares of a text's words."""

    swapped: float = 0.05  # for any other word, so the reader misreads it
    near: float = 0.0  # for a word spelt much like it, as children misread
    added: float = 0.0  # so the reader omits it
    removed: float = 0.0  # so the reader inserts it


class Vocabulary:
    """A word is drawn from either list with equal chance, so that short common words come up too."""

    def __init__(self, recordings: Sequence[Rated]) -> None:
        self.running = [word for rated in recordings for word in rated.words]
        self.distinct = sorted(set(self.running))


def change_text(
    rated: Rated, changes: Changes, vocabulary: Vocabulary, random: np.random.Generator
) -> tuple[str, list[float]]:
    """A text that differs from what was read, and the score of each of its words."""
    distinct, words, scores = vocabulary.distinct, [], []
    for position, (word, score) in enumerate(zip(rated.words, rated.scores, strict=True)):
        kind = np.searchsorted(
            np.cumsum([changes.swapped, changes.near, changes.added, changes.removed]), random.random()
        )
        common = vocabulary.running if random.random() < 0.5 else distinct
        other = common[random.integers(len(common))]
        if kind == 1:
            alike = process.extract(word, distinct, scorer=Levenshtein.normalized_similarity, limit=12)
            other = alike[random.integers(len(alike))][0]
        if kind == 2 and position and other not in rated.words[position - 1 : position + 1]:
            words.append(other)
            scores.append(CHANGED)
        elif kind < 2 and not sounds_the_same(word, other):
            word, score = other, CHANGED
        elif kind == 3 and position not in rated.ends:
            continue
        words.append(word + "." * (position in rated.ends))
        scores.append(score)
    return " ".join(words), scores
