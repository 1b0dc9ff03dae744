"""A transformer over several sequences that are packed into one matrix with no padding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from orfkit.cache.records import Floats
from orfkit.pipeline.devices import prefers_batches
from orfkit.pipeline.encoders.network import Network
from orfkit.pipeline.encoders.tuned.kernels import attend, linear_kernel

TILE_ROWS = 512  # On a CPU, this many frames go through the feed-forward layers at once.


class Stem(Protocol):
    """The part of an encoder that comes before its first transformer block."""

    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        """Return a function from a range of the recording's frames to its input, like `Network.prepare`."""

    def embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[int]]:
        """Return layer 0, as (all frames, dim), and each input's number of frames."""


@dataclass(frozen=True)
class BlockModules:
    """transformers' modules of one block, under names that are the same for every family."""

    attention: Any
    attention_norm: nn.Module
    up: nn.Linear
    activation: nn.Module
    down: nn.Linear
    feed_forward_norm: nn.Module
    adapter: nn.Module | None = None  # Its output is added to the block's.
    final_norm: nn.Module | None = None  # A pre-norm encoder has this after its last block.


class Block:
    """Self-attention and a feed-forward layer. The residual stream and the norms always stay in float32."""

    def __init__(self, modules: BlockModules, pre_norm: bool, dtype: torch.dtype) -> None:
        attention = modules.attention
        q, k, v, out = attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj
        key_bias = torch.zeros_like(q.bias) if k.bias is None else k.bias
        self.pre_norm, self.heads = pre_norm, attention.num_heads
        self.qkv = linear_kernel(
            torch.cat([q.weight * attention.scaling, k.weight, v.weight]),
            torch.cat([q.bias * attention.scaling, key_bias, v.bias]),
            dtype,
        )
        self.merge = linear_kernel(out.weight, out.bias, dtype)
        self.up = linear_kernel(modules.up.weight, modules.up.bias, dtype, modules.activation)
        self.down = linear_kernel(modules.down.weight, modules.down.bias, dtype)
        self.attention_norm, self.feed_forward_norm = modules.attention_norm, modules.feed_forward_norm
        self.adapter, self.final_norm = modules.adapter, modules.final_norm

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """Take and return (all frames, dim). Each sequence, of these `lengths`, attends only to itself."""
        qkv = self.qkv(self.attention_norm(x) if self.pre_norm else x).view(len(x), 3, self.heads, -1)
        attended = attend(qkv, lengths).flatten(1)
        if prefers_batches(x.device):
            return self._feed_forward(x, attended)
        return torch.cat(list(map(self._feed_forward, x.split(TILE_ROWS), attended.split(TILE_ROWS))))

    def _feed_forward(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.merge(attended)
        if self.pre_norm:
            x = x + self.down(self.up(self.feed_forward_norm(x)))
        else:
            x = self.attention_norm(x)
            x = self.feed_forward_norm(x + self.down(self.up(x)))
        if self.adapter is not None:
            x = x + self.adapter(x)
        if self.final_norm is not None:
            x = self.final_norm(x)
        return x


class TunedNetwork(Network):
    """A stem followed by transformer blocks, which run on a whole batch packed into one matrix.

    Its parts are numbered by the layer that each gives: the stem is part 0, and the blocks count from 1.
    """

    def __init__(
        self, stem: Stem, blocks: Sequence[Block], ctc_head: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        self.stem, self.blocks, self.ctc_head = stem, blocks, ctc_head

    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        return self.stem.prepare(samples)

    def layers(self, inputs: Sequence[Tensor], lengths: Sequence[int]) -> Iterator[Tensor]:
        x, padded_lengths = self.stem.embed(inputs)

        def without_padding(layer: Tensor) -> Tensor:
            if padded_lengths == list(lengths):
                return layer
            return torch.cat(
                [own[:length] for own, length in zip(layer.split(padded_lengths), lengths, strict=True)]
            )

        yield without_padding(x)
        for block in self.blocks:
            x = block(x, padded_lengths)
            yield without_padding(x)

    def with_parts_of(self, other: "TunedNetwork", parts: Sequence[int]) -> "TunedNetwork":
        """Return this network with the numbered parts taken from another that has the same weights."""
        pairs = enumerate(zip(self.blocks, other.blocks, strict=True), 1)
        blocks = [theirs if number in parts else ours for number, (ours, theirs) in pairs]
        return TunedNetwork(other.stem if 0 in parts else self.stem, blocks, self.ctc_head)
