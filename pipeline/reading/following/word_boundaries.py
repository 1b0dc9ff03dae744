"""Where words really start and end. The recogniser marks letters, and cannot tell a held sound from silence."""

from collections.abc import Sequence

import numpy as np

from orfkit.cache import Contour
from orfkit.pipeline.reading.following.spoken import Spoken

ONSET = 0.03  # seconds by which a sound comes before the frame that marks its letter
MIN_SILENCE = 0.08
MAX_LEAD, MAX_TAIL = (
    0.25,
    0.6,
)  # how far sound may extend a word beyond its letters; further is breath or noise
BELOW_SPEECH, ABOVE_NOISE, AT_LEAST_BELOW = 28, 5, 10  # dB


def fit_to_sound(spoken: Sequence[Spoken], intensity: Contour, start: float, end: float) -> None:
    """Words that have silence between them stop at it, and others meet. `start` and `end` bound the audio."""
    if not spoken:
        return
    times, level = intensity.times, intensity["db"]
    during = level[times.searchsorted(spoken[0].start) - 1 :][
        : round((spoken[-1].end - spoken[0].start) / intensity.shift) + 2
    ]
    speech = np.percentile(
        level[np.clip(times.searchsorted([s.start for s in spoken]) + 3, 0, len(level) - 1)], 75
    )
    noise = np.percentile(during if len(during) else level, 3)
    quiet = level < min(max(speech - BELOW_SPEECH, noise + ABOVE_NOISE), speech - AT_LEAST_BELOW)
    edges = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    silences = intensity.start + (edges - 0.5) * intensity.shift  # (silences, 2)

    for before, after in zip([None, *spoken], [*spoken, None], strict=True):
        low, high = before.end if before else start, max(start, after.start - ONSET) if after else end
        inside = silences[silences[:, 1].searchsorted(low) : silences[:, 0].searchsorted(high)].clip(
            low, max(low, high)
        )
        inside = inside[inside[:, 1] - inside[:, 0] >= (MIN_SILENCE if before and after else 0)]
        stop, resume = (inside[0, 0], inside[-1, 1]) if len(inside) else (high, high)
        if before:
            before.end = max(before.start + 0.01, float(min(stop, low + MAX_TAIL)))
        if after:
            after.start = max(before.end if before else start, float(max(resume, high - MAX_LEAD)))
