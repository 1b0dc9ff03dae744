"""From samples to wav2vec2's layer 0. The convolutions run as matrix products over short tiles."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from orfkit.cache.records import Floats
from orfkit.pipeline.encoders.shape import Shape
from orfkit.pipeline.encoders.tuned.kernels import Transform, linear_kernel

TILE_FRAMES = {"cpu": 50, "cuda": 3000}  # On a CPU, a tile's activations should stay in its cache.
# cuDNN plans a convolution anew for each length, so lengths are rounded up to a multiple of this.
ROUNDING = {"cpu": 1, "cuda": 1024}
# Each convolution costs half as much as the one before, but rounding it does just as much harm. So after the first,
# which is tiny, only this many run in reduced precision.
REDUCED_CONVOLUTIONS = 3


class Wav2Vec2Stem:
    """The convolutional front end, its projection, and the position embedding."""

    def __init__(self, model: Any, shape: Shape, dtype: torch.dtype) -> None:
        """`model` is transformers' `Wav2Vec2Model` or one like it."""
        self.shape, self.group_norm = shape, shape.front_end_norm == "group"
        self.first, *later = model.feature_extractor.conv_layers
        self.device = self.first.conv.weight.device
        self.later = [
            self._convolution(layer, dtype if i < REDUCED_CONVOLUTIONS else torch.float32)
            for i, layer in enumerate(later)
        ]
        self.projection = model.feature_projection
        self.positions = _position_embedding(model.encoder.pos_conv_embed, dtype)
        self.norm = nn.Identity() if shape.pre_norm else model.encoder.layer_norm

    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        """Return a function from a range of frames to their samples or, under a group norm, their features.

        Normalisation uses the whole recording's statistics, so any range comes out as it would in a single pass. A
        group norm gives each recording its own first layer, so such recordings cannot be convolved together.
        """
        waveform = torch.from_numpy(samples)
        if self.shape.normalise:
            waveform = (waveform - waveform.mean()).div_((waveform.var(correction=0) + 1e-7).sqrt())
        if not self.group_norm:
            return partial(self._samples_under, waveform)
        waveform = waveform.to(self.device)
        first = self._first_layer(*self._with_group_norm(self._patches(waveform)))
        return lambda frames: self._convolved(self._samples_under(waveform, frames), first)

    def embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[int]]:
        features = inputs if self.group_norm else self._convolved_together(inputs)
        lengths = [len(x) for x in features]
        projected = self.projection(torch.cat(list(features)))
        # HuBERT's projection returns a tensor, and the others return a pair.
        x = projected[0] if isinstance(projected, tuple) else projected
        return self.norm(x + self.positions(x.split(lengths))), lengths

    def _norm_and_activation(self, layer: Any) -> Transform:
        """Return what follows a convolution: its activation, after its layer norm if it has one."""
        if self.group_norm:
            activation: Transform = layer.activation
            return activation
        return lambda x: layer.activation(layer.layer_norm(x.float()))

    def _convolution(self, layer: Any, dtype: torch.dtype) -> Transform:
        """Return a function that applies one convolutional layer to a (steps, channels) tensor."""
        kernel, stride = layer.conv.kernel_size[0], layer.conv.stride[0]
        weight = layer.conv.weight.transpose(1, 2).flatten(1)  # (out, kernel × in), as the patches are.
        product = linear_kernel(weight, layer.conv.bias, dtype, self._norm_and_activation(layer))
        return lambda x: product(x.to(dtype).flatten().unfold(0, kernel * x.shape[1], stride * x.shape[1]))

    def _first_layer(self, weight: Tensor, bias: Tensor | None) -> Transform:
        """Return a function that applies the first convolutional layer to samples. `weight` is (channels, kernel)."""
        product = linear_kernel(weight, bias, torch.float32, self._norm_and_activation(self.first))
        return lambda waveform: product(self._patches(waveform))

    def _patches(self, waveform: Tensor) -> Tensor:
        return waveform.unfold(0, self.first.conv.kernel_size[0], self.first.conv.stride[0])

    def _samples_under(self, waveform: Tensor, frames: range) -> Tensor:
        return waveform[
            frames.start * self.shape.stride : (frames.stop - 1) * self.shape.stride + self.shape.window
        ]

    def _convolved(self, waveform: Tensor, first: Transform) -> Tensor:
        """Return the front end's output for these samples, with shape (frames, channels)."""
        count, tile = self.shape.frame_count(len(waveform)), TILE_FRAMES[waveform.device.type]
        tiles = []
        for start in range(0, count, tile):
            x = first(self._samples_under(waveform, range(start, min(start + tile, count))))
            for convolution in self.later:
                x = convolution(x)
            tiles.append(x)
        return torch.cat(tiles).float()

    def _convolved_together(self, waveforms: Sequence[Tensor]) -> list[Tensor]:
        """Convolve recordings end to end, each padded to whole strides, and drop the frames that span two."""
        stride = self.shape.stride
        padded = [functional.pad(waveform, (0, -len(waveform) % stride)) for waveform in waveforms]
        first = self._first_layer(self.first.conv.weight[:, 0], self.first.conv.bias)
        joined = self._convolved(torch.cat(padded).to(self.device), first)
        starts = accumulate((len(waveform) // stride for waveform in padded), initial=0)
        return [
            joined[start : start + self.shape.frame_count(len(waveform))]
            for start, waveform in zip(starts, waveforms, strict=False)
        ]

    def _with_group_norm(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Return the first convolution's weight and bias, with the group norm folded in.

        That norm takes each channel's mean and variance over the whole recording. Both follow from the
        mean and covariance of the input patches, so no tile needs to see another.
        """
        norm, weight = self.first.layer_norm, self.first.conv.weight[:, 0].double()
        blocks = patches.split(1 << 18)
        mean = torch.stack([block.sum(0, dtype=torch.float64) for block in blocks]).sum(0) / len(patches)
        centred = (block - mean for block in blocks)
        covariance = torch.stack([block.T @ block for block in centred]).sum(0) / len(patches)
        gain = norm.weight / (((weight @ covariance) * weight).sum(1) + norm.eps).sqrt()
        return (gain[:, None] * weight).float(), (norm.bias - gain * (weight @ mean)).float()


def _position_embedding(module: Any, dtype: torch.dtype) -> Callable[[Sequence[Tensor]], Tensor]:
    """Return a function from sequences of (frames, dim) to their position embeddings, end to end."""
    if not hasattr(module, "conv") or getattr(module, "batch_norm", None) is not None:
        # data2vec has several convolutions here and some HuBERTs a batch norm, so their own modules are run.
        return lambda sequences: torch.cat([module(x[None])[0] for x in sequences])
    weight = module.conv.weight[:, :, None].to(dtype, memory_format=torch.channels_last)
    bias, groups, activation = module.conv.bias.to(dtype), module.conv.groups, module.activation

    def embed(sequences: Sequence[Tensor]) -> Tensor:
        # The sequences are convolved together, with enough zeros between them that none affects another.
        gap = weight.new_zeros(weight.shape[-1] // 2, weight.shape[0])
        joined = torch.cat([gap, *(part for x in sequences for part in (x.to(dtype), gap))])
        joined = functional.pad(joined, (0, 0, 0, -len(joined) % ROUNDING[joined.device.type]))
        # The shape is (1, dim, 1, frames), with the channels last in memory.
        image = joined[None, None].permute(0, 3, 1, 2)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # TF32 would keep only 10 bits.
            convolved = functional.conv2d(image, weight, bias, groups=groups)[0, :, 0].T
        parts, start = [], 0
        for sequence in sequences:
            parts.append(convolved[start : start + len(sequence)])
            start += len(sequence) + len(gap)
        positions: Tensor = activation(torch.cat(parts).float())
        return positions

    return embed
