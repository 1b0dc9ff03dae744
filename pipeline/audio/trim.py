"""Where the reading starts and ends. Levels are relative, so the volume does not matter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orfkit.cache.records import SAMPLE_RATE, Floats

STEP = SAMPLE_RATE // 100  # samples: 10 ms
MARGIN = 25  # steps of quiet kept at each end
NOTHING = 2.0**-16  # half a step of 16-bit audio
SMOOTHING = 9  # steps in a running median, which removes clicks
LOUD_STEPS = 20  # the reading's level is the one reached for this long, however much quiet surrounds it
SURELY_SOUND = 20  # dB: anything this near the reading's level is kept
SURELY_QUIET = 55  # dB: anything this far below it is quiet
ABOVE_BACKGROUND = 10  # dB: between the two, sound is what stands out from the background


def trim_points(samples: Floats) -> tuple[int, int]:
    """The first and one past the last sample to keep. Digital silence at either end changes nothing."""
    live = (samples > NOTHING) | (samples < -NOTHING)
    first, last = int(live.argmax()) // STEP * STEP, len(samples) - int(live[::-1].argmax())
    if last - first < MARGIN * STEP or (first == 0 and len(samples) - last < STEP):
        first, last = 0, len(samples)
    start, end = _within_quiet(samples[first:last])
    return first + start, first + end


def _within_quiet(samples: Floats) -> tuple[int, int]:
    power = samples[: len(samples) // STEP * STEP].reshape(-1, STEP).var(axis=1)
    padded = np.pad(10 * np.log10(power + 1e-20), SMOOTHING // 2, mode="edge")
    levels = np.median(sliding_window_view(padded, SMOOTHING), axis=1)
    loud = float(np.sort(levels)[-min(LOUD_STEPS, len(levels))])
    before, after = _leading_quiet(levels, loud), _leading_quiet(levels[::-1], loud)
    end = (len(levels) - after + MARGIN) * STEP if after > MARGIN else len(samples)
    return max(0, before - MARGIN) * STEP, end


def _leading_quiet(levels: Floats, loud: float) -> int:
    sound = int(np.argmax(levels >= loud - SURELY_SOUND))
    quiet = 0
    while sound - quiet > MARGIN:  # once for each background: digital silence may come before room noise
        lead = levels[quiet:sound]
        threshold = max(float(np.percentile(lead, 20)) + ABOVE_BACKGROUND, loud - SURELY_QUIET)
        steady = int(np.argmax(np.append(lead > threshold, True)))
        if steady <= MARGIN:
            break
        quiet += steady
    return quiet
