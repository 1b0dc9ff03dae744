"""Finding and identifying a checkpoint, without loading it or torch."""

import json
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orfkit.cache import Model, OrfkitError
from orfkit.cache.files import checksum, digest
from orfkit.cache.records import SAMPLE_RATE

DEFAULT_MODEL = "facebook/wav2vec2-large-960h-lv60-self"
BASE_MODEL = "facebook/wav2vec2-base-960h"
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # in the order that transformers prefers
# With the weights, these decide the output. The rest of a configuration is about training.
ARCHITECTURE = (
    "conv_stride",
    "do_stable_layer_norm",
    "feat_extract_activation",
    "feat_extract_norm",
    "hidden_act",
    "layer_norm_eps",
    "num_attention_heads",
    "num_hidden_layers",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    model: Model
    normalise: bool  # whether a waveform is brought to zero mean and unit variance
    tokens: dict[int, str]  # the CTC vocabulary, where the checkpoint lists one
    stride: int  # samples between frames
    window: int  # samples under one frame

    def frame_count(self, samples: int) -> int:
        return (samples - self.window) // self.stride + 1


def find_checkpoint(name: str) -> Checkpoint:
    """A local folder, or a model on the Hugging Face hub, which is downloaded once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder = folder.resolve()
        name = str(folder)
    else:
        folder = _download(name)
    config, preprocessor = _json(folder / "config.json"), _json(folder / "preprocessor_config.json")
    preprocessor = preprocessor or _json(folder / "processor_config.json").get("feature_extractor", {})
    weights = _weights(folder)
    if config.get("model_type") != "wav2vec2" or not weights or any(k not in config for k in ARCHITECTURE):
        raise OrfkitError(
            f"{name}: not a wav2vec2 checkpoint, which has a config.json of model_type 'wav2vec2' and "
            f"its weights beside it. Try --model {BASE_MODEL}."
        )
    if config.get("add_adapter") or config.get("adapter_attn_dim"):
        raise OrfkitError(f"{name}: checkpoints with adapters are not supported. Try --model {BASE_MODEL}.")
    if preprocessor.get("sampling_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise OrfkitError(f"{name}: only 16 kHz checkpoints are supported. Try --model {BASE_MODEL}.")
    normalise = bool(preprocessor.get("do_normalize", True))
    identity = [[checksum(path) for path in weights], [config[key] for key in ARCHITECTURE], normalise]
    model = Model(
        name=name,
        fingerprint=digest(identity),
        layers=config["num_hidden_layers"],
        dim=config["hidden_size"],
        front_end_norm=config["feat_extract_norm"],
        pre_norm=config["do_stable_layer_norm"],
    )
    vocabulary = _json(folder / "vocab.json") | _json(folder / "added_tokens.json")
    tokens = {number: token for token, number in vocabulary.items() if isinstance(number, int)}
    kernels, strides = config["conv_kernel"], config["conv_stride"]
    window = 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
    return Checkpoint(folder, model, normalise, tokens, math.prod(strides), window)


def _weights(folder: Path) -> list[Path]:
    return next((found for pattern in WEIGHTS if (found := sorted(folder.glob(pattern)))), [])


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise OrfkitError(f"{path}: not valid JSON ({error}). Fetch the checkpoint again.") from error


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _weights(Path(config).parent):
            return Path(config).parent  # no network once it is here
        log.info("Downloading %s", name)
        # The small files come first, so that the weights being here means that everything is.
        for pattern in ("*.json", *WEIGHTS):
            folder = Path(snapshot_download(name, allow_patterns=[pattern]))
            if _weights(folder):
                break
    except Exception as error:  # the hub's errors share no base class across its versions
        remedy = "Check the connection" if name == BASE_MODEL else f"Try --model {BASE_MODEL}"
        raise OrfkitError(
            f"{name}: no such folder, and it could not be downloaded ({type(error).__name__}). "
            f"{remedy}, or give the folder of a checkpoint."
        ) from error
    return folder
