"""Choosing the device to compute on, and the floating-point type that is fastest on it."""

import logging
import os
import warnings

import torch

from orfkit.cache import OrfkitError

# On these, launching an operation costs more than computing it, so a whole batch goes through each one.
BATCHING_DEVICE_TYPES = {"cuda"}

log = logging.getLogger(__name__)


def choose_device(name: str | None) -> torch.device:
    """Return the named device. For None or "auto", return a working GPU if there is one, and otherwise the CPU."""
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
    """Return why a GPU cannot compute, or "" if it can.

    torch reports a GPU as available even if it has no kernels for it, so this runs a tiny computation.
    """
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


def prefers_batches(device: torch.device) -> bool:
    """Return whether a device is quickest on a few large operations. A CPU prefers small ones that fit its cache."""
    return device.type in BATCHING_DEVICE_TYPES


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if the device multiplies it natively, and otherwise float32, which is then faster."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        # This variable can keep oneDNN from using the processor's bfloat16 instructions.
        allowed = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
        capped = allowed.startswith(("SSE", "AVX2")) or allowed in ("AVX", "AVX512_CORE", "AVX512_CORE_VNNI")
        native = torch.backends.mkldnn.is_available() and cpu_has_bfloat16() and not capped
    return torch.bfloat16 if native else torch.float32


def cpu_has_bfloat16() -> bool:
    """Return whether the CPU has AVX-512's bfloat16 instructions. Older torch has only a private call for this."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cpu._is_avx512_bf16_supported())
