"""From waveforms to what the cache stores of each layer."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orfkit.cache.records import SAMPLE_RATE, Floats, Frames
from orfkit.heads.devices import fast_dtype
from orfkit.pipeline.encoder.checkpoint import Checkpoint
from orfkit.pipeline.encoder.front_end import FrontEnd
from orfkit.pipeline.encoder.kernels import Linear
from orfkit.pipeline.encoder.spool import SpooledFrames
from orfkit.pipeline.encoder.transformer import Transformer
from orfkit.pipeline.encoder.weights import load_weights

ONE_PASS_SECONDS = 90  # attention is quadratic, so longer audio goes through windows
WINDOW_SECONDS, CONTEXT_SECONDS = 30, 5  # the most kept of a window, and what it also sees on each side


@dataclass(frozen=True)
class Encoding:
    mean: Floats  # (layers + 1, dim)
    sd: Floats  # (layers + 1, dim)
    frames: Mapping[int, Frames]
    log_probs: Floats | None  # (frames, vocabulary)


class Encoder:
    """One forward pass for every checkpoint, device and precision. Threads may share it."""

    def __init__(self, checkpoint: Checkpoint, precision: str, device: torch.device) -> None:
        self.checkpoint, self.device, self.quantise = checkpoint, device, precision == "fast"
        dtype = fast_dtype(device) if precision == "fast" else torch.float32
        model, head = load_weights(checkpoint)
        model.to(device)
        self.front_end = FrontEnd(model.feature_extractor.conv_layers, checkpoint, dtype)
        self.projection = model.feature_projection
        self.transformer = Transformer(model.encoder, checkpoint.model.pre_norm, dtype)
        self._too_many = math.inf  # samples in a batch
        self.head = None
        if head is not None:
            self.head = Linear(head.weight.to(device), head.bias.to(device), torch.float32)

    @torch.inference_mode()
    def __call__(
        self, waveforms: Sequence[Floats], frames: Collection[int], scratch: Path | None = None
    ) -> list[Encoding]:
        """Encode a batch, keeping the frames of the given layers. A long recording's wait in `scratch`.

        Like lengths make the best batches.
        """
        fits = [len(waveform) <= ONE_PASS_SECONDS * SAMPLE_RATE for waveform in waveforms]
        short = iter(self._shrinking(list(compress(waveforms, fits)), frames))
        return [
            next(short) if fit else self._windowed(waveform, frames, scratch)
            for waveform, fit in zip(waveforms, fits, strict=True)
        ]

    def _shrinking(self, waveforms: Sequence[Floats], frames: Collection[int]) -> list[Encoding]:
        """A batch that a GPU has no room for is halved, and so is any later one of that size."""
        samples = sum(map(len, waveforms))
        if len(waveforms) == 1 or 0 < samples < self._too_many:
            try:
                spans = [range(self.checkpoint.frame_count(len(waveform))) for waveform in waveforms]
                inputs = [
                    self._convolved(waveform)(span) for waveform, span in zip(waveforms, spans, strict=True)
                ]
                return self._packed(inputs, spans, frames)
            except torch.OutOfMemoryError:
                if len(waveforms) == 1:
                    raise
                self._too_many, inputs = samples, []
        half = len(waveforms) // 2
        return [
            e for part in (waveforms[:half], waveforms[half:]) if part for e in self._shrinking(part, frames)
        ]

    def _convolved(self, waveform: Floats) -> Callable[[range], Tensor]:
        return self.front_end(torch.from_numpy(waveform).to(self.device))

    def _windowed(self, waveform: Floats, frames: Collection[int], scratch: Path | None) -> Encoding:
        count, rate = self.checkpoint.frame_count(len(waveform)), SAMPLE_RATE / self.checkpoint.stride
        edges = np.linspace(0, count, math.ceil(count / (WINDOW_SECONDS * rate)) + 1).round().astype(int)
        convolved, context = self._convolved(waveform), round(CONTEXT_SECONDS * rate)
        spool, parts = SpooledFrames(scratch), []
        for start, stop in pairwise(edges.tolist()):
            seen = range(max(0, start - context), min(count, stop + context))
            (part,) = self._packed([convolved(seen)], [range(start - seen.start, stop - seen.start)], frames)
            spool.add(part.frames)
            parts.append(replace(part, frames={}))
        shares = np.diff(edges) / count
        mean = np.average([part.mean for part in parts], axis=0, weights=shares)
        variance = np.average(
            [part.sd**2 + (part.mean - mean) ** 2 for part in parts], axis=0, weights=shares
        )
        log_probs = (
            np.concatenate([p.log_probs for p in parts if p.log_probs is not None]) if self.head else None
        )
        return Encoding(mean.astype(np.float32), np.sqrt(variance).astype(np.float32), spool, log_probs)

    def _packed(
        self, inputs: Sequence[Tensor], spans: Sequence[range], frames: Collection[int]
    ) -> list[Encoding]:
        """From the front end's output for each sequence, the encoding of a span of it."""
        sequences = [self.projection(x)[0] for x in inputs]
        firsts = accumulate(map(len, sequences), initial=0)
        kept = [
            torch.arange(span.start, span.stop) + first for span, first in zip(spans, firsts, strict=False)
        ]
        counts = [len(rows) for rows in kept]
        # (recordings, most frames) rows of the packed matrix. Short recordings repeat their first frame.
        grid = torch.stack([torch.cat([r, r[:1].expand(max(counts) - len(r))]) for r in kept]).to(self.device)
        divisor = torch.tensor(counts, device=self.device)[:, None]

        moments, stored = [], {}
        for number, layer in enumerate(self.transformer.layers(sequences)):
            x = layer.index_select(0, grid.flatten()).unflatten(0, grid.shape)
            if number in frames:
                parts = _quantise(x) if self.quantise else (x.clone(),)
                stored[number] = [
                    part.to("cpu", non_blocking=True) for part in parts
                ]  # while the next layer runs
            moments.append(_moments(x, divisor))
        log_probs = self.head(layer).log_softmax(-1)[grid].cpu().numpy() if self.head else None
        mean, sd = torch.stack(moments, dim=2).cpu().numpy()  # this waits for those copies too
        arrays = {number: [part.numpy() for part in parts] for number, parts in stored.items()}
        return [
            Encoding(
                mean[i],
                sd[i],
                {
                    n: Frames(values[i, :count], *(p[i] for p in rest))
                    for n, (values, *rest) in arrays.items()
                },
                None if log_probs is None else log_probs[i, :count],
            )
            for i, count in enumerate(counts)
        ]


def _quantise(x: Tensor) -> tuple[Tensor, ...]:
    """(recordings, frames, dim) → 8-bit values, with the scale and offset of each recording's channels."""
    offset = x.amin(1, keepdim=True)
    scale = ((x.amax(1, keepdim=True) - offset) / 255).clamp_min(1e-30)
    return (x - offset).div_(scale).round_().to(torch.uint8), scale[:, 0], offset[:, 0]


def _moments(x: Tensor, counts: Tensor) -> Tensor:
    """(2, recordings, dim): mean and SD over time. Overwrites `x`.

    Measured from the first frame, the padding is zero and a large mean costs the variance no digits.
    """
    first = x[:, 0].clone()
    mean = x.sub_(first[:, None]).sum(1) / counts
    variance = x.square_().sum(1) / counts - mean.square()
    return torch.stack([first + mean, variance.clamp_min(0).sqrt()])
