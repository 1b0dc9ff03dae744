"""Finding and identifying a checkpoint, without loading it or torch."""

import json
import logging
import string
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orfkit.cache import Model, OrfkitError
from orfkit.cache.files import checksum, digest
from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.encoders.families import FAMILIES
from orfkit.pipeline.encoders.families.listener import LISTENER, LISTENER_ENCODER, WITHOUT_HEADS
from orfkit.pipeline.encoders.fingerprint import tensors_checksum
from orfkit.pipeline.encoders.hub import BASE_MODEL, download, weight_files
from orfkit.pipeline.encoders.shape import Shape

DEFAULT_MODEL = "facebook/wav2vec2-large-960h-lv60-self"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint on disk, described without loading it."""

    folder: Path
    model: Model
    model_type: str  # Its family's key in `FAMILIES`.
    shape: Shape
    # These are the CTC head's tokens. One that vocab.json lacks is named by its number, such as "<31>".
    vocabulary: tuple[str, ...]

    @property
    def spells_english(self) -> bool:
        """Whether the CTC vocabulary has all the letters from a to z."""
        return set(string.ascii_lowercase) <= {token.lower() for token in self.vocabulary}

    @property
    def hears_english(self) -> bool:
        """Whether a reading can be followed by its letters or its phones."""
        return self.spells_english or self.model_type == LISTENER

    @cached_property
    def contour_names(self) -> dict[str, tuple[str, ...]]:
        """The column names of each contour that its heads may give."""
        return {"log_probs": self.vocabulary, **FAMILIES[self.model_type].contour_names()}


def find_listener(encoder: str = LISTENER_ENCODER, family: str = LISTENER) -> Checkpoint:
    """Return the listener, or with `WITHOUT_HEADS` as the `family` its bare encoder. `encoder` may be a folder."""
    checkpoint = find_checkpoint(encoder, family)
    return replace(checkpoint, model=replace(checkpoint.model, name=family))


def find_checkpoint(name: str, family: str | None = None) -> Checkpoint:
    """Return the checkpoint in a local folder, or a model on the Hugging Face hub, which is downloaded once.

    `family` is a key of `FAMILIES` to run it as, in place of its own model type.
    """
    if name in (LISTENER, WITHOUT_HEADS):
        return find_listener(family=name)
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder = folder.resolve()
        name = str(folder)
    else:
        folder = download(name)
    config = _json(folder / "config.json")
    weights = weight_files(folder)
    if config.get("model_type") not in FAMILIES or not weights:
        known = ", ".join(kind for kind in FAMILIES if kind not in (LISTENER, WITHOUT_HEADS))
        raise OrfkitError(
            f"{name}: not a speech encoder that orfkit knows. It needs its weights beside a config.json whose "
            f"model_type is one of {known}. Try --model {BASE_MODEL}."
        )
    config["model_type"] = family or config["model_type"]
    shape = _shape(name, folder, config)
    with ThreadPoolExecutor() as pool:
        files = pool.map(checksum, weights)
        tensors = tensors_checksum(weights)
    model = Model(
        name=name,
        fingerprint=digest([list(files), *shape.settings]),
        weights=digest([tensors, *shape.settings]),
        layers=shape.layers,
        dim=shape.dim,
        front_end_norm=shape.front_end_norm,
        pre_norm=shape.pre_norm,
    )
    return Checkpoint(folder, model, config["model_type"], shape, _vocabulary(folder, config))


def _shape(name: str, folder: Path, config: Mapping[str, Any]) -> Shape:
    preprocessor = _json(folder / "preprocessor_config.json")
    preprocessor = preprocessor or _json(folder / "processor_config.json").get("feature_extractor", {})
    if preprocessor.get("sampling_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise OrfkitError(f"{name}: only 16 kHz checkpoints are supported. Try --model {BASE_MODEL}.")
    try:
        return FAMILIES[config["model_type"]].shape(config, preprocessor)
    except KeyError as error:
        raise OrfkitError(
            f"{name}: its config.json lacks {error}. Fetch it again, or try --model {BASE_MODEL}."
        ) from error
    except ValueError as error:
        raise OrfkitError(f"{name}: not supported, because {error}. Try --model {BASE_MODEL}.") from error


def _vocabulary(folder: Path, config: Mapping[str, Any]) -> tuple[str, ...]:
    architecture = "".join(config.get("architectures") or ())
    if "ForConditionalGeneration" in architecture or config.get("is_encoder_decoder"):
        return ()  # Its vocabulary is the decoder's.
    numbers = _json(folder / "vocab.json")
    if isinstance(numbers.get("eng"), dict):
        numbers = numbers["eng"]  # MMS has a vocabulary for each language, and its weights are for English.
    numbers |= _json(folder / "added_tokens.json")
    tokens = {number: token for token, number in numbers.items() if isinstance(number, int)}
    if not tokens and "ForCTC" in architecture:
        log.warning(
            "%s: has a CTC head but no vocab.json, so there will be no WCPM or word times. Copy the model's "
            "vocab.json into that folder and run this again.",
            folder,
        )
    return tuple(tokens.get(number, f"<{number}>") for number in range(config.get("vocab_size") or 0))


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise OrfkitError(f"{path}: not valid JSON ({error}). Fetch the checkpoint again.") from error
