"""From samples to Whisper's layer 0. It costs little beside the blocks, so it always computes in float32."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from orfkit.cache.records import Floats
from orfkit.pipeline.encoders.network import TransformersNetwork, model_input


class WhisperStem:
    """Whisper's log-mel features, its two convolutions and its position embedding."""

    def __init__(self, plain: TransformersNetwork) -> None:
        self.first, self.second = plain.model.conv1, plain.model.conv2
        self.positions: Tensor = plain.model.embed_positions.weight
        self.extractor, self.shape = plain.extractor, plain.shape

    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        return lambda frames: model_input(self.extractor, self.shape, samples, frames).to(
            self.positions.device
        )

    def embed(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[int]]:
        sequences = []
        for mel in inputs:
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # TF32 would keep only 10 bits.
                x = functional.gelu(self.second(functional.gelu(self.first(mel))))[0].T  # (frames, dim)
            sequences.append(x + self.positions[: len(x)])
        return torch.cat(sequences), [len(x) for x in sequences]
