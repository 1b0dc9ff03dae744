"""The reference for the encoder's layers: transformers in float32, one file at a time."""

from typing import Any

import numpy as np
import torch

from orfkit.cache.records import Floats


@torch.inference_mode()
def plain_layers(model: Any, samples: Floats) -> Floats:
    """Run a `Wav2Vec2Model` on its own device, and return its hidden states as (layers + 1, frames, dim)."""
    normalised = torch.from_numpy((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))
    output = model(normalised[None].to(model.device), output_hidden_states=True)
    return torch.cat([*output.hidden_states[:-1], output.last_hidden_state]).float().cpu().numpy()


def squares(layers: Floats) -> Floats:
    """Return each layer's sum of squares: (layers, ...) → (layers,)."""
    return np.asarray(np.square(layers).reshape(len(layers), -1).sum(axis=1, dtype=np.float64))
