"""Convolutions and batch norm for padded sequences.

Sequences are (batch, time, channels). A mask is (batch, time, 1), with 0 on padding.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

KERNEL, SEPARABLE_KERNEL = 3, 7
MOMENTUM, EPSILON = 0.1, 1e-5


class Conv(nn.Module):
    """A convolution over time. At these sizes, one product over shifted copies is quicker than `nn.Conv1d`."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.linear = nn.Linear(KERNEL * inputs, outputs)
        self.stride = stride

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        padded = functional.pad(x * mask, (0, 0, KERNEL // 2, KERNEL // 2))
        taps = [padded[:, tap : tap + x.shape[1] : self.stride] for tap in range(KERNEL)]
        convolved: Tensor = self.linear(torch.cat(taps, dim=-1))
        return convolved


class SeparableConv(nn.Module):
    """A convolution of each channel over time, and then a linear layer across the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # Only the 2-D convolution has a kernel for channels that are last in memory, which is far quicker.
        self.depthwise = nn.Conv2d(
            channels,
            channels,
            (1, SEPARABLE_KERNEL),
            padding=(0, SEPARABLE_KERNEL // 2),
            groups=channels,
            bias=False,
        )
        self.pointwise = nn.Linear(channels, channels)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        filtered = self.depthwise((x * mask)[:, None].permute(0, 3, 1, 2))  # (batch, channels, 1, time)
        convolved: Tensor = self.pointwise(filtered[:, :, 0].transpose(1, 2))
        return convolved


class MaskedBatchNorm(nn.Module):
    """Batch norm whose statistics leave out the padding, which `nn.BatchNorm1d` cannot do."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        if self.training:
            shares, steps = (mask / mask.sum()).view(1, -1), x.flatten(0, 1)
            mean = (shares @ steps)[0]
            variance = ((shares @ steps.square())[0] - mean.square()).clamp_min(0)
            self.running_mean.lerp_(mean.detach(), MOMENTUM)
            self.running_var.lerp_(variance.detach(), MOMENTUM)
        gain = self.weight * (variance + EPSILON).rsqrt()
        return torch.addcmul(self.bias - mean * gain, x, gain)


class NormReluConv(nn.Module):
    """Batch norm, ReLU and a convolution: the unit that the trunk and the gate are built from."""

    def __init__(self, channels: int, conv: Conv | SeparableConv) -> None:
        super().__init__()
        self.norm = MaskedBatchNorm(channels)
        self.conv = conv

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        convolved: Tensor = self.conv(self.norm(x, mask).relu_(), mask)
        return convolved
