"""Matrix products and attention, by the quickest route on each device."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.activations import GELUActivation

from orfkit.pipeline.devices import prefers_batches

Transform = Callable[[Tensor], Tensor]

# torch sends float32 products and attention to MKL, which leaves an AMD processor's AVX-512 unused and so runs at
# half oneDNN's speed. Without AVX-512, MKL is a quarter quicker.
PREFER_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# oneDNN and torch each keep a compiled kernel for the last 1,024 shapes. Most of ours never recur, and those
# kernels would hold gigabytes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "48")
# This many rows of attention scores are computed at once, so that they stay in the CPU's cache.
QUERY_TILE = 512
FEW_FRAMES = 140  # Below this, one call for all the heads is quicker than oneDNN on each.


def _prefers_onednn(tensor: Tensor) -> bool:
    return PREFER_ONEDNN and tensor.device.type == "cpu"


def linear_kernel(
    weight: Tensor,
    bias: Tensor | None,
    dtype: torch.dtype,
    then: Transform | None = None,
    reused: bool = True,
) -> Transform:
    """Return the function `then(x @ weight.T + bias)`, computed in `dtype`.

    torch has no public call that packs a weight for oneDNN or fuses a GELU, so this is the only place that uses
    its private ones. If they are missing, or would not help, the public `linear` is used. Packing pays only for a
    weight that is `reused` many times.
    """
    weight = weight.to(dtype)
    bias = None if bias is None else bias.to(dtype, copy=True)
    private = torch.ops.mkldnn
    if (
        _prefers_onednn(weight)
        and hasattr(private, "_linear_pointwise")
        and hasattr(private, "_reorder_linear_weight")
    ):
        if reused:
            weight = private._reorder_linear_weight(weight.contiguous(), 1024)
        product = partial(private._linear_pointwise, W=weight, B=bias, scalars=[])
        if isinstance(then, GELUActivation):
            product = partial(product, attr="gelu", algorithm="none")
            then = None  # The GELU is fused into the product.
        else:
            product = partial(product, attr="none", algorithm="")
    else:
        product = partial(functional.linear, weight=weight.contiguous(), bias=bias)

    def apply(x: Tensor) -> Tensor:
        y: Tensor = product(x.to(dtype))
        return y if then is None else then(y)

    return apply


def without_cudnn_attention(device: torch.device) -> AbstractContextManager[object]:
    """Return a context in which cuDNN's attention is not used.

    cuDNN makes a plan for each new length, which takes far longer than the attention itself.
    """
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends) if device.type == "cuda" else nullcontext()


def attend(qkv: Tensor, lengths: Sequence[int]) -> Tensor:
    """Return self-attention within each of several sequences, which lie end to end and have these `lengths`.

    `qkv` has shape (frames, 3, heads, width), with its queries already scaled. The result is (frames, heads, width).
    """
    with without_cudnn_attention(qkv.device):
        if len(lengths) > 1 and prefers_batches(qkv.device):
            return _attend_padded(qkv, lengths)
        attended = torch.empty_like(qkv[:, 0])
        for sequence, out in zip(qkv.split(list(lengths)), attended.split(list(lengths)), strict=True):
            _attend_one(sequence, out)
        return attended


def _attend_padded(qkv: Tensor, lengths: Sequence[int]) -> Tensor:
    """Pad the sequences to one length, so that a single operation serves them all."""
    rows, is_frame, places = _padding(tuple(lengths), qkv.device)
    q, k, v = qkv[rows].permute(2, 0, 3, 1, 4)  # Each is (sequences, heads, longest, width).
    attended = functional.scaled_dot_product_attention(q, k, v, is_frame[:, None, None], scale=1.0)
    return attended.transpose(1, 2).flatten(0, 1)[places]


@lru_cache(maxsize=1)  # Every block asks for the same one.
def _padding(lengths: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the packed row of each padded place, whether the place is a real frame, and each packed row's place."""
    counts = torch.tensor(lengths)[:, None]
    steps = torch.arange(max(lengths))
    is_frame = steps < counts  # (sequences, longest)
    rows = torch.where(is_frame, counts.cumsum(0) - counts + steps, 0)
    places = is_frame.flatten().nonzero()[:, 0]
    return rows.to(device), is_frame.to(device), places.to(device)


def _attend_one(qkv: Tensor, out: Tensor) -> None:
    """Compute self-attention within one sequence, and write it to `out`."""
    if not _prefers_onednn(qkv) or len(qkv) < FEW_FRAMES:
        q, k, v = (qkv.float() if _prefers_onednn(qkv) else qkv).permute(1, 2, 0, 3)[:, None]
        out.copy_(functional.scaled_dot_product_attention(q, k, v, scale=1.0)[0].transpose(0, 1))
        return
    for head in range(qkv.shape[2]):
        q, k, v = qkv[:, :, head].transpose(0, 1).contiguous().float()
        keys = linear_kernel(k, None, torch.float32, reused=False)
        values = linear_kernel(v.T, None, torch.float32, reused=False)
        for queries, result in zip(q.split(QUERY_TILE), out[:, head].split(QUERY_TILE), strict=True):
            result.copy_(values(keys(queries).softmax(-1)))
