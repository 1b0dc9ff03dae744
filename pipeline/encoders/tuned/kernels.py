"""Matrix products and attention, by the quickest route on each device."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.activations import GELUActivation

Transform = Callable[[Tensor], Tensor]

# torch sends float32 products and attention to MKL, which leaves an AMD processor's AVX-512 unused and so runs at
# half oneDNN's speed. Without AVX-512, MKL is a quarter quicker.
PREFER_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# oneDNN and torch each keep a compiled kernel for the last 1,024 shapes. Most of ours never recur, and those
# kernels would hold gigabytes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "48")
# This many rows of attention scores are computed at once, so that they stay in the CPU's cache.
QUERY_TILE = 256


def _prefers_onednn(tensor: Tensor) -> bool:
    return PREFER_ONEDNN and tensor.device.type == "cpu"


def linear_kernel(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype, then: Transform | None = None
) -> Transform:
    """Return the function `then(x @ weight.T + bias)`, computed in `dtype`.

    torch has no public call that packs a weight for oneDNN or fuses a GELU, so this is the only place that uses
    its private ones. If they are missing, or would not help, the public `linear` is used.
    """
    weight = weight.to(dtype).contiguous()
    bias = None if bias is None else bias.to(dtype, copy=True)
    private = torch.ops.mkldnn
    if (
        _prefers_onednn(weight)
        and hasattr(private, "_linear_pointwise")
        and hasattr(private, "_reorder_linear_weight")
    ):
        product = partial(
            private._linear_pointwise, W=private._reorder_linear_weight(weight, 1024), B=bias, scalars=[]
        )
        if isinstance(then, GELUActivation):
            product = partial(product, attr="gelu", algorithm="none")
            then = None  # The GELU is fused into the product.
        else:
            product = partial(product, attr="none", algorithm="")
    else:
        product = partial(functional.linear, weight=weight, bias=bias)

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


def attend(qkv: Tensor, out: Tensor) -> None:
    """Compute self-attention within one recording, and write it to `out`.

    `qkv` has shape (frames, 3, heads, width), with its queries already scaled. `out` has shape (frames, heads,
    width).
    """
    if not _prefers_onednn(qkv) or len(qkv) < QUERY_TILE:
        q, k, v = (qkv.float() if _prefers_onednn(qkv) else qkv).permute(1, 2, 0, 3)[:, None]
        out.copy_(functional.scaled_dot_product_attention(q, k, v, scale=1.0)[0].transpose(0, 1))
        return
    for head in range(qkv.shape[2]):
        q, k, v = qkv[:, :, head].unbind(1)
        keys, values = linear_kernel(k, None, torch.float32), linear_kernel(v.T, None, qkv.dtype)
        for queries, result in zip(q.split(QUERY_TILE), out[:, head].split(QUERY_TILE), strict=True):
            result.copy_(values(keys(queries).softmax(-1)))
