"""Making a clean recording sound as if it were made in a classroom: babble, steady noise and echo."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from orfkit.cache.records import SAMPLE_RATE, Floats

BLOCK = SAMPLE_RATE // 50
ACTIVE_WITHIN = 30  # A block of 20 ms is speech if it is within this many dB of the loud ones.


def speech_level(samples: Floats) -> float:
    """Return the root mean square of the speech, so that pauses do not lower it."""
    power = np.square(samples[: len(samples) // BLOCK * BLOCK]).reshape(-1, BLOCK).mean(axis=1)
    return float(np.sqrt(power[power >= np.percentile(power, 98) * 10 ** (-ACTIVE_WITHIN / 10)].mean()))


def babble(voices: Sequence[Floats], length: int, random: np.random.Generator) -> Floats:
    """Return `length` samples of these voices all talking at once, each about equally loud."""
    total = np.zeros(length, np.float32)
    for voice in voices:
        looped = np.resize(np.roll(voice, random.integers(len(voice))), length)
        total += looped / speech_level(voice) * 10 ** (random.uniform(-3, 3) / 20)
    return total


def steady_noise(length: int, random: np.random.Generator) -> Floats:
    """Return noise between a hiss and the rumble of a fan."""
    return np.asarray(
        signal.lfilter([1], [1, -random.uniform(0, 0.98)], random.normal(size=length)), np.float32
    )


def add_noise(samples: Floats, noise: Floats, snr: float) -> Floats:
    """Return the samples with noise of the same length added, `snr` dB below their speech."""
    return np.asarray(samples + noise * speech_level(samples) / noise.std() * 10 ** (-snr / 20), np.float32)


def simulated_room(random: np.random.Generator) -> Floats:
    """Return an impulse response: the direct sound, some early reflections, and a tail that decays."""
    decay_seconds, direct_to_echo = random.uniform(0.25, 1.2), random.uniform(-8, 8)  # The ratio is in dB.
    times = np.arange(int(decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    tail = signal.lfilter([1], [1, -random.uniform(0, 0.7)], random.normal(size=len(times)))
    tail[random.integers(50, 800, 8)] += random.normal(0, 10, 8)
    tail *= 10 ** (-3 * times / decay_seconds) * (times > 0.003)
    response = tail / np.linalg.norm(tail) * 10 ** (-direct_to_echo / 20)
    response[0] = 1
    return np.asarray(response, np.float32)


def reverberate(samples: Floats, response: Floats) -> Floats:
    """Return the samples as heard in a room, as loud as before and with the direct sound at the same times."""
    delay = int(np.abs(response).argmax())
    heard = signal.fftconvolve(samples, response)[delay : delay + len(samples)]
    return np.asarray(heard * speech_level(samples) / speech_level(heard), np.float32)
