"""The transformer, over several sequences packed into one matrix with no padding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from orfkit.pipeline.encoder.kernels import Linear, attend, without_planning

TILE_ROWS = {"cpu": 512, "cuda": 1 << 15}  # frames that go through the feed-forward layers at once
ROUNDING = {"cpu": 1, "cuda": 1024}  # frames; cuDNN plans a convolution anew for each length


class Block:
    def __init__(self, layer: Any, pre_norm: bool, dtype: torch.dtype) -> None:
        attention, feed = layer.attention, layer.feed_forward
        q, k, v = attention.q_proj, attention.k_proj, attention.v_proj
        self.pre_norm, self.heads = pre_norm, attention.num_heads
        self.qkv = Linear(
            torch.cat([q.weight * attention.scaling, k.weight, v.weight]),
            torch.cat([q.bias * attention.scaling, k.bias, v.bias]),
            dtype,
        )
        self.merge = Linear(attention.out_proj.weight, attention.out_proj.bias, dtype)
        up, down = feed.intermediate_dense, feed.output_dense
        self.up = Linear(up.weight, up.bias, dtype, feed.intermediate_act_fn)
        self.down = Linear(down.weight, down.bias, dtype)
        self.attention_norm: Callable[[Tensor], Tensor] = layer.layer_norm
        self.feed_norm: Callable[[Tensor], Tensor] = layer.final_layer_norm

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """(frames, dim) → the same. The residual stream and the norms stay in float32."""
        qkv = self.qkv(self.attention_norm(x) if self.pre_norm else x).view(len(x), 3, self.heads, -1)
        attended = torch.empty_like(qkv[:, 0])
        with without_planning(x.device):
            for sequence, out in zip(qkv.split(list(lengths)), attended.split(list(lengths)), strict=True):
                attend(sequence, out)
        rows = TILE_ROWS[x.device.type]
        return torch.cat(list(map(self._feed_forward, x.split(rows), attended.flatten(1).split(rows))))

    def _feed_forward(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.merge(attended)
        if self.pre_norm:
            return x + self.down(self.up(self.feed_norm(x)))
        x = self.attention_norm(x)
        x = self.feed_norm(x + self.down(self.up(x)))
        return x


class Transformer:
    def __init__(self, encoder: Any, pre_norm: bool, dtype: torch.dtype) -> None:
        """`encoder` is transformers' module of that name."""
        self.pre_norm, self.norm = pre_norm, encoder.layer_norm
        conv = encoder.pos_conv_embed.conv
        self.position_weight = conv.weight[:, :, None].to(dtype, memory_format=torch.channels_last)
        self.position_bias, self.groups = conv.bias.to(dtype), conv.groups
        self.position_activation = encoder.pos_conv_embed.activation
        # base-960h's last block has attention logits above 10,000, and in bfloat16 is 11% off.
        dtypes = [dtype] * (len(encoder.layers) - 1) + [torch.float32]
        self.blocks = [Block(layer, pre_norm, d) for layer, d in zip(encoder.layers, dtypes, strict=True)]

    def layers(self, sequences: Sequence[Tensor]) -> Iterator[Tensor]:
        """Layer 0 to the last, each (all frames, dim). The last is `last_hidden_state`."""
        lengths = [len(sequence) for sequence in sequences]
        x = torch.cat(list(sequences)) + self._positions(sequences)
        if not self.pre_norm:
            x = self.norm(x)
        for block in self.blocks:
            yield x
            x = block(x, lengths)
        yield self.norm(x) if self.pre_norm else x

    def _positions(self, sequences: Sequence[Tensor]) -> Tensor:
        """One convolution for all, with enough zeros between sequences that none sees another."""
        weight = self.position_weight
        gap = weight.new_zeros(weight.shape[-1] // 2, weight.shape[0])
        joined = torch.cat([gap, *(part for x in sequences for part in (x.to(weight.dtype), gap))])
        joined = functional.pad(joined, (0, 0, 0, -len(joined) % ROUNDING[joined.device.type]))
        image = joined[None, None].permute(0, 3, 1, 2)  # (1, dim, 1, frames), channels last
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # or float32 would keep 10 bits
            convolved = functional.conv2d(image, weight, self.position_bias, groups=self.groups)[0, :, 0].T
        parts, start = [], 0
        for sequence in sequences:
            parts.append(convolved[start : start + len(sequence)])
            start += len(sequence) + len(gap)
        positions: Tensor = self.position_activation(torch.cat(parts).float())
        return positions
