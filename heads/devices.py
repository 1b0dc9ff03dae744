"""Which device to compute on, and what it is quick at."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from orfkit.cache import OrfkitError

log = logging.getLogger(__name__)


def choose_device(name: str | None) -> torch.device:
    """The named device or, with no name, a GPU if there is one."""
    if name in (None, "auto"):
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if fault := _gpu_fault("cuda"):
            log.warning("Using the CPU, because %s", fault)
            return torch.device("cpu")
        return torch.device("cuda")
    available = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in available:
        raise OrfkitError(f"--device {name}: no such device here. Use {' or '.join(available)}.")
    if name != "cpu" and (fault := _gpu_fault(str(name))):
        raise OrfkitError(f"--device {name}: {fault} Or use --device cpu.")
    return torch.device(str(name))


def _gpu_fault(name: str) -> str:
    """Return why a GPU cannot compute, if it cannot. torch calls a card available that it has no kernels for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        return (
            f"torch {torch.__version__} cannot compute on this GPU ({cause}). Install a build of torch that "
            "supports the card, from pytorch.org."
        )
    return ""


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
