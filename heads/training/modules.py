"""The torch modules that the neural heads share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

DROPOUT = 0.2
# Without this gain, Adam's steps of 0.001 would barely move the layer weights before training stops.
LOGIT_GAIN = 20


def dropout(x: Tensor, random: torch.Generator) -> Tensor:
    """Zero a random `DROPOUT` of the values, and scale up the others."""
    # Random draws cost as much as the nearby matrix products, so each 64-bit draw serves four values.
    draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None, generator=random)
    uniform = draws.view(torch.int16)[: x.numel()].to(x.device).view(x.shape)
    return x * (uniform >= round(DROPOUT * 2**16) - 2**15).to(x.dtype).mul_(1 / (1 - DROPOUT))


def layer_shares(logits: Tensor) -> Tensor:
    """Return the layer weights that these learned logits stand for. They sum to 1 over the last axis."""
    return (LOGIT_GAIN * logits).softmax(-1)


class DenseStack(nn.Module):
    """A linear layer, PReLU and dropout for each width after the first."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.activations = nn.ModuleList(nn.PReLU() for _ in self.linears)

    def forward(self, x: Tensor, random: torch.Generator | None = None) -> Tensor:
        """Apply the stack to `x`, with dropout only if a generator is given.

        Training would not be repeatable if threads shared torch's global generator.
        """
        for linear, activation in zip(self.linears, self.activations, strict=True):
            x = activation(linear(x))
            if random is not None:
                x = dropout(x, random)
        return x


class WeightedLayers(nn.Module):
    """A learned weighted sum of the encoder's layers. With one layer, there is nothing to learn."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers)) if layers > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        """Take (..., layers, dim) and return (..., dim)."""
        if self.logits is None:
            return x[..., 0, :]
        return layer_shares(self.logits) @ x
