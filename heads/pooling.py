"""The five ways in which Sammit et al. go from a sequence to one vector.

Steps are (batch, time, channels), and a mask is (batch, time, 1), with 0 on padding.
"""

import torch
from torch import Tensor
from torch.nn import functional

from orfkit.heads import convolutions as blocks
from orfkit.heads import dense
from orfkit.heads.dense import Weights

POOLINGS = {
    "flatten": "baseline",
    "stats": "x-vector",
    "gated": "weighted x-vector",
    "attention": "self-attention",
    "attention-stats": "attention-weighted x-vector",
}
GATE_BLOCKS = 4
QUERIES_AT_ONCE = 256  # all the scores of a long recording would not fit in memory


def flatten(steps: Tensor, mask: Tensor, length: int) -> Tensor:
    """Cut or filled with zeros to `length` steps."""
    return functional.pad(steps * mask, (0, 0, 0, length - steps.shape[1])).flatten(1)


def weighted_stats(steps: Tensor, logits: Tensor, mask: Tensor) -> Tensor:
    """Mean and SD under a softmax of `logits` over time."""
    weights = logits.masked_fill(mask == 0, -torch.inf).softmax(1)
    mean = (weights * steps).sum(1)
    return torch.cat([mean, ((weights * (steps - mean[:, None]).square()).sum(1) + 1e-6).sqrt()], dim=-1)


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    scores = (part @ keys.mT / keys.shape[-1] ** 0.5 for part in queries.split(QUERIES_AT_ONCE, dim=1))
    return torch.cat(
        [part.masked_fill(mask.mT == 0, -torch.inf).softmax(-1) @ values for part in scores], dim=1
    )


def pooling_weights(kind: str, channels: int, length: int, random: torch.Generator) -> tuple[Weights, int]:
    """Its initial weights, and the width of what it gives."""
    weights: Weights = {}
    if kind == "gated":
        for i in range(GATE_BLOCKS):
            weights |= blocks.norm_weights(f"gate.{i}", channels) | blocks.conv_weights(
                f"gate.{i}", channels, channels, random
            )
        weights |= blocks.separable_weights("gate.local", channels, random)
        weights |= blocks.conv_weights("gate.join", 2 * channels, channels, random)
    if kind.startswith("attention"):
        weights |= blocks.conv_weights("attention", channels, 3 * channels, random)
    if kind == "attention-stats":
        weights |= dense.linear_weights("attention.logit", 1, channels, 1, random)
    return weights, channels * {"flatten": length, "attention": 1}.get(kind, 2)


def pool(kind: str, weights: Weights, steps: Tensor, mask: Tensor, length: int, training: bool) -> Tensor:
    if kind == "flatten":
        return flatten(steps, mask, length)
    if kind == "stats":
        return weighted_stats(steps, mask, mask)
    if kind == "gated":
        return weighted_stats(steps, _gate(weights, steps, mask, training), mask)
    queries, keys, values = blocks.conv(weights, "attention", steps, mask).chunk(3, dim=-1)
    attended = attend(queries, keys, values, mask)
    if kind == "attention":
        return (attended * mask).sum(1) / mask.sum(1)
    return weighted_stats(steps, blocks.pointwise(weights, "attention.logit", attended), mask)


def _gate(weights: Weights, steps: Tensor, mask: Tensor, training: bool) -> Tensor:
    coarse, kept = steps, mask
    for i in range(GATE_BLOCKS):
        coarse = blocks.conv(
            weights, f"gate.{i}", blocks.norm_relu(weights, f"gate.{i}", coarse, kept, training), kept, 2
        )
        kept = kept[:, ::2].contiguous()
    context = coarse.repeat_interleave(2**GATE_BLOCKS, dim=1)[:, : steps.shape[1]]
    joined = torch.cat([context, blocks.separable(weights, "gate.local", steps, mask)], dim=-1)
    return functional.layer_norm(blocks.conv(weights, "gate.join", joined, mask), steps.shape[-1:])
