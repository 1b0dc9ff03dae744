"""Reading speechocean762's rated sentences, and joining a reader's sentences into passages."""

import wave
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.cache.catalog import is_cache
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.encoders.hub import BASE_MODEL

PASSAGE_WORDS = 60
ADULT = 16  # The age in years from which a reader counts as an adult.


@dataclass(frozen=True)
class Rated:
    """A recording, with the experts' median score of each word."""

    id: str
    speaker: str
    child: bool
    words: tuple[str, ...]
    scores: tuple[float, ...]
    files: tuple[Path, ...]
    ends: tuple[int, ...]  # The index of the last word of each sentence.


def read_sentences(corpus: Path) -> list[Rated]:
    """Return the rated sentences of `corpus`, a folder that holds ratings.csv and words.csv."""
    table = pd.read_csv(corpus / "ratings.csv", dtype={"id": str, "speaker": str})
    words = pd.read_csv(corpus / "words.csv", dtype={"id": str}, keep_default_na=False, na_values=[""])
    scores = words.filter(like="accuracy_").median(axis=1).groupby(words["id"]).agg(tuple)
    sentences = []
    for row in table.to_dict("records"):
        text = tuple(row["text"].split())
        # Two texts split into words differently from the experts' lists, and are left out.
        if len(text) == len(scores[row["id"]]):
            sentences.append(
                Rated(
                    id=row["id"],
                    speaker=row["speaker"],
                    child=row["age"] < ADULT,
                    words=text,
                    scores=scores[row["id"]],
                    files=(corpus / row["file"],),
                    ends=(len(text) - 1,),
                )
            )
    return sentences


def by_speaker(sentences: Sequence[Rated]) -> list[list[Rated]]:
    """Return the sentences grouped into one list for each speaker."""
    groups = defaultdict(list)
    for sentence in sentences:
        groups[sentence.speaker].append(sentence)
    return list(groups.values())


def join(parts: Sequence[Rated], id: str) -> Rated:
    """Return one speaker's sentences as a single recording with the given id."""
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
    """Join each speaker's sentences into passages of about `PASSAGE_WORDS` words."""
    passages = []
    for group in by_speaker(sentences):
        count = max(1, round(sum(len(sentence.words) for sentence in group) / PASSAGE_WORDS))
        passages += [join(group[number::count], f"{group[0].speaker}-{number}") for number in range(count)]
    return passages


def write_wav(path: Path, samples: Floats) -> None:
    """Write samples between -1 and 1 as a 16-bit mono WAV file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


def extract_passages(passages: Sequence[Rated], folder: Path) -> FeatureCache:
    """Write each passage's joined audio under `folder`, extract it, and return the cache.

    The joined audio goes through the encoder as one recording, as a real passage does.
    """
    for passage in passages:
        path = folder / "audio" / f"{passage.id}.wav"
        if not path.exists():
            write_wav(path, np.concatenate([decode.load(file) for file in passage.files]))
    # A complete cache is not extracted again. After each new judge, `extract` would re-encode it for word vectors.
    if not is_cache(folder / "cache") or len(FeatureCache(folder / "cache")) < len(passages):
        pipeline.extract(
            folder / "audio", cache=folder / "cache", model=BASE_MODEL, frames="none", egemaps=False
        )
    return FeatureCache(folder / "cache")
