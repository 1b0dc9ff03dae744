"""Loading a checkpoint's weights into transformers' modules."""

from typing import Any

import torch
from transformers import Wav2Vec2ForCTC
from transformers.utils import logging

from orfkit.cache import OrfkitError
from orfkit.pipeline.encoder.checkpoint import Checkpoint

CTC_HEAD = {"lm_head.weight", "lm_head.bias"}
TRAINING_ONLY = {"wav2vec2.masked_spec_embed"}


def load_weights(checkpoint: Checkpoint) -> tuple[Any, torch.nn.Linear | None]:
    """The `Wav2Vec2Model` and its CTC head, if it has one. transformers would invent missing weights."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        loaded: Any = Wav2Vec2ForCTC.from_pretrained(
            checkpoint.folder, dtype=torch.float32, output_loading_info=True
        )
    except Exception as error:  # each weights format has errors of its own
        raise OrfkitError(
            f"{checkpoint.folder}: the weights cannot be loaded ({error}). Fetch the checkpoint again."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    model, report = loaded
    missing = set(report["missing_keys"]) - TRAINING_ONLY
    if missing and missing != CTC_HEAD:
        raise OrfkitError(
            f"{checkpoint.folder}: {len(missing)} weights are missing, such as {max(missing)}. "
            "Fetch the checkpoint again."
        )
    model.eval().requires_grad_(False)
    return model.wav2vec2, None if missing else model.lm_head
