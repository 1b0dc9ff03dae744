"""Matrix products and attention, by the quickest route on each device."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.activations import GELUActivation

Activation = Callable[[Tensor], Tensor]

# torch sends float32 products and attention to MKL, which leaves an AMD processor's AVX-512 unused and so runs at
# half oneDNN's speed. Without AVX-512, MKL is a quarter quicker.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# oneDNN and torch each keep a compiled kernel for the last 1,024 shapes. Most of ours never recur, and
# would hold gigabytes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "48")
QUERY_TILE = 256  # rows of attention scores computed at once, so that they stay in the processor's cache


def _onednn(tensor: Tensor) -> bool:
    return ONEDNN and tensor.device.type == "cpu"


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, then: Activation | None = None) -> Tensor:
    """`then(x @ weight.T + bias)` in the weight's precision."""
    x = x.to(weight.dtype)
    y: Tensor
    if _onednn(x):
        if isinstance(then, GELUActivation):
            y = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu", [], "none")
            then = None
        else:
            y = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    else:
        y = functional.linear(x, weight, bias)
    return then(y) if then else y


class Linear:
    """A linear layer whose weight is laid out once for the device's kernels."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, then: Activation | None = None
    ) -> None:
        self.weight, self.then = weight.to(dtype).contiguous(), then
        self.bias = None if bias is None else bias.to(dtype, copy=True)
        if _onednn(weight):
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, self.then)


def without_planning(device: torch.device) -> AbstractContextManager[object]:
    """cuDNN's attention makes a plan for each new length, which takes far longer than the attention does."""
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(backends) if device.type == "cuda" else nullcontext()


def attend(qkv: Tensor, out: Tensor) -> None:
    """Self-attention within one recording: (frames, 3, heads, width), queries scaled → (frames, heads, width)."""
    if not _onednn(qkv) or len(qkv) < QUERY_TILE:
        q, k, v = (qkv.float() if _onednn(qkv) else qkv).permute(1, 2, 0, 3)[:, None]
        out.copy_(functional.scaled_dot_product_attention(q, k, v, scale=1.0)[0].transpose(0, 1))
        return
    for head in range(qkv.shape[2]):
        q, k, v = qkv[:, :, head].unbind(1)
        keys, values = Linear(k, None, torch.float32), Linear(v.T, None, qkv.dtype)
        for queries, result in zip(q.split(QUERY_TILE), out[:, head].split(QUERY_TILE), strict=True):
            result.copy_(values(keys(queries).softmax(-1)))
