"""Telling the reader's voice from a teacher's or a neighbour's.

Each spoken item has a level, a pitch and, from the listener, a voice embedding. These give the log-odds that
someone other than the reader said it. A two-state hidden Markov model then labels the items, since speakers take
turns and seldom change without a pause.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from orfkit.cache import Contour
from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.reading.following.spoken import PAUSE, Spoken

Mask = NDArray[np.bool_]

SEED_WORDS = 5  # A voice is first estimated from this many correct words in a row.
MAX_VOICES, REFITS = 3, 4
# Each pair is the centre and scale of a heavy-tailed distribution, relative to the reader's usual value. The first
# is for the reader's own words, and the second for other people's.
LEVEL = (0.0, 3.5), (-3.0, 12.0)  # In dB.
PITCH = (0.0, 2.2), (-2.0, 6.0)  # In semitones.
# The embedding gives even odds at this multiple of the reader's usual squared distance from her own mean.
EVEN_DISTANCE, DISTANCE_WEIGHT = 2.7, 5.0
MAX_LOG_ODDS = 9.0
WORD_SECONDS = 0.3  # A shorter item gives weaker evidence.
# The cost of a change of speaker, in nats, in the middle of speech and after a pause.
CHANGE_IN_SPEECH, CHANGE_AT_PAUSE = 6.0, 2.5
# A voice may be this many dB below the loudest and still be the reader's. One that starts in the middle of the
# passage gets the smaller allowance. Every further `TENFOLD` dB makes it ten times less likely.
QUIETER_FROM_THE_TOP, QUIETER_FROM_THE_MIDDLE, TENFOLD = 9.0, 2.0, 5.0
OPENING_WORDS = 4


@dataclass(frozen=True)
class Sounds:
    """How each spoken item sounds."""

    seconds: Floats
    level: Floats
    pitch: Floats  # In semitones, or NaN if the item is unvoiced.
    embedding: Floats  # (items, values), with no values if the listener did not hear the recording.
    change_cost: Floats  # The cost of a change of speaker just before the item.

    @classmethod
    def of(cls, spoken: Sequence[Spoken], contours: Mapping[str, Contour]) -> "Sounds":
        spans = np.array([(item.start, item.end) for item in spoken])
        level = [np.percentile(part, 80) for part in _parts(contours["intensity"], spans)]
        voiced = [part[np.isfinite(part)] for part in _parts(contours["pitch"], spans)]
        pitch = [12 * np.log2(np.median(hertz)) if len(hertz) >= 5 else np.nan for hertz in voiced]
        embedding = np.empty((len(spoken), 0))
        if "voice" in contours:
            embedding = np.array([part.mean(axis=0) for part in _parts(contours["voice"], spans)])
        after_pause = np.r_[True, spans[1:, 0] - spans[:-1, 1] >= PAUSE]
        change_cost = np.where(after_pause, CHANGE_AT_PAUSE, CHANGE_IN_SPEECH)
        return cls(spans[:, 1] - spans[:, 0], np.array(level), np.array(pitch), embedding, change_cost)

    def log_odds_of_another(self, own: Ints) -> Floats:
        """Return the log-odds that each item is not in the voice of the items `own`."""
        odds = _log_odds(self.level - np.median(self.level[own]), LEVEL, freedom=12)
        if np.isfinite(self.pitch[own]).any():
            odds += np.nan_to_num(_log_odds(self.pitch - np.nanmedian(self.pitch[own]), PITCH, freedom=4))
        if self.embedding.size:
            # Neighbouring items mostly share a speaker, so their differences show how much one voice varies.
            variance = 0.5 + 0.5 * WORD_SECONDS / self.seconds.clip(0.05, 0.6)
            steps = np.square(np.diff(self.embedding, axis=0)).sum(axis=1) / (variance[1:] + variance[:-1])
            mean = np.average(self.embedding[own], axis=0, weights=1 / variance[own])
            distance = np.square(self.embedding - mean).sum(axis=1) / (variance + 1 / len(own))
            odds += DISTANCE_WEIGHT * np.log(
                (distance + 1e-6) / (EVEN_DISTANCE * np.median(steps) + 1e-6)
            ).clip(min=-0.35)
        return np.asarray(odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS) * (self.seconds / WORD_SECONDS).clip(0.3, 1))

    def in_the_voice_of(self, own: Ints) -> Mask:
        """Return which items are in the voice of the items `own`, by the Viterbi algorithm."""
        same, other, came_from = 0.0, -np.inf, []
        for odds, cost in zip(self.log_odds_of_another(own).tolist(), self.change_cost.tolist(), strict=True):
            # For the same voice and then for another, this says whether the item before was in the same voice.
            came_from.append((same >= other - cost, same - cost > other))
            same, other = max(same, other - cost), max(other, same - cost) + odds
        labels = [same >= other - CHANGE_AT_PAUSE]
        for if_same, if_other in came_from[:0:-1]:
            labels.append(if_same if labels[-1] else if_other)
        return np.array(labels[::-1])


def other_voices(spoken: Sequence[Spoken], contours: Mapping[str, Contour]) -> list[Spoken]:
    """Return the items that someone other than the reader said, and set their `level`, in place.

    The reader is the voice that reads most of the passage, unless it is much quieter than another that reads it.
    """
    right = np.array([item.right for item in spoken], bool)
    if right.sum() < SEED_WORDS:
        return []
    sounds, indices = Sounds.of(spoken, contours), np.array([item.index for item in spoken])
    voices = _find_voices(sounds, right)
    levels = [float(np.median(sounds.level[voice & right])) for voice in voices]

    def support(number: int) -> float:
        """Children's voices are higher than adults', so each octave doubles the support."""
        words = voices[number] & right
        allowance = QUIETER_FROM_THE_TOP if indices[words].min() < OPENING_WORDS else QUIETER_FROM_THE_MIDDLE
        too_quiet = max(0, max(levels) - levels[number] - allowance)
        pitches = sounds.pitch[words][np.isfinite(sounds.pitch[words])]
        octaves = np.median(pitches) / 12 if len(pitches) else 0
        return float(len(set(indices[words])) * 10 ** (-too_quiet / TENFOLD) * 2**octaves)

    if not voices:
        return []
    reader = max(range(len(voices)), key=support)
    for item, level in zip(spoken, sounds.level.tolist(), strict=True):
        item.level = level - levels[reader]
    return [item for item, own in zip(spoken, voices[reader], strict=True) if not own]


def _find_voices(sounds: Sounds, right: Mask) -> list[Mask]:
    """Return the items of each voice that read words of the passage, starting with the loudest."""
    voices: list[Mask] = []
    unclaimed = right.copy()
    while unclaimed.sum() >= SEED_WORDS and len(voices) < MAX_VOICES:
        places = np.flatnonzero(unclaimed)
        seeds = sliding_window_view(places, SEED_WORDS)
        seed = seeds[sounds.level[seeds].mean(axis=1).argmax()]
        voice = _grow(sounds, seed, unclaimed)
        if voice is None:
            unclaimed[seed] = False
        else:
            voices.append(voice)
            unclaimed &= ~voice
    return voices


def _grow(sounds: Sounds, seed: Ints, unclaimed: Mask) -> Mask | None:
    """Return the items in the voice of `seed`, or None if those words are not in any one voice."""
    own = seed
    for _ in range(REFITS):
        voice = sounds.in_the_voice_of(own)
        own = np.flatnonzero(voice & unclaimed)
        if len(own) < SEED_WORDS:
            return None
    return voice


def _log_odds(
    differences: Floats, models: tuple[tuple[float, float], tuple[float, float]], freedom: int
) -> Floats:
    """Compare two Student's t distributions with these degrees of `freedom`. Fewer allow for more outliers."""
    own, other = (
        -np.log(scale) - (freedom + 1) / 2 * np.log1p(((differences - centre) / scale) ** 2 / freedom)
        for centre, scale in models
    )
    return np.asarray(other - own)


def _parts(contour: Contour, spans: Floats) -> list[Floats]:
    """Return the contour's frames within each (start, end) span, and always at least one."""
    edges = contour.times.searchsorted(spans).clip(max=len(contour.values) - 1)
    return [contour.values[first : max(last, first + 1)] for first, last in edges]
