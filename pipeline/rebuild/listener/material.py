"""The speech that the listener, its judge and the bundled scorer learn from, and its cache.

It is speechocean762's sentences as they are; the same joined into passages, mostly with noise and echo; and
synthetic speech. One speaker in five is kept out of the listener and its judge, for the benchmark.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.cache.catalog import is_cache
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode, noise
from orfkit.pipeline.audio.trim import trim_points
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.encoders.checkpoint import find_listener
from orfkit.pipeline.encoders.families.listener import WITHOUT_HEADS
from orfkit.pipeline.encoders.listener_heads import ListenerHeads
from orfkit.pipeline.extraction.extract import extract_corpus
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.rebuild.joined_readings import Rated, by_speaker, join, read_sentences, write_wav
from orfkit.pipeline.rebuild.listener import synthetic

WELL_READ = 7  # By the corpus's rubric, a word with this score or more has at worst an accent.
PASSAGE_SENTENCES = (3, 1, 5, 2, 8)  # The lengths of a speaker's passages, in turn.
SYNTHETIC_RECORDINGS, SYNTHETIC_SPEAKER = 160, "synthetic"
NOISY_SHARE = 0.8
JOINED = "joined"  # The prefix of a joined passage's id.
PRECISION = "exact"  # bfloat16 changes the verdict on an occasional word, and a score must not depend on the processor.


@dataclass(frozen=True)
class Material:
    sentences: list[Rated]  # Every speaker's, as recorded.
    passages: list[Rated]  # The training speakers' sentences again, joined and mostly noisy.
    synthetic: list[Rated]
    cache: FeatureCache  # It holds them all, by id.

    @classmethod
    def prepare(cls, corpus: Path, work: Path) -> "Material":
        """Write and extract whatever is not yet in the folder `work`."""
        sentences = read_sentences(corpus)
        held_out = held_out_speakers(sentences)
        training = [sentence for sentence in sentences if sentence.speaker not in held_out]
        passages = list(_passages(training))
        files = {sentence.id: sentence.files[0].resolve() for sentence in sentences}
        for number, passage in enumerate(passages):
            path = files[passage.id] = (work / "audio" / f"{passage.id}.wav").resolve()
            if not path.exists():
                random = np.random.default_rng([1, number])
                write_wav(
                    path, _in_a_classroom(joined_audio(passage, random), passage.speaker, training, random)
                )
        made_up = [_synthetic(number, work, training) for number in range(SYNTHETIC_RECORDINGS)]
        files |= {rated.id: rated.files[0] for rated in made_up}

        _extract(files, work)
        return cls(sentences, passages, made_up, FeatureCache(work / "cache"))


def held_out_speakers(sentences: Sequence[Rated]) -> set[str]:
    """Return every fifth child and adult. Neither the listener nor its judge hears them, even as babble."""
    speakers = sorted({(sentence.child, sentence.speaker) for sentence in sentences})
    return {speaker for _, speaker in speakers[2::5]}


def is_well_read(rated: Rated) -> bool:
    """Whether the text can be trusted as the phones that were said."""
    return min(rated.scores) >= WELL_READ


def joined_audio(passage: Rated, random: np.random.Generator) -> Floats:
    """Return a passage's sentences one after another, with a breath between each two."""
    parts = []
    for clip in map(decode.load, passage.files):
        parts += [
            clip[slice(*trim_points(clip))],
            np.zeros(int(random.uniform(0, 0.3) * SAMPLE_RATE), np.float32),
        ]
    return np.concatenate(parts)


def random_babble(
    sentences: Sequence[Rated], without: str, length: int, random: np.random.Generator
) -> Floats:
    """Return babble of five to twelve of these sentences, none of them by the speaker `without`."""
    others = [sentence for sentence in sentences if sentence.speaker != without]
    clips = [
        decode.load(others[row].files[0]) for row in random.integers(len(others), size=random.integers(5, 13))
    ]
    return noise.babble([clip[slice(*trim_points(clip))] for clip in clips], length, random)


def _passages(sentences: Sequence[Rated]) -> Iterator[Rated]:
    """Well-read sentences are joined apart from the others, so that the listener can learn from those passages."""
    lengths = cycle(PASSAGE_SENTENCES)
    for own in by_speaker(sentences):
        for well_read in (True, False):
            left = [sentence for sentence in own if is_well_read(sentence) == well_read]
            while left:
                count = next(lengths)
                yield join(left[:count], f"{JOINED}-{left[0].id}")
                left = left[count:]


def _synthetic(number: int, work: Path, talkers: Sequence[Rated]) -> Rated:
    random, id = np.random.default_rng([2, number]), f"{SYNTHETIC_SPEAKER}-{number}"
    sentences = [synthetic.random_words(random) for _ in range(random.integers(1, 4))]
    path = (work / "audio" / f"{id}.wav").resolve()
    if not path.exists():
        samples = synthetic.speak(sentences, random)
        write_wav(path, _in_a_classroom(samples, "", talkers, random) if number % 2 else samples)
    words = tuple(word for sentence in sentences for word in sentence)
    return Rated(id, SYNTHETIC_SPEAKER, False, words, (10.0,) * len(words), (path,), (len(words) - 1,))


def _in_a_classroom(
    samples: Floats, speaker: str, talkers: Sequence[Rated], random: np.random.Generator
) -> Floats:
    """Give most recordings an echo, babble or both, and all of them a random volume."""
    if random.random() < NOISY_SHARE:
        samples = np.pad(samples, int(random.uniform(0, 0.6) * SAMPLE_RATE))
        echoes = random.random() < 0.5
        background = random_babble(talkers, speaker, len(samples), random)
        if random.random() < 0.15:
            background = noise.steady_noise(len(samples), random)
        if echoes:
            samples = noise.reverberate(samples, noise.simulated_room(random))
        if echoes or random.random() < 0.5:
            background = noise.reverberate(background, noise.simulated_room(random))
        samples = noise.add_noise(
            samples, background, random.uniform(8, 35) if echoes else random.uniform(3, 18)
        )
    return np.asarray(samples / np.abs(samples).max() * 10 ** (random.uniform(-24, -1) / 20), np.float32)


def _extract(files: dict[str, Path], work: Path) -> None:
    """Store the layers that the heads read, unless the cache is already complete."""
    cache = work / "cache"
    if is_cache(cache) and len(FeatureCache(cache)) == len(files):
        return
    pd.DataFrame({"id": list(files), "file": list(files.values())}).to_csv(work / "audio.csv", index=False)
    encoder = find_listener(family=WITHOUT_HEADS)
    request = Request(
        encoder, precision=PRECISION, egemaps=False, frames=ListenerHeads.layers, word_vectors=False
    )
    extract_corpus(read_corpus(work / "audio.csv"), cache, request)
