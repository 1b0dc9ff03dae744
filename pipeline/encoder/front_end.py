"""The convolutions from samples to frames, as matrix products over short tiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from orfkit.pipeline.encoder.checkpoint import Checkpoint
from orfkit.pipeline.encoder.kernels import Linear, linear

TILE_FRAMES = {"cpu": 50, "cuda": 3000}  # on a CPU, a tile's activations should stay in its cache
REDUCED_LAYERS = 1  # each convolution costs half the one before, but its rounding does as much harm


class FrontEnd:
    def __init__(self, layers: Any, checkpoint: Checkpoint, dtype: torch.dtype) -> None:
        """`layers` are transformers' `conv_layers`."""
        self.checkpoint = checkpoint
        self.group_norm = checkpoint.model.front_end_norm == "group"
        self.first = layers[0]
        self.later = [
            (
                layer.conv.kernel_size[0],
                layer.conv.stride[0],
                Linear(
                    layer.conv.weight.transpose(1, 2).flatten(1),  # (out, kernel × in), as patches are
                    layer.conv.bias,
                    dtype if number < REDUCED_LAYERS else torch.float32,
                    layer.activation if self.group_norm else None,
                ),
                None if self.group_norm else torch.nn.Sequential(layer.layer_norm, layer.activation),
            )
            for number, layer in enumerate(layers[1:])
        ]

    def __call__(self, samples: Tensor) -> Callable[[range], Tensor]:
        """Takes a whole recording's statistics, and gives the function from any run of its frames to their values."""
        conv = self.first.conv
        if self.checkpoint.normalise:
            samples = (samples - samples.mean()).div_((samples.var(correction=0) + 1e-7).sqrt())
        return partial(
            self._frames, samples, *self._first_layer(samples.unfold(0, conv.kernel_size[0], conv.stride[0]))
        )

    def _frames(self, samples: Tensor, weight: Tensor, bias: Tensor | None, frames: range) -> Tensor:
        """(frames, channels)"""
        checkpoint, conv = self.checkpoint, self.first.conv
        tile, tiles = TILE_FRAMES[samples.device.type], []
        for first in frames[::tile]:
            count = min(tile, frames.stop - first)
            part = samples[first * checkpoint.stride :][: (count - 1) * checkpoint.stride + checkpoint.window]
            x = part.unfold(0, conv.kernel_size[0], conv.stride[0])
            if self.group_norm:
                x = linear(x, weight, bias, self.first.activation)
            else:
                x = self.first.activation(self.first.layer_norm(linear(x, weight, bias)))
            for kernel, stride, product, norm in self.later:
                flat = x.to(product.weight.dtype).flatten()
                x = product(flat.unfold(0, kernel * x.shape[1], stride * x.shape[1]))
                x = norm(x.float()) if norm else x
            tiles.append(x)
        return torch.cat(tiles).float()

    def _first_layer(self, patches: Tensor) -> tuple[Tensor, Tensor | None]:
        """Its weight and bias, with any group norm folded in.

        That norm takes each channel's mean and variance over the whole recording. Both follow from the
        mean and covariance of the input patches, so no tile needs to see another.
        """
        weight = self.first.conv.weight[:, 0]  # (channels, kernel)
        if not self.group_norm:
            return weight, self.first.conv.bias
        norm, weight = self.first.layer_norm, weight.double()
        blocks = patches.split(1 << 18)
        mean = torch.stack([block.sum(0, dtype=torch.float64) for block in blocks]).sum(0) / len(patches)
        centred = (block - mean for block in blocks)
        covariance = torch.stack([block.T @ block for block in centred]).sum(0) / len(patches)
        gain = norm.weight / (((weight @ covariance) * weight).sum(1) + norm.eps).sqrt()
        return (gain[:, None] * weight).float(), (norm.bias - gain * (weight @ mean)).float()
