"""Refining word boundaries with the intensity contour.

The CTC recogniser emits a spike for each letter, and emits blanks for a held sound and for silence alike.
"""

from collections.abc import Sequence

import numpy as np

from orfkit.cache import Contour
from orfkit.pipeline.reading.following.spoken import Spoken

ONSET = 0.03  # A sound starts this many seconds before the frame that marks its letter.
MIN_SILENCE = 0.08  # A silence must last this many seconds to separate two words.
# Sound may extend a word by this many seconds before and after its letters. Anything further is breath or noise.
MAX_LEAD, MAX_TAIL = 0.25, 0.6
# The silence threshold is BELOW_SPEECH dB under the speech level, or ABOVE_NOISE dB over the noise floor if that is
# higher. It is always AT_LEAST_BELOW dB or more under the speech level.
BELOW_SPEECH, ABOVE_NOISE, AT_LEAST_BELOW = 28, 5, 10


def fit_to_sound(spoken: Sequence[Spoken], intensity: Contour, start: float, end: float) -> None:
    """Adjust the items' times in place, so that words stop at a silence between them and otherwise meet.

    `start` and `end` are the limits of the audio, in seconds.
    """
    if not spoken:
        return
    times, level = intensity.times, intensity["db"]
    frame_count = round((spoken[-1].end - spoken[0].start) / intensity.shift) + 2
    during = level[max(0, int(times.searchsorted(spoken[0].start)) - 1) :][:frame_count]
    # The speech level is measured three frames into each word, where the word is sure to have begun.
    early_in_words = np.clip(times.searchsorted([item.start for item in spoken]) + 3, 0, len(level) - 1)
    speech = np.percentile(level[early_in_words], 75)
    noise = np.percentile(during if len(during) else level, 3)
    quiet = level < min(max(speech - BELOW_SPEECH, noise + ABOVE_NOISE), speech - AT_LEAST_BELOW)
    # Each row holds the first frame of a quiet run and the frame after its last.
    quiet_runs = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    silences = intensity.start + (quiet_runs - 0.5) * intensity.shift  # (silences, 2)

    # Visit each gap between items, and the gaps before the first item and after the last.
    for before, after in zip([None, *spoken], [*spoken, None], strict=True):
        gap_start = before.end if before else start
        gap_end = max(start, after.start - ONSET) if after else end
        overlapping = silences[silences[:, 1].searchsorted(gap_start) : silences[:, 0].searchsorted(gap_end)]
        inside = overlapping.clip(gap_start, max(gap_start, gap_end))
        inside = inside[inside[:, 1] - inside[:, 0] >= (MIN_SILENCE if before and after else 0)]
        if len(inside):
            sound_stops, sound_resumes = inside[0, 0], inside[-1, 1]
        else:
            sound_stops = sound_resumes = gap_end
        if before:
            before.end = max(before.start + 0.01, float(min(sound_stops, gap_start + MAX_TAIL)))
        if after:
            after.start = max(before.end if before else start, float(max(sound_resumes, gap_end - MAX_LEAD)))
