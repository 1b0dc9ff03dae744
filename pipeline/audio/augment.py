"""Mild, seeded data augmentation, as in Sammit et al.: noise, gain, and a high-, low- or band-pass filter."""

import numpy as np
from scipy import signal

from orfkit.cache.records import SAMPLE_RATE, Floats

NOISE_BELOW = (20, 40)  # The range of the noise level, in dB below the recording's level.
GAIN = (-6, 6)  # In dB.
# These ranges of cutoff frequency, in Hz, leave the voice itself intact.
HIGH_PASS, LOW_PASS = (60, 250), (3500, 7500)


def augment(samples: Floats, key: str, number: int) -> Floats:
    """Return augmented copy `number` of the audio. The same `key` and `number` always give the same copy."""
    random = np.random.default_rng([int(key, 16), number])
    low, high = random.uniform(*HIGH_PASS), random.uniform(*LOW_PASS)
    kind, cutoffs = [("highpass", low), ("lowpass", high), ("bandpass", (low, high))][random.integers(3)]
    noise = random.normal(0, samples.std() * 10 ** (-random.uniform(*NOISE_BELOW) / 20), len(samples))
    changed = signal.sosfilt(signal.butter(2, cutoffs, kind, fs=SAMPLE_RATE, output="sos"), samples + noise)
    changed *= 10 ** (random.uniform(*GAIN) / 20)
    return np.asarray(changed / max(1, np.abs(changed).max()), np.float32)
