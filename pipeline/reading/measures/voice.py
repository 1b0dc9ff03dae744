"""Pitch, intensity and band energies over frames and over words, and which words stand out."""

import numpy as np

from orfkit.cache import Contour
from orfkit.cache.records import Floats
from orfkit.pipeline.reading.measures.performance import Performance, mean, sd
from orfkit.pipeline.reading.text.lexicon import FUNCTION_WORDS

SERIES = ("pitch", "intensity", "band1", "band2", "band3", "band4")
NAMES = (
    *(f"{kind}{name}_{moment}" for kind in ("", "word_") for name in SERIES for moment in ("mean", "sd")),
    *("word_pitch_range", "pitch_movement", "voiced_share", "prominent_share", "prominence_contrast"),
)
REFERENCE_PITCH = 100.0  # This frequency, in Hz, is 0 semitones.
PROMINENT = 0.5  # A word is prominent if it is this many standard deviations above the reader's other words.
MIN_WORDS = 3


def measure(performance: Performance) -> dict[str, float]:
    """Return the voice measures by name. Those of prominence need at least `MIN_WORDS` spoken items."""
    contours, spans = performance.contours, performance.spans
    series = {
        "pitch": (contours["pitch"], 12 * np.log2(contours["pitch"]["hz"] / REFERENCE_PITCH)),
        "intensity": (contours["intensity"], np.maximum(contours["intensity"]["db"], 0)),
        **{name: (contours["bands"], contours["bands"][name]) for name in contours["bands"].names},
    }
    whole = np.array([[spans[0, 0], spans[-1, 1]] if len(spans) else [-np.inf, np.inf]])
    frames = {name: _within(*pair, whole)[0] for name, pair in series.items()}
    by_word = {name: _within(*pair, spans) for name, pair in series.items()}
    means = {name: np.array([mean(part) for part in parts]) for name, parts in by_word.items()}
    values = {"voiced_share": mean(np.isfinite(frames["pitch"]).astype(float))}
    for name in SERIES:
        values |= {f"{name}_mean": mean(frames[name]), f"{name}_sd": sd(frames[name])}
        values |= {f"word_{name}_mean": mean(means[name]), f"word_{name}_sd": sd(means[name])}
    voiced = [part[np.isfinite(part)] for part in by_word["pitch"]]
    values["word_pitch_range"] = mean(np.array([np.ptp(part) for part in voiced if len(part) > 1]))
    values["pitch_movement"] = mean(np.abs(np.diff(means["pitch"])))
    if len(spans) >= MIN_WORDS:
        length = np.log(np.maximum(spans[:, 1] - spans[:, 0], 0.01) / performance.phones)
        features = (means["pitch"], means["intensity"], length)
        prominence = np.mean([_z_scores(feature) for feature in features], axis=0)
        is_function_word = np.array([item.text in FUNCTION_WORDS for item in performance.spoken])
        values["prominent_share"] = float((prominence > PROMINENT).mean())
        values["prominence_contrast"] = mean(prominence[~is_function_word]) - mean(
            prominence[is_function_word]
        )
    return values


def _within(contour: Contour, values: Floats, spans: Floats) -> list[Floats]:
    """Return the values of the contour's frames within each (start, end) span."""
    return [values[first:last] for first, last in contour.times.searchsorted(spans)]


def _z_scores(values: Floats) -> Floats:
    """Return z-scores, in which a word with no value counts as average."""
    return np.nan_to_num((values - mean(values)) / (sd(values) + 1e-6))
