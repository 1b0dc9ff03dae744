"""A checksum of a checkpoint's tensors, which is the same whichever file format holds them."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from orfkit.cache import OrfkitError
from orfkit.cache.files import digest

# Versions of torch name the two parts of a weight-normalised layer differently.
RENAMED = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
# Some files hold these and some do not, and no encoder layer reads them.
UNUSED = ("masked_spec_embed", "proj_out.weight")


def tensors_checksum(files: Sequence[Path]) -> str:
    """Return a checksum of the name and float32 values of every tensor in these files."""
    checksums = {}
    for path in files:
        try:
            for name, values in _tensors(path):
                for new, old in RENAMED.items():
                    name = name.replace(new, old)
                if not name.endswith(UNUSED):
                    checksum = hashlib.sha256(np.ascontiguousarray(values, np.float32).data)
                    checksums[name] = checksum.hexdigest()
        except PermissionError:
            raise
        except Exception as error:  # Each format has errors of its own.
            raise OrfkitError(
                f"{path}: the weights cannot be read ({error}). Fetch the checkpoint again."
            ) from error
    return digest(sorted(checksums.items()))


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    if path.suffix == ".safetensors":
        with safe_open(path, "numpy") as file:
            names = file.keys()
            # NumPy reads these without torch, which takes seconds to import. It has no bfloat16.
            if all(file.get_slice(name).get_dtype() != "BF16" for name in names):
                yield from ((name, file.get_tensor(name)) for name in names)
                return
    import torch
    from safetensors.torch import load_file

    tensors = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    yield from ((name, tensor.detach().float().numpy()) for name, tensor in tensors.items())
