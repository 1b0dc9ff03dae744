"""Finding and identifying a checkpoint, without loading it or torch."""

import json
import logging
import math
import string
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orfkit.cache import Model, OrfkitError
from orfkit.cache.files import checksum, digest
from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.encoder.fingerprint import tensors_checksum
from orfkit.pipeline.encoder.hub import BASE_MODEL as BASE_MODEL
from orfkit.pipeline.encoder.hub import download, weight_files

DEFAULT_MODEL = "facebook/wav2vec2-large-960h-lv60-self"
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
    vocabulary: tuple[str, ...]  # the CTC head's tokens; one that vocab.json lacks is called <its number>
    stride: int  # samples between frames
    window: int  # samples under one frame

    @property
    def spells_english(self) -> bool:
        return set(string.ascii_lowercase) <= {token.lower() for token in self.vocabulary}

    def frame_count(self, samples: int) -> int:
        return (samples - self.window) // self.stride + 1


def find_checkpoint(name: str) -> Checkpoint:
    """A local folder, or a model on the Hugging Face hub, which is downloaded once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder = folder.resolve()
        name = str(folder)
    else:
        folder = download(name)
    config, preprocessor = _json(folder / "config.json"), _json(folder / "preprocessor_config.json")
    preprocessor = preprocessor or _json(folder / "processor_config.json").get("feature_extractor", {})
    weights = weight_files(folder)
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
    architecture = [config[key] for key in ARCHITECTURE]
    with ThreadPoolExecutor() as pool:
        files = pool.map(checksum, weights)
        tensors = tensors_checksum(weights)
    model = Model(
        name=name,
        fingerprint=digest([list(files), architecture, normalise]),
        weights=digest([tensors, architecture, normalise]),
        layers=config["num_hidden_layers"],
        dim=config["hidden_size"],
        front_end_norm=config["feat_extract_norm"],
        pre_norm=config["do_stable_layer_norm"],
    )
    vocabulary = _json(folder / "vocab.json") | _json(folder / "added_tokens.json")
    tokens = {number: token for token, number in vocabulary.items() if isinstance(number, int)}
    if not tokens and "ForCTC" in "".join(config.get("architectures") or ()):
        log.warning(
            "%s: has a CTC head but no vocab.json, so there will be no WCPM or word times. Copy the model's "
            "vocab.json into that folder and run this again.",
            folder,
        )
    names = tuple(tokens.get(number, f"<{number}>") for number in range(config.get("vocab_size", 0)))
    kernels, strides = config["conv_kernel"], config["conv_stride"]
    window = 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
    return Checkpoint(folder, model, normalise, names, math.prod(strides), window)


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise OrfkitError(f"{path}: not valid JSON ({error}). Fetch the checkpoint again.") from error
