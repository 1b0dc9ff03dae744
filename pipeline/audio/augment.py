"""Seeded, mild changes to a recording, as in Sammit et al.: noise, gain, and a high-, low- or band-pass filter."""

import numpy as np
from scipy import signal

from orfkit.cache.records import SAMPLE_RATE, Floats

NOISE_BELOW = (20, 40)  # dB under the recording's level
GAIN = (-6, 6)  # dB
HIGH_PASS, LOW_PASS = (60, 250), (3500, 7500)  # Hz; these leave the voice itself alone


def augment(samples: Floats, key: str, number: int) -> Floats:
    """Copy `number` of the audio with this key, which is the same wherever and whenever it is made."""
    random = np.random.default_rng([int(key, 16), number])
    low, high = random.uniform(*HIGH_PASS), random.uniform(*LOW_PASS)
    kind, edges = [("highpass", low), ("lowpass", high), ("bandpass", (low, high))][random.integers(3)]
    noise = random.normal(0, samples.std() * 10 ** (-random.uniform(*NOISE_BELOW) / 20), len(samples))
    changed = signal.sosfilt(signal.butter(2, edges, kind, fs=SAMPLE_RATE, output="sos"), samples + noise)
    changed *= 10 ** (random.uniform(*GAIN) / 20)
    return np.asarray(changed / max(1, np.abs(changed).max()), np.float32)
