"""The listener's two heads on Whisper's frozen layers: phones, and a few values that tell voices apart."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

PHONE_LAYERS, VOICE_LAYER = (8, 10, 12), 2
HIDDEN, KERNEL = 256, 5
VOICE_VALUES = 24
CLIP = 6  # A standardised input is clipped at this many SDs, since a few of Whisper's channels have huge outliers.


class PhoneHead(nn.Module):
    """A linear layer and two residual convolutions, which give CTC log-probabilities for each frame."""

    centre: Tensor
    scale: Tensor

    def __init__(self, dim: int, tokens: int) -> None:
        super().__init__()
        width = dim * len(PHONE_LAYERS)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.projection = nn.Linear(width, HIDDEN)
        self.norms = nn.ModuleList(nn.LayerNorm(HIDDEN) for _ in range(3))
        self.convolutions = nn.ModuleList(nn.Conv1d(HIDDEN, HIDDEN, KERNEL, padding="same") for _ in range(2))
        self.dropout = nn.Dropout(0.15)
        self.output = nn.Linear(HIDDEN, tokens)

    def forward(self, layers: Tensor) -> Tensor:
        """Take (frames, width), with the layers side by side, and return (frames, tokens)."""
        x = self.projection((layers - self.centre).div_(self.scale).clamp_(-CLIP, CLIP))
        for norm, convolution in zip(self.norms, self.convolutions, strict=False):
            x = x + convolution(self.dropout(functional.gelu(norm(x))).T).T
        logits: Tensor = self.output(self.dropout(functional.gelu(self.norms[-1](x))))
        return logits.log_softmax(-1)


class ListenerHeads(nn.Module):
    layers = (VOICE_LAYER, *PHONE_LAYERS)

    def __init__(self, dim: int, tokens: int) -> None:
        super().__init__()
        self.phones = PhoneHead(dim, tokens)
        self.voice = nn.Linear(dim, VOICE_VALUES)  # A linear discriminant of speakers.

    @classmethod
    def load(cls, path: Path) -> "ListenerHeads":
        weights = load_file(path)
        heads = cls(dim=weights["voice.weight"].shape[1], tokens=len(weights["phones.output.bias"]))
        heads.load_state_dict(weights)
        return heads.eval().requires_grad_(False)

    def forward(self, layers: Mapping[int, Tensor], lengths: Sequence[int]) -> dict[str, Tensor]:
        """Return the contours `phones` and `voice`. Each layer has inputs of these `lengths` end to end."""
        joined = torch.cat([layers[number] for number in PHONE_LAYERS], dim=1)
        phones = torch.cat([self.phones(own) for own in joined.split(list(lengths))])
        return {"phones": phones, "voice": self.voice(layers[VOICE_LAYER])}
