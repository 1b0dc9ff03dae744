"""A recording with a text and its true WCPM, and the cases that come from noise, rooms and planted miscues."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.classroom.readers import Reader
from orfkit.cache.records import Floats
from orfkit.pipeline.audio import noise
from orfkit.pipeline.reading.counting import MINUTE
from orfkit.pipeline.rebuild.joined_readings import Rated
from orfkit.pipeline.rebuild.listener.material import random_babble
from orfkit.pipeline.rebuild.miscues import Vocabulary, replacements

CLEAN, BABBLE_10, BABBLE_5, ROOM, CONDUCT = "clean", "babble at 10 dB", "babble at 5 dB", "a room", "conduct"
ROOM_BABBLE = 15  # In dB below the reader.
MISCUES = ("ending", "one sound", "small word")
PLANTED_EACH = 2  # A planted text has this many miscues of each kind.


@dataclass(frozen=True)
class Case:
    reader: Reader
    part: str
    scene: str  # Cases of one reader with the same scene share their audio.
    samples: Floats
    words: Sequence[str]
    right: Sequence[bool]  # For each word that was reached, whether it counts as correct.
    seconds: float  # The time on an examiner's clock.
    # The kind of each planted miscue, by its word's index.
    planted: dict[int, str] = field(default_factory=dict)

    @property
    def file(self) -> str:
        return f"audio/{self.reader.id}-{self.scene.replace(' ', '-')}.wav"

    @property
    def wcpm(self) -> float:
        return MINUTE * sum(self.right) / self.seconds


def clean(reader: Reader) -> Case:
    return Case(
        reader,
        CLEAN,
        CLEAN,
        reader.samples,
        reader.words,
        reader.right,
        reader.times[-1, 1] - reader.times[0, 0],
    )


def noisy(case: Case, talkers: Sequence[Rated], room: Floats, random: np.random.Generator) -> Iterator[Case]:
    """Yield the clean case under babble at two levels, and in a measured room with softer babble."""
    babble = random_babble(talkers, case.reader.id, len(case.samples), random)
    echoing = noise.reverberate(case.samples, room), noise.reverberate(babble, room)
    for part, samples in (
        (BABBLE_10, noise.add_noise(case.samples, babble, 10)),
        (BABBLE_5, noise.add_noise(case.samples, babble, 5)),
        (ROOM, noise.add_noise(*echoing, ROOM_BABBLE)),
    ):
        yield replace(case, part=part, scene=part, samples=samples)


def with_miscues(case: Case, random: np.random.Generator) -> Case:
    """Change a few correctly read words of the text, so that the reader seems to misread them."""
    words, right, planted = list(case.words), list(case.right), dict[int, str]()
    for kind in MISCUES * PLANTED_EACH:
        for index in random.permutation(len(words)).tolist():
            bare = words[index].rstrip(".,:").lower()
            others = replacements(bare, kind, Vocabulary([]), random)
            if others and right[index] and not {index - 1, index + 1} & set(planted):
                words[index] = others[random.integers(len(others))] + words[index][len(bare) :]
                right[index], planted[index] = False, kind
                break
    return replace(case, words=words, right=right, planted=planted)
