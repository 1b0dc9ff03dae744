"""Which device to compute on, and what it is quick at."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from orfkit.cache import OrfkitError


def choose_device(name: str | None) -> torch.device:
    """The named device or, with no name, a GPU if there is one."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    available = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in available:
        raise OrfkitError(f"--device {name}: no such device here. Use {' or '.join(available)}.")
    return torch.device(str(name))


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        # oneDNN calls any AVX-512 processor supported, and the processor knows nothing of a cap on oneDNN.
        native = (
            torch.backends.mkldnn.is_available()
            and torch.cpu._is_avx512_bf16_supported()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
            and os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() not in ("AVX512_CORE", "AVX512_CORE_VNNI")
        )
    return torch.bfloat16 if native else torch.float32


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Give each torch operation this many threads. More threads than cores cost several-fold."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count))
    try:
        yield
    finally:
        torch.set_num_threads(before)
