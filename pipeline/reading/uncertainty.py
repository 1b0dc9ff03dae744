"""How far a WCPM may be off, from the judge's doubts and the recording's noise."""

import math

import numpy as np

from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import TimedReading

Z = 1.645  # A 90% interval reaches this many standard deviations each way.
TIMING_SECONDS = 0.15  # The standard deviation of the time from the first word to the last.
COUNTING_WORDS = 0.5  # The standard deviation of even a careful listener's count.
# The rest were fitted on the classroom benchmark's development readers.
# This share of the judge's doubts about words that it marks right proves founded, since most readers make few errors.
FOUNDED_DOUBT = 0.25
# An unfamiliar accent misleads the judge about many words at once. So this share of the errors are really right on
# average, with this standard deviation.
ACCENT_SHARE, ACCENT_SD = 0.3, 0.4
# So does noise. At 0 dB the standard deviation is this share of the words attempted, and it falls to a tenth with
# every `NOISE_TENFOLD` dB.
NOISE_SD, NOISE_TENFOLD = 0.2, 15


def wcpm_interval(reading: TimedReading, signal_to_noise: float) -> tuple[float, float]:
    """Return a 90% interval for the WCPM that a careful listener would count. It always holds the reading's own."""
    status = reading.words["status"].to_numpy()
    attempted = ~np.isin(status, counting.UNCOUNTED)
    confidence, late, told = (
        reading.words[name].to_numpy()[attempted] for name in ("confidence", "late", "told")
    )
    right = np.isin(status[attempted], counting.READ_RIGHT)
    # A word that was not judged, or is an error for another reason, is taken as it was marked.
    chance = np.where(np.isnan(confidence) | late | told, right, confidence)
    chance = np.where(right, 1 - FOUNDED_DOUBT * (1 - chance), chance)
    errors = (1 - chance[~right]).sum()
    deviations = (
        np.sqrt((chance * (1 - chance)).sum()),
        COUNTING_WORDS,
        ACCENT_SD * errors,
        NOISE_SD * 10 ** (-np.nan_to_num(signal_to_noise, nan=np.inf) / NOISE_TENFOLD) * len(right),
        right.sum() * TIMING_SECONDS / max(reading.seconds, 1),
    )
    centre, reach = chance.sum() + ACCENT_SHARE * errors, Z * math.hypot(*deviations)
    per_minute = counting.MINUTE / max(reading.seconds, 0.01)
    low, high = min(centre - reach, right.sum()), max(centre + reach, right.sum())
    return max(0, low) * per_minute, high * per_minute
