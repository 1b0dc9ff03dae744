"""Fully connected layers for a whole ensemble at once: every weight has a leading axis of members."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

Weights = dict[str, Tensor]

DROPOUT = 0.2


def linear_weights(name: str, members: int, inputs: int, outputs: int, random: torch.Generator) -> Weights:
    """As `torch.nn.Linear` starts."""
    shapes = {f"{name}.weight": (members, inputs, outputs), f"{name}.bias": (members, 1, outputs)}
    return {key: (2 * torch.rand(shape, generator=random) - 1) / inputs**0.5 for key, shape in shapes.items()}


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    """(members, rows, inputs) → (members, rows, outputs)"""
    return torch.baddbmm(weights[f"{name}.bias"], x, weights[f"{name}.weight"])


def stack_weights(name: str, members: int, widths: Sequence[int], random: torch.Generator) -> Weights:
    weights: Weights = {}
    for i, (inputs, outputs) in enumerate(pairwise(widths)):
        weights |= linear_weights(f"{name}.{i}", members, inputs, outputs, random)
        weights[f"{name}.{i}.slope"] = torch.full((members,), 0.25)
    return weights


def stack(weights: Weights, name: str, x: Tensor, random: torch.Generator | None) -> Tensor:
    """Linear, PReLU and, given a generator, dropout, for each layer."""
    i = 0
    while f"{name}.{i}.weight" in weights:
        x = linear(weights, f"{name}.{i}", x)
        x = functional.prelu(x[None], weights[f"{name}.{i}.slope"].to(x.dtype))[0]  # members as channels
        if random is not None:
            x = x * _dropout_mask(x, random)
        i += 1
    return x


def _dropout_mask(x: Tensor, random: torch.Generator) -> Tensor:
    # Drawing numbers is as dear as the products around it, so each 64-bit draw serves four units.
    draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None, generator=random)
    uniform = draws.view(torch.int16)[: x.numel()].to(x.device).view(x.shape)
    return (uniform >= round(DROPOUT * 2**16) - 2**15).to(x.dtype).mul_(1 / (1 - DROPOUT))
