"""What orfkit needs to know of an encoder before loading it."""

import math
from dataclasses import dataclass

import numpy as np

from orfkit.cache.records import SAMPLE_RATE


@dataclass(frozen=True)
class Shape:
    """An encoder's size, its grid of frames, and how much audio it takes at once."""

    layers: int
    dim: int
    stride: int  # The samples from one frame to the next.
    window: int  # The samples that the first frame needs.
    first_centre: float  # The sample on which the first frame is centred.
    # This holds whatever decides the output besides the weights. It goes into the fingerprint.
    settings: tuple[object, ...]
    front_end_norm: str = "no"  # The same as `Model.front_end_norm`.
    pre_norm: bool = True
    normalise: bool = False  # Whether a waveform is first brought to zero mean and unit variance.
    # Attention is quadratic, so longer audio than `one_pass_seconds` goes through overlapping windows.
    one_pass_seconds: float = 90
    kept_seconds: float = 30  # At most this much of each window's output is kept.
    context_seconds: float = 5  # Each window also takes in this much audio on either side.
    # Whether windows start at fixed times, and not so that they are of one length.
    fixed_windows: bool = False
    pads_input: bool = False  # Whether every input is padded to `one_pass_seconds`.

    def frame_count(self, samples: int) -> int:
        """Return the number of frames that this many samples give."""
        return (samples - self.window) // self.stride + 1

    def frame_grid(self, start: float) -> tuple[float, float]:
        """Return the first frame's centre and the shift between frames, in seconds, for audio from `start` on."""
        return start + self.first_centre / SAMPLE_RATE, self.stride / SAMPLE_RATE

    def window_edges(self, count: int) -> list[int]:
        """Return the first frame that is kept of each window of a long recording, and then `count`."""
        kept = self.kept_seconds * SAMPLE_RATE / self.stride
        if self.fixed_windows:
            # The last frames of all stay with the window before them if they fit in its context.
            context = round(self.context_seconds * SAMPLE_RATE / self.stride)
            return [*range(0, count - context, round(kept)), count]
        return list(map(int, np.linspace(0, count, math.ceil(count / kept) + 1).round()))

    def samples_under(self, frames: range, samples: int) -> slice:
        """Return the part of a recording of `samples` samples that gives these frames."""
        if frames.stop == self.frame_count(samples):
            return slice(frames.start * self.stride, samples)
        return slice(frames.start * self.stride, (frames.stop - 1) * self.stride + self.window)
