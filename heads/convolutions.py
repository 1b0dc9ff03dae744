"""Convolution blocks over (batch, time, channels), for an ensemble of one. A mask is 0 on padding."""

import torch
from torch import Tensor
from torch.nn import functional

from orfkit.heads import dense
from orfkit.heads.dense import Weights
from orfkit.heads.training import RUNNING

SEPARABLE_KERNEL, KERNEL = 7, 3


def conv_weights(name: str, inputs: int, outputs: int, random: torch.Generator) -> Weights:
    return dense.linear_weights(name, 1, KERNEL * inputs, outputs, random)


def conv(weights: Weights, name: str, x: Tensor, mask: Tensor, stride: int = 1) -> Tensor:
    padded = functional.pad(x * mask, (0, 0, KERNEL // 2, KERNEL // 2))
    taps = [padded[:, tap : tap + x.shape[1] : stride] for tap in range(KERNEL)]
    return pointwise(weights, name, torch.cat(taps, dim=-1))


def pointwise(weights: Weights, name: str, x: Tensor) -> Tensor:
    return x @ weights[f"{name}.weight"][0] + weights[f"{name}.bias"][0]


def separable_weights(name: str, channels: int, random: torch.Generator) -> Weights:
    depthwise = (
        2 * torch.rand(1, channels, 1, 1, SEPARABLE_KERNEL, generator=random) - 1
    ) / SEPARABLE_KERNEL**0.5
    return {f"{name}.depthwise": depthwise} | dense.linear_weights(name, 1, channels, channels, random)


def separable(weights: Weights, name: str, x: Tensor, mask: Tensor) -> Tensor:
    image = (x * mask)[:, None].permute(0, 3, 1, 2)  # channels last
    filtered = functional.conv2d(
        image, weights[f"{name}.depthwise"][0], padding=(0, SEPARABLE_KERNEL // 2), groups=x.shape[-1]
    )
    return pointwise(weights, name, filtered[:, :, 0].transpose(1, 2))


def norm_weights(name: str, channels: int) -> Weights:
    ones, zeros = (f"{name}.gain", f"{name}.variance{RUNNING}"), (f"{name}.shift", f"{name}.mean{RUNNING}")
    return {key: torch.full((1, channels), float(key in ones)) for key in ones + zeros}


def norm_relu(weights: Weights, name: str, x: Tensor, mask: Tensor, training: bool) -> Tensor:
    """Batch norm over the steps that are not padding, then ReLU."""
    mean, variance = weights[f"{name}.mean{RUNNING}"], weights[f"{name}.variance{RUNNING}"]
    if training:
        share, steps = (mask / mask.sum()).view(1, -1), x.flatten(0, 1)
        running, mean = (mean, variance), share @ steps
        variance = (share @ steps.square() - mean.square()).clamp_min(0)
        for kept, seen in zip(running, (mean, variance), strict=True):
            kept.lerp_(seen.detach(), 0.1)
    gain = weights[f"{name}.gain"] * (variance + 1e-5).rsqrt()
    return torch.addcmul(weights[f"{name}.shift"] - mean * gain, x, gain).relu_()
