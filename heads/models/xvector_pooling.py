"""The five ways in which Sammit et al. go from a sequence to one vector.

Each takes steps of (batch, time, channels) and a mask of (batch, time, 1), which is 0 on padding. It returns
(batch, width).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from orfkit.heads.models.xvector_layers import Conv, NormReluConv, SeparableConv

GATE_BLOCKS = 4
QUERIES_AT_ONCE = 256  # All the attention scores of a long recording would not fit in memory.


class Pooling(nn.Module):
    """The base of the poolings. `paper_name` is the paper's name for one, and `width` is its output size."""

    paper_name: str
    width: int

    def __init__(self, channels: int, length: int) -> None:
        """`length` is about the number of steps in the longest training recording."""
        super().__init__()
        self.width = 2 * channels


class Flatten(Pooling):
    """Concatenates every step, after cutting or zero-padding the sequence to one length."""

    paper_name = "baseline"

    def __init__(self, channels: int, length: int) -> None:
        super().__init__(channels, length)
        self.length = length
        self.width = channels * length

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return functional.pad(steps * mask, (0, 0, 0, self.length - steps.shape[1])).flatten(1)


class Stats(Pooling):
    """The mean and SD over time."""

    paper_name = "x-vector"

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return weighted_stats(steps, torch.zeros_like(mask), mask)


class Gated(Pooling):
    """The mean and SD, weighted by a gate that sees each step's close and wide surroundings."""

    paper_name = "weighted x-vector"

    def __init__(self, channels: int, length: int) -> None:
        super().__init__(channels, length)
        self.wide = nn.ModuleList(
            NormReluConv(channels, Conv(channels, channels, stride=2)) for _ in range(GATE_BLOCKS)
        )
        self.local = SeparableConv(channels)
        self.join = Conv(2 * channels, channels)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        coarse, coarse_mask = steps, mask
        for block in self.wide:
            coarse, coarse_mask = block(coarse, coarse_mask), coarse_mask[:, ::2].contiguous()
        context = coarse.repeat_interleave(2**GATE_BLOCKS, dim=1)[:, : steps.shape[1]]
        gate = self.join(torch.cat([context, self.local(steps, mask)], dim=-1), mask)
        return weighted_stats(steps, functional.layer_norm(gate, steps.shape[-1:]), mask)


class Attention(Pooling):
    """The mean over time of self-attention, whose queries, keys and values come from a convolution."""

    paper_name = "self-attention"

    def __init__(self, channels: int, length: int) -> None:
        super().__init__(channels, length)
        self.qkv = Conv(channels, 3 * channels)
        self.width = channels

    def attend(self, steps: Tensor, mask: Tensor) -> Tensor:
        """Return the output of self-attention at each step, as (batch, time, channels)."""
        queries, keys, values = self.qkv(steps, mask).chunk(3, dim=-1)
        scores = (part @ keys.mT / keys.shape[-1] ** 0.5 for part in queries.split(QUERIES_AT_ONCE, dim=1))
        return torch.cat(
            [part.masked_fill(mask.mT == 0, -torch.inf).softmax(-1) @ values for part in scores], dim=1
        )

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return (self.attend(steps, mask) * mask).sum(1) / mask.sum(1)


class AttentionStats(Attention):
    """The mean and SD, weighted by a score that self-attention gives each step."""

    paper_name = "attention-weighted x-vector"

    def __init__(self, channels: int, length: int) -> None:
        super().__init__(channels, length)
        self.logit = nn.Linear(channels, 1)
        self.width = 2 * channels

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        return weighted_stats(steps, self.logit(self.attend(steps, mask)), mask)


def weighted_stats(steps: Tensor, logits: Tensor, mask: Tensor) -> Tensor:
    """Return the mean and SD of the steps, weighted by a softmax of `logits` over time."""
    weights = logits.masked_fill(mask == 0, -torch.inf).softmax(1)
    mean = (weights * steps).sum(1)
    variance = (weights * (steps - mean[:, None]).square()).sum(1)
    return torch.cat([mean, (variance + 1e-6).sqrt()], dim=-1)


POOLINGS: dict[str, type[Pooling]] = {
    "flatten": Flatten,
    "stats": Stats,
    "gated": Gated,
    "attention": Attention,
    "attention-stats": AttentionStats,
}
