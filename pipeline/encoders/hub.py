"""Fetching a checkpoint from the Hugging Face hub, whose cache is shared and filled file by file."""

import fnmatch
import logging
from contextlib import suppress
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.output.formatting import size

BASE_MODEL = "facebook/wav2vec2-base-960h"
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # In the order that transformers prefers.
# Another program may have fetched the weights without these, and they change what orfkit computes.
SMALL_FILES = ("preprocessor_config.json", "vocab.json")

log = logging.getLogger(__name__)


class NotDownloaded(OrfkitError):
    """A model is neither on this machine nor to be had from the hub."""


def weight_files(folder: Path) -> list[Path]:
    """Return the files that transformers would load from this folder."""
    for pattern in WEIGHTS:
        if found := sorted(folder.glob(pattern)):
            return found
    return []


def download(name: str) -> Path:
    """Return the local folder of a model on the hub. The network is used only if some of its files are missing."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and weight_files(Path(config).parent):
            _fetch_missing_files(name, Path(config).parent)
            return Path(config).parent
        log.info("Downloading %s (%s), which is needed only once.", name, size(_weight_bytes(name)))
        for pattern in ("*.json", *WEIGHTS):
            folder = Path(snapshot_download(name, allow_patterns=[pattern]))
            if weight_files(folder):
                break
        _fetch_missing_files(name, folder)
    except OrfkitError:
        raise
    except Exception as error:  # The hub's errors share no base class across its versions.
        remedy = "Check the connection"
        if name != BASE_MODEL:
            remedy += f" and the name, try --model {BASE_MODEL}"
        raise NotDownloaded(
            f"{name}: no such folder, and it could not be downloaded ({type(error).__name__}). "
            f"{remedy}, or give the folder of a checkpoint."
        ) from error
    return folder


def _weight_bytes(name: str) -> int:
    """Return the size of the weights that will be fetched."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, model_info

    files = [file.rfilename for file in model_info(name).siblings or []]
    wanted: list[str] = next(filter(None, (fnmatch.filter(files, pattern) for pattern in WEIGHTS)), [])
    return sum(get_hf_file_metadata(hf_hub_url(name, file)).size or 0 for file in wanted)


def _fetch_missing_files(name: str, snapshot: Path) -> None:
    """Fetch each small file that the snapshot lacks. The hub's cache remembers those that do not exist."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    has_ctc_head = b"ForCTC" in (snapshot / "config.json").read_bytes()
    for file in SMALL_FILES:
        needed = has_ctc_head or file != "vocab.json"
        if not needed or try_to_load_from_cache(name, file, revision=snapshot.name) is not None:
            continue
        with suppress(EntryNotFoundError):
            try:
                hf_hub_download(name, file, revision=snapshot.name)
            except LocalEntryNotFoundError as error:
                raise OrfkitError(
                    f"{snapshot}: lacks the {file} of {name}, and it could not be downloaded. Connect to the "
                    "internet and run this again, or copy that file into this folder."
                ) from error
