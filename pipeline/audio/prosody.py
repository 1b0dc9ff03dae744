"""Pitch, intensity and band energies, every 10 ms."""

import numpy as np
import parselmouth
from numpy.lib.stride_tricks import sliding_window_view

from orfkit.cache import Contour
from orfkit.cache.records import SAMPLE_RATE, Floats

SHIFT = 0.01  # In seconds.
# In Hz. Praat's usual ceiling would halve the pitch of a child's highest notes.
PITCH_FLOOR, PITCH_CEILING = 75.0, 800.0
INTENSITY_MIN_PITCH = 100.0  # In Hz. This sets the length of Praat's window.
BAND_EDGES = (60, 400, 2000, 5000, 8000)  # In Hz.
BAND_WINDOW, BAND_FFT = 400, 512  # In samples.
REFERENCE_POWER = 4e-10  # This is Praat's 0 dB, with samples read as pascals.


def prosody(samples: Floats, start: float) -> dict[str, Contour]:
    """Return the pitch, intensity and band contours of `samples`, which begin `start` seconds into their file.

    Each contour keeps its own time grid.
    """
    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    pitch = sound.to_pitch_ac(time_step=SHIFT, pitch_floor=PITCH_FLOOR, pitch_ceiling=PITCH_CEILING)
    hertz = pitch.selected_array["frequency"].astype(np.float32)
    hertz[hertz == 0] = np.nan  # Unvoiced frames are NaN, because a zero would look like a measurement.
    intensity = sound.to_intensity(minimum_pitch=INTENSITY_MIN_PITCH, time_step=SHIFT)
    return {
        "pitch": Contour(hertz[:, None], ("hz",), start + pitch.x1, SHIFT),
        "intensity": Contour(intensity.values.T.astype(np.float32), ("db",), start + intensity.x1, SHIFT),
        "bands": _bands(samples, start),
    }


def _bands(samples: Floats, start: float) -> Contour:
    window = np.hanning(BAND_WINDOW).astype(np.float32)
    frames = sliding_window_view(samples, BAND_WINDOW)[:: round(SHIFT * SAMPLE_RATE)]
    first_bins = np.searchsorted(np.fft.rfftfreq(BAND_FFT, 1 / SAMPLE_RATE), BAND_EDGES[:-1])
    power = np.concatenate(
        [
            np.add.reduceat(np.abs(np.fft.rfft(block * window, BAND_FFT)) ** 2, first_bins, axis=1)
            for block in np.array_split(frames, len(frames) // 1000 + 1)
        ]
    )
    # By Parseval's theorem, this scaling makes the bands add up to the mean square.
    power *= 2 / (BAND_FFT * np.square(window).sum())
    decibels = 10 * np.log10(np.maximum(power / REFERENCE_POWER, 1e-3))
    names = tuple(f"band{number}" for number in range(1, len(BAND_EDGES)))
    return Contour(decibels.astype(np.float32), names, start + BAND_WINDOW / 2 / SAMPLE_RATE, SHIFT)
