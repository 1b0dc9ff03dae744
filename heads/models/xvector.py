"""The x-vector family of Sammit et al.: one residual trunk of separable convolutions under five poolings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.head import Options
from orfkit.heads.models.neural import Neural, Rows
from orfkit.heads.models.xvector_layers import Conv, NormReluConv, SeparableConv
from orfkit.heads.models.xvector_pooling import POOLINGS
from orfkit.heads.training.layer_weights import describe_layer
from orfkit.heads.training.loop import Schedule
from orfkit.heads.training.modules import DenseStack, WeightedLayers
from orfkit.heads.training.rating_scale import State
from orfkit.heads.training.sequences import Sequences, layer_sequences, spool

INPUTS = {"voicing": "the eGeMAPS voicing descriptors", "egemaps": "all 25 eGeMAPS descriptors", "layers": ""}
VOICING = (
    "F0semitoneFrom27.5Hz_sma3nz",
    *(f"F{n}{what}_sma3nz" for n in (1, 2, 3) for what in ("frequency", "bandwidth")),
)
CHANNELS, HIDDEN, RESIDUAL_BLOCKS = 48, 64, 4
GAP = 4  # The steps between two packed recordings. It is even to suit the stride, and exceeds half a kernel.
ROUNDING = 256  # A packed batch is a multiple of this many steps, since each new shape needs new kernels.
GROUP = 64  # This many recordings go through the network at once.


class XVectorNetwork(nn.Module):
    """The paper's Fig. 1: a trunk of separable convolutions, a pooling over time, and dense layers."""

    def __init__(self, layers: int, step_width: int, pooling: str, length: int, outputs: int) -> None:
        """Build the network. `step_width` counts the values in one 40 ms step, and `length` goes to the `Pooling`."""
        super().__init__()
        self.length = length
        self.weighted_layers = WeightedLayers(layers)
        self.stem = nn.Linear(step_width, CHANNELS)
        self.trunk = nn.ModuleList(
            NormReluConv(CHANNELS, SeparableConv(CHANNELS)) for _ in range(RESIDUAL_BLOCKS + 1)
        )
        self.downsample = Conv(CHANNELS, CHANNELS, stride=2)
        self.pooling = POOLINGS[pooling](CHANNELS, length)
        self.embedding = DenseStack([self.pooling.width + 1, HIDDEN])
        self.residual = DenseStack([HIDDEN, HIDDEN])
        self.output = nn.Linear(HIDDEN, outputs)

    def forward(self, batch: "PackedBatch", random: torch.Generator | None = None) -> Tensor:
        """Return (recordings, outputs)."""
        x = self.stem(self.weighted_layers(batch.frames).reshape(1, batch.mask.shape[1], -1))
        *residual_blocks, last_block = self.trunk
        for block in residual_blocks:
            x = x + block(x, batch.mask)
        steps, mask = batch.unpack(self.downsample(last_block(x, batch.mask), batch.mask))
        # Pooling hides how long a recording is, so its length is given as one more value.
        log_length = 2 * (3 * mask.sum(1) / self.length).log()
        hidden = self.embedding(torch.cat([self.pooling(steps, mask), log_length], dim=-1), random)
        outputs: Tensor = self.output(hidden + self.residual(hidden, random))
        return outputs


@dataclass(frozen=True)
class PackedBatch:
    """Recordings end to end, with masked gaps between them, so that the trunk wastes no work on padding."""

    frames: Tensor  # (all frames, layers, dim)
    mask: Tensor  # (1, steps, 1)
    starts: Ints  # Each recording's first step.
    lengths: Ints  # In steps.

    def unpack(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Take (1, half the steps, channels). Return (recordings, time, channels), padded, and its mask."""
        time = np.arange(math.ceil(self.lengths.max() / 32) * 16)
        inside = time < (self.lengths[:, None] + 1) // 2
        places = torch.tensor((self.starts[:, None] // 2 + time) * inside, device=x.device)
        steps = x[0].index_select(0, places.flatten()).view(*places.shape, -1)
        return steps, torch.tensor(inside[..., None], dtype=x.dtype, device=x.device)


class XVector(Neural):
    """The head that trains one `XVectorNetwork`, on eGeMAPS descriptors or on layer frames."""

    accepts: ClassVar[frozenset[str]] = frozenset({"loss", "pooling", "input"})
    defaults: ClassVar[Mapping[str, str]] = {"loss": "cce", "pooling": "stats", "input": "egemaps"}
    schedule = Schedule(
        learning_rate=3e-3,
        weight_decay=0.1,
        batch=32,
        patience=5,
        min_gain=0.002,
        max_epochs=40,
        averaging=0.98,
    )

    def __init__(self, options: Options, device: str = "cpu") -> None:
        super().__init__(options, device)
        for name, value, choices in (
            ("pooling", options.pooling, POOLINGS),
            ("input", options.input, INPUTS),
        ):
            if value not in choices:
                raise OrfkitError(f"--{name} {value}: give one of {', '.join(choices)}.")
        self.reads_layers = self.reads_frames = options.input == "layers"
        self.reads_egemaps = not self.reads_layers
        self.frames_in_step = 2 if self.reads_layers else 4  # A step is 40 ms.

    def inputs(self, cache: FeatureCache) -> Sequences:
        if self.reads_layers:
            return layer_sequences(cache.frames, cache, self.options.layer, self.options.layer != "learned")
        versions = 1 + cache.listing.copies

        def read(item: int) -> Floats:
            contour = cache.descriptors(cache.ids[item // versions], item % versions)
            names = VOICING if self.options.input == "voicing" else contour.names
            return contour.values[:, None, [contour.names.index(name) for name in names]]

        everything = spool(Sequences(read, np.arange(len(cache) * versions), len(read(0))), cache.path)
        return replace(everything, rows=np.arange(len(cache)), versions=versions)

    def describe(self) -> str:
        source = INPUTS[self.options.input] or describe_layer(self.options.layer)
        pooling = self.options.pooling
        return f"X-vector trunk, {pooling} pooling ({POOLINGS[pooling].paper_name}) on {source}"

    def member_rows(self, x: Sequences, labels: Labels) -> list[Rows]:
        """Return the rows of a single member.

        A recording of a rare level is repeated in each epoch, at most once for each of its versions (the original and
        its augmented copies).
        """
        train, validation = super().member_rows(x, labels)[0]
        if labels.levels:
            _, level, counts = np.unique(
                labels.target[train.numpy()], return_inverse=True, return_counts=True
            )
            repeats = np.minimum(x.versions, counts.max() // counts)[level]
            train = train.repeat_interleave(torch.tensor(repeats))
        return [(train, validation)]

    def measure_inputs(self, x: Sequences) -> State:
        sample = [(len(sequence), sequence[:: len(sequence) // 50 + 1].copy()) for sequence in x.sample()]
        frames = np.concatenate([some for _, some in sample])
        longest = max(length for length, _ in sample)
        return {
            "centre": frames.mean(axis=0),
            "scale": frames.mean(axis=1).std(axis=0) + np.float32(1e-6),
            "length": np.array([math.ceil(longest / self.frames_in_step / 2)]),
        }

    def build(self) -> XVectorNetwork:
        layers, dim = self.state["centre"].shape
        length = int(self.state["length"][0])
        return XVectorNetwork(
            layers, self.frames_in_step * dim, self.options.pooling, length, self.output_count
        )

    def run(
        self, network: XVectorNetwork, rows: Tensor, x: Sequences, random: torch.Generator | None
    ) -> Tensor:
        versions = torch.zeros_like(rows)
        if random is not None:
            # Every level gets copies as well as originals, or added noise would be a sign of a rare one.
            versions = torch.randint(x.versions, rows.shape, generator=random)
        groups = torch.stack([rows, versions], dim=1).split(GROUP)
        return torch.cat(
            [network(self._pack([x.read(*item) for item in group.tolist()]), random) for group in groups]
        )

    def _pack(self, sequences: list[Floats]) -> PackedBatch:
        lengths = np.array([math.ceil(len(sequence) / self.frames_in_step) for sequence in sequences])
        *starts, end = np.cumsum([0, *(lengths + lengths % 2 + GAP)])
        steps = math.ceil(end / ROUNDING) * ROUNDING
        frames = np.tile(self.state["centre"], (steps * self.frames_in_step, 1, 1))
        mask = np.zeros((1, steps, 1), np.float32)
        for sequence, start, length in zip(sequences, starts, lengths, strict=True):
            frames[start * self.frames_in_step :][: len(sequence)] = sequence
            mask[0, start : start + length] = 1
        scaled = self.scaled(frames).clamp_(-6, 6)
        return PackedBatch(scaled, torch.from_numpy(mask).to(self.device), np.array(starts), lengths)
