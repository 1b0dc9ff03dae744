"""The benchmark's readers: adults of the Speech Accent Archive, and speechocean762's held-out speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.encoders.checkpoint import find_listener
from orfkit.pipeline.extraction.extract import extract_corpus
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.rebuild.joined_readings import Rated, by_speaker, join, write_wav
from orfkit.pipeline.rebuild.judge_training import WRONG_AT_MOST
from orfkit.pipeline.rebuild.listener.material import PRECISION, joined_audio

NATIVE, ACCENTED, CHILD = "native", "accented", "child"
PASSAGE_SENTENCES = 9


@dataclass(frozen=True)
class Reader:
    """One clean reading, with what is taken as true of it."""

    id: str
    group: str
    samples: Floats
    words: tuple[str, ...]  # As printed.
    # The experts' verdicts. Nobody marked the archive, so all its words count as right.
    right: tuple[bool, ...]
    other_story: Floats  # More speech by the same reader, if there is any.
    times: Floats = field(default_factory=lambda: np.empty((0, 2)))  # Each word's start and end, in seconds.

    def say(self, first: int, last: int) -> Floats:
        """Return the sound of the words from `first` up to, but not including, `last`."""
        return self.samples[
            round(self.times[first, 0] * SAMPLE_RATE) : round(self.times[last - 1, 1] * SAMPLE_RATE)
        ]


def archive_readers(folder: Path) -> list[Reader]:
    """Return the readers in `folder`'s readings.csv, the native speakers first."""
    readers = []
    for row in pd.read_csv(folder / "readings.csv").to_dict("records"):
        words, group = tuple(row["text"].split()), NATIVE if row["language"] == "english" else ACCENTED
        readers.append(
            Reader(
                row["id"], group, decode.load(folder / row["file"]), words, (True,) * len(words), np.empty(0)
            )
        )
    return sorted(readers, key=lambda reader: reader.group != NATIVE)


def child_readers(sentences: Sequence[Rated]) -> list[Reader]:
    """Return a passage joined from each child's sentences. Her remaining sentences are another story."""
    readers, random = [], np.random.default_rng(0)
    for own in by_speaker([sentence for sentence in sentences if sentence.child]):
        passage, rest = join(own[:PASSAGE_SENTENCES], own[0].speaker), join(own[PASSAGE_SENTENCES:], "")
        words = tuple(word + "." * (place in passage.ends) for place, word in enumerate(passage.words))
        right = tuple(score > WRONG_AT_MOST for score in passage.scores)
        readers.append(
            Reader(passage.id, CHILD, joined_audio(passage, random), words, right, joined_audio(rest, random))
        )
    return readers


def with_times(readers: Sequence[Reader], work: Path) -> list[Reader]:
    """Add word times, from a forced alignment of each clean reading with its text. They are model-labelled."""
    rows = []
    for reader in readers:
        write_wav(work / "audio" / f"{reader.id}-clean.wav", reader.samples)
        rows.append(
            {"id": reader.id, "file": f"audio/{reader.id}-clean.wav", "transcript": " ".join(reader.words)}
        )
    pd.DataFrame(rows).to_csv(work / "readers.csv", index=False)
    cache = listen(work / "readers.csv")
    return [replace(reader, times=cache.spoken(reader.id)[["start", "end"]].to_numpy()) for reader in readers]


def listen(manifest: Path) -> FeatureCache:
    """Extract a manifest with the bundled scorer's settings, into the cache beside it."""
    cache = manifest.with_name("cache")
    request = Request(find_listener(), precision=PRECISION, egemaps=False, frames="none", word_vectors=False)
    extract_corpus(read_corpus(manifest), cache, request)
    return FeatureCache(cache)
