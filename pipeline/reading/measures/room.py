"""What else the microphone heard: noise and other voices."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from orfkit.pipeline.reading.measures.performance import Performance

NAMES = ("signal_to_noise", "other_voice_words", "words_told")
SMOOTHING = 0.1  # The level is averaged over this many seconds.
BACKGROUND_PERCENTILE = 5


def measure(performance: Performance) -> dict[str, float]:
    """Return the room's measures by name. Those of other voices need a passage."""
    values: dict[str, float] = {}
    if performance.words:
        values["words_told"] = sum(verdict.told for verdict in performance.verdicts)
        values["other_voice_words"] = sum(item.right for item in performance.others)
    if performance.spoken:
        intensity = performance.contours["intensity"]
        power = uniform_filter1d(10 ** (intensity["db"].clip(min=0) / 10), round(SMOOTHING / intensity.shift))
        edges = intensity.times.searchsorted(performance.spans).clip(max=len(power) - 1)
        speech = np.concatenate([power[first : last + 1] for first, last in edges]).mean()
        values["signal_to_noise"] = 10 * np.log10(
            max(speech, 1) / max(np.percentile(power, BACKGROUND_PERCENTILE), 1)
        )
    return values
