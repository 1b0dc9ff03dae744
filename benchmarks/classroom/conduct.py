"""Staging what people ordinarily do round a reading, by cutting and joining real speech."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.classroom.cases import CONDUCT, Case, clean
from benchmarks.classroom.readers import Reader
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import noise
from orfkit.pipeline.reading.counting import MINUTE

SLOW_WORDS, SLOW_PAUSE = 20, 1.5  # A beginner reads this many words, with this many seconds between them.
ROOM_TONE = -50  # Silences are filled with noise this many dB below the reader.


def staged(reader: Reader, other: Reader, talk: Floats, random: np.random.Generator) -> Iterator[Case]:
    """Yield a case for each scene. `other` is the teacher or neighbour, and `talk` is a third person's speech.

    The scenes in which two people read the same words need an `other` with the reader's text.
    """
    whole, length, level = clean(reader), len(reader.words), noise.speech_level(reader.samples)
    reading = reader.say(0, length)
    # The other voice is about as loud as the reader's.
    other = replace(
        other,
        samples=other.samples * level / noise.speech_level(other.samples) * 10 ** random.uniform(-0.25, 0.2),
    )
    talk = talk * level / noise.speech_level(talk)

    def scene(name: str, parts: Sequence[Floats], case: Case = whole) -> Case:
        samples = np.concatenate([_silence(0.5), *parts, _silence(0.5)])
        samples += random.normal(0, level * 10 ** (ROOM_TONE / 20), len(samples))
        return replace(case, part=CONDUCT, scene=name, samples=samples)

    def phrases(speaker: Reader, count: int) -> Floats:
        """Return phrases of two to four words of the passage, in a random order."""
        firsts = random.integers(len(speaker.words) - 4, size=count)
        return np.concatenate([speaker.say(first, first + int(random.integers(2, 5))) for first in firsts])

    def pause() -> Floats:
        return _silence(random.uniform(0.5, 2))

    def word_by_word(name: str, order: Sequence[int], words: Sequence[str]) -> Case:
        parts = [part for index in order for part in (reader.say(index, index + 1), _silence(SLOW_PAUSE))][
            :-1
        ]
        seconds = sum(map(len, parts)) / SAMPLE_RATE
        return scene(
            name,
            parts,
            replace(whole, words=words, right=[reader.right[index] for index in order], seconds=seconds),
        )

    yield scene(
        "talk before and after", [talk, phrases(other, 2), pause(), reading, pause(), phrases(other, 2), talk]
    )
    yield scene("her own retelling", [reading, pause(), phrases(reader, 7)])
    yield word_by_word("a beginner", range(SLOW_WORDS), reader.words[:SLOW_WORDS])
    if len(reader.other_story):
        yield scene("another story", [reading, pause(), reader.other_story])
    if other.words != reader.words:
        return

    listed = random.choice(
        [i for i, word in enumerate(reader.words) if len(word) > 3], SLOW_WORDS, replace=False
    ).tolist()
    yield word_by_word(
        "a word list", listed, [reader.words[index].rstrip(".,:").lower() + "\n" for index in listed]
    )
    yield scene("a teacher reads the opening", [other.say(0, int(random.integers(5, 15))), pause(), reading])

    stuck = int(random.choice([i for i, word in enumerate(reader.words[:-5]) if i > 5 and len(word) > 3]))
    resumes = stuck + int(random.integers(2))  # Half of the readers repeat the word that they were given.
    parts = [
        reader.say(0, stuck),
        _silence(random.uniform(1, 4)),
        other.say(stuck, stuck + 1),
        _silence(0.5),
        reader.say(resumes, length),
    ]
    right = [verdict and index != stuck for index, verdict in enumerate(reader.right)]
    yield scene(
        "a teacher gives a word",
        parts,
        replace(whole, right=right, seconds=sum(map(len, parts)) / SAMPLE_RATE),
    )

    stops = int(random.integers(12, 30))
    mixed = other.say(0, length) * 10 ** (random.uniform(-20, -12) / 20)
    own = reader.say(0, stops)
    mixed = np.pad(mixed, (0, max(0, len(own) + 6 * SAMPLE_RATE - len(mixed))))
    mixed[: len(own)] += own
    yield scene("a neighbour reads on", [mixed], replace(whole, right=reader.right[:stops], seconds=MINUTE))


def _silence(seconds: float) -> Floats:
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)
