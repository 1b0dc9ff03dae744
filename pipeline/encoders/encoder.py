"""Running an encoder on waveforms, to get the statistics and frames that the cache stores for each layer."""

import math
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, compress, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orfkit.cache.records import SAMPLE_RATE, Floats, Frames
from orfkit.pipeline.devices import fast_dtype, prefers_batches
from orfkit.pipeline.encoders.checkpoint import Checkpoint
from orfkit.pipeline.encoders.families import FAMILIES
from orfkit.pipeline.encoders.frames_on_disk import FramesOnDisk
from orfkit.pipeline.encoders.network import Network
from orfkit.pipeline.encoders.shared_batches import SharedBatches
from orfkit.pipeline.encoders.tuned.precision_check import choose_float32_parts


@dataclass(frozen=True)
class Encoding:
    """One recording's mean and SD over time for each layer, its requested frames, and its heads' outputs."""

    mean: Floats  # (layers + 1, dim)
    sd: Floats  # (layers + 1, dim)
    frames: Mapping[int, Frames]
    # Each is (frames, columns): a CTC head's `log_probs`, or the listener's outputs.
    contours: Mapping[str, Floats]


class Encoder:
    """Runs any family's network on any device, and gives what the cache stores. Threads may share it."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        precision: str,
        device: torch.device,
        float32_parts: Sequence[int] | None = None,
        tuned: bool = True,
    ) -> None:
        """Load a checkpoint. `precision` is "fast" or "exact", and `tuned=False` forces transformers' own pass.

        Where "fast" can use reduced precision, it keeps `float32_parts` in float32. If those are None, it finds
        out which parts need it. Either way they are then in `self.float32_parts`, which is otherwise None.
        """
        self.checkpoint, self.shape, self.device = checkpoint, checkpoint.shape, device
        self.quantise = precision == "fast"
        self.float32_parts: list[int] | None = None
        self._too_many_samples = math.inf  # A batch of this size has run out of memory.
        self._recent_windows: deque[tuple[Tensor, object, Encoding]] = deque(maxlen=0)
        self._shared = SharedBatches[Encoding]()
        family = FAMILIES[checkpoint.model_type]
        plain = family.load(checkpoint.folder, self.shape, device)
        exact = family.tune(plain, torch.float32) if tuned else None
        self.network: Network = exact or plain
        self.heads = family.load_heads(device)
        dtype = fast_dtype(device) if precision == "fast" else torch.float32
        if exact and dtype != torch.float32 and (reduced := family.tune(plain, dtype)):
            if float32_parts is None:
                float32_parts = choose_float32_parts(exact, reduced, self.shape)
            self.float32_parts = list(float32_parts)
            self.network = reduced.with_parts_of(exact, float32_parts)

    def remember_windows(self, count: int) -> None:
        """Keep the encodings of this many windows, so that a recording that grows costs only its new part."""
        self._recent_windows = deque(maxlen=count)

    def __call__(
        self, waveforms: Sequence[Floats], frames: Collection[int], scratch: Path | None = None
    ) -> list[Encoding]:
        """Return an encoding of each waveform, with the frames of the layers in `frames`.

        Waveforms of similar lengths make the best batches. Frames of long recordings are buffered on disk, in
        the folder `scratch`.
        """
        encode = partial(self._all, frames=frames, scratch=scratch)
        if prefers_batches(self.device):
            return self._shared.run(encode, waveforms, options=(set(frames), scratch))
        return encode(waveforms)

    @torch.inference_mode()
    def _all(
        self, waveforms: Sequence[Floats], frames: Collection[int], scratch: Path | None
    ) -> list[Encoding]:
        fits = [len(waveform) <= self.shape.one_pass_seconds * SAMPLE_RATE for waveform in waveforms]
        short = iter(self._in_one_pass(list(compress(waveforms, fits)), frames))
        return [
            next(short) if fit else self._in_windows(waveform, frames, scratch)
            for waveform, fit in zip(waveforms, fits, strict=True)
        ]

    def _in_one_pass(self, waveforms: Sequence[Floats], frames: Collection[int]) -> list[Encoding]:
        """Encode short waveforms as a batch. If the GPU runs out of memory, halve it and any later one as large."""
        if not waveforms:
            return []
        samples = sum(map(len, waveforms))
        # An input that is padded to a whole window is a large enough batch by itself.
        if len(waveforms) == 1 or (samples < self._too_many_samples and not self.shape.pads_input):
            try:
                spans = [range(self.shape.frame_count(len(waveform))) for waveform in waveforms]
                inputs = [
                    self.network.prepare(waveform)(span)
                    for waveform, span in zip(waveforms, spans, strict=True)
                ]
                return self._encode(inputs, list(map(len, spans)), spans, frames)
            except torch.OutOfMemoryError:
                if len(waveforms) == 1:
                    raise
                self._too_many_samples = samples
                inputs = []  # This frees their memory before the retry.
        half = len(waveforms) // 2
        return self._in_one_pass(waveforms[:half], frames) + self._in_one_pass(waveforms[half:], frames)

    def _in_windows(self, waveform: Floats, frames: Collection[int], scratch: Path | None) -> Encoding:
        """Encode a long waveform in overlapping windows, and combine their statistics and frames."""
        count = self.shape.frame_count(len(waveform))
        frame_rate = SAMPLE_RATE / self.shape.stride
        boundaries = self.shape.window_edges(count)
        input_for = self.network.prepare(waveform)
        context = round(self.shape.context_seconds * frame_rate)
        on_disk = FramesOnDisk(scratch)
        parts = []
        for start, stop in pairwise(boundaries):
            seen = range(max(0, start - context), min(count, stop + context))
            kept = range(start - seen.start, stop - seen.start)
            part = self._window(input_for(seen), len(seen), kept, frames)
            on_disk.add(part.frames)
            parts.append(replace(part, frames={}))
        shares = np.diff(boundaries) / count
        mean = np.average([part.mean for part in parts], axis=0, weights=shares)
        variance = np.average(
            [part.sd**2 + (part.mean - mean) ** 2 for part in parts], axis=0, weights=shares
        )
        contours = {
            name: np.concatenate([part.contours[name] for part in parts]) for name in parts[0].contours
        }
        return Encoding(mean.astype(np.float32), np.sqrt(variance).astype(np.float32), on_disk, contours)

    def _window(self, values: Tensor, length: int, kept: range, frames: Collection[int]) -> Encoding:
        asked = (length, kept, sorted(frames))
        for earlier_values, earlier_asked, encoding in self._recent_windows:
            if earlier_asked == asked and torch.equal(earlier_values, values):
                return encoding
        (encoding,) = self._encode([values], [length], [kept], frames)
        self._recent_windows.append((values, asked, encoding))
        return encoding

    def _encode(
        self,
        inputs: Sequence[Tensor],
        lengths: Sequence[int],
        spans: Sequence[range],
        frames: Collection[int],
    ) -> list[Encoding]:
        """Run the network on inputs of `lengths` frames, and return the encoding of one span of each."""
        firsts = accumulate(lengths, initial=0)
        kept = [
            torch.arange(span.start, span.stop) + first for span, first in zip(spans, firsts, strict=False)
        ]
        counts = [len(rows) for rows in kept]
        # `grid` holds row numbers of the packed matrix, with shape (recordings, most frames). Shorter recordings
        # are padded by repeating their first frame.
        grid = torch.stack([torch.cat([r, r[:1].expand(max(counts) - len(r))]) for r in kept]).to(self.device)
        divisor = torch.tensor(counts, device=self.device)[:, None]

        moments, stored, for_heads = [], {}, {}
        for number, layer in enumerate(self.network.layers(inputs, lengths)):
            x = layer.index_select(0, grid.flatten()).unflatten(0, grid.shape)
            if self.heads and number in self.heads.layers:
                for_heads[number] = layer
            if number in frames:
                parts = _quantise(x) if self.quantise else (x.clone(),)
                # On a GPU, the copy runs while the next layer does.
                stored[number] = [part.to("cpu", non_blocking=True) for part in parts]
            moments.append(_moments(x, divisor))
        outputs = self.heads(for_heads, lengths) if self.heads else {}
        if self.network.ctc_head is not None:
            outputs["log_probs"] = self.network.ctc_head(layer).log_softmax(-1)
        contours = {name: values[grid].cpu().numpy() for name, values in outputs.items()}
        mean, sd = torch.stack(moments, dim=2).cpu().numpy()  # This also waits for the copies above.
        arrays = {number: [part.numpy() for part in parts] for number, parts in stored.items()}
        return [
            Encoding(
                mean[i],
                sd[i],
                {
                    n: Frames(values[i, :count], *(p[i] for p in rest))
                    for n, (values, *rest) in arrays.items()
                },
                {name: values[i, :count] for name, values in contours.items()},
            )
            for i, count in enumerate(counts)
        ]


def _quantise(x: Tensor) -> tuple[Tensor, ...]:
    """Quantise (recordings, frames, dim) to 8 bits. Return the values, and each recording's scales and offsets."""
    offset = x.amin(1, keepdim=True)
    scale = ((x.amax(1, keepdim=True) - offset) / 255).clamp_min(1e-30)
    return (x - offset).div_(scale).round_().to(torch.uint8), scale[:, 0], offset[:, 0]


def _moments(x: Tensor, counts: Tensor) -> Tensor:
    """Return the mean and SD over time, with shape (2, recordings, dim). This overwrites `x`.

    The first frame is subtracted first. That makes the padding zero, and keeps a large mean from costing the
    variance any precision.
    """
    first = x[:, 0].clone()
    mean = x.sub_(first[:, None]).sum(1) / counts
    variance = x.square_().sum(1) / counts - mean.square()
    return torch.stack([first + mean, variance.clamp_min(0).sqrt()])
