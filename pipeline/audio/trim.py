"""Finding where the sound starts and ends. Levels are relative, so the volume does not matter."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orfkit.cache.records import SAMPLE_RATE, Floats

STEP = SAMPLE_RATE // 100  # One step is 10 ms, given here in samples.
MARGIN = 25  # This many steps of quiet are kept at each end.
DIGITAL_SILENCE = 2.0**-16  # This is half the smallest amplitude of 16-bit audio.
SMOOTHING = 9  # The number of steps in the running median that removes clicks.
# The reading's level is the level reached for this many steps, however much quiet surrounds it.
LOUD_STEPS = 20
SURELY_SOUND = 20  # Anything within this many dB of the reading's level is kept.
SURELY_QUIET = 55  # Anything this many dB below the reading's level is quiet.
STEADY = 3  # A background varies by less than this many dB. Speech never does.
ABOVE_BACKGROUND = 10  # Between those two levels, sound must be this many dB above the background.


def trim_points(samples: Floats) -> tuple[int, int]:
    """Return the first sample to keep and one past the last. Digital silence at either end changes nothing."""
    live = (samples > DIGITAL_SILENCE) | (samples < -DIGITAL_SILENCE)
    first, last = int(live.argmax()) // STEP * STEP, len(samples) - int(live[::-1].argmax())
    if last - first < MARGIN * STEP or (first == 0 and len(samples) - last < STEP):
        first, last = 0, len(samples)
    start, end = _within_quiet(samples[first:last])
    return first + start, first + end


def _within_quiet(samples: Floats) -> tuple[int, int]:
    """Return the start and end, in samples, of what lies between the quiet at each end, with a margin."""
    power = samples[: len(samples) // STEP * STEP].reshape(-1, STEP).var(axis=1)
    padded = np.pad(10 * np.log10(power + 1e-20), SMOOTHING // 2, mode="edge")
    levels = np.median(sliding_window_view(padded, SMOOTHING), axis=1)
    loud = float(np.sort(levels)[-min(LOUD_STEPS, len(levels))])
    before, after = _leading_quiet(levels, loud), _leading_quiet(levels[::-1], loud)
    end = (len(levels) - after + MARGIN) * STEP if after > MARGIN else len(samples)
    return max(0, before - MARGIN) * STEP, end


def _leading_quiet(levels: Floats, loud: float) -> int:
    """Return the number of quiet steps at the start of `levels`, given the reading's level `loud`."""
    sound = int(np.argmax(levels >= loud - SURELY_SOUND))
    quiet = 0
    # Each pass skips one kind of background, since digital silence may come before room noise.
    while sound - quiet > MARGIN:
        lead = levels[quiet:sound]
        threshold = max(float(np.percentile(lead, 20)) + ABOVE_BACKGROUND, loud - SURELY_QUIET)
        steady = int(np.argmax(np.append(lead > threshold, True)))
        if steady <= MARGIN:
            return sound if _is_two_backgrounds(lead) else quiet
        quiet += steady
    return quiet


def _is_two_backgrounds(levels: Floats) -> bool:
    """Return whether the levels are steady but for one change, as when a microphone opens on a room's noise."""
    change = int(np.abs(levels[2:-2] - levels[:-4]).argmax()) + 1
    parts = levels[: max(1, change - 1)], levels[change + 2 : -1]
    return all(np.ptp(part) < STEADY for part in parts)
