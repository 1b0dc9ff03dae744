"""The x-vector family of Sammit et al.: one residual trunk of separable convolutions under five poolings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats
from orfkit.heads import convolutions as blocks
from orfkit.heads import dense
from orfkit.heads.dense import Weights
from orfkit.heads.head import Options
from orfkit.heads.layers import describe_layer
from orfkit.heads.neural import Neural, mix_layers
from orfkit.heads.pooling import POOLINGS, pool, pooling_weights
from orfkit.heads.sequences import Sequences, layer_sequences, spool
from orfkit.heads.study import Labels
from orfkit.heads.training import Schedule

INPUTS = {"voicing": "the eGeMAPS voicing descriptors", "egemaps": "all 25 eGeMAPS descriptors", "layers": ""}
VOICING = (
    "F0semitoneFrom27.5Hz_sma3nz",
    *(f"F{n}{what}_sma3nz" for n in (1, 2, 3) for what in ("frequency", "bandwidth")),
)
CHANNELS, HIDDEN, BLOCKS = 48, 64, 4
GAP = 4  # steps between packed recordings: even, for the stride, and more than half a kernel
ROUNDING = 256  # steps; few shapes mean few kernels to compile
GROUP = 64  # recordings that go through the network at once


class XVector(Neural):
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
        self.stacked = 2 if self.reads_layers else 4  # frames that make one step of 40 ms

    def inputs(self, cache: FeatureCache) -> Sequences:
        if self.reads_layers:
            return layer_sequences(cache.frames, cache, self.options.layer, self.options.layer != "learned")
        versions = 1 + cache.index.copies

        def read(item: int) -> Floats:
            contour = cache.descriptors(cache.ids[item // versions], item % versions)
            names = VOICING if self.options.input == "voicing" else contour.names
            return contour.values[:, None, [contour.names.index(name) for name in names]]

        everything = spool(Sequences(read, np.arange(len(cache) * versions), len(read(0))), cache.path)
        return replace(everything, rows=np.arange(len(cache)), versions=versions)

    def describe(self) -> str:
        source = INPUTS[self.options.input] or describe_layer(self.options.layer)
        return (
            f"X-vector trunk, {self.options.pooling} pooling ({POOLINGS[self.options.pooling]}) on {source}"
        )

    def _members(self, x: Sequences, labels: Labels) -> list[tuple[Tensor, Tensor]]:
        """One member. An epoch has a recording of a rare level up to once for each of its versions."""
        train, validation = super()._members(x, labels)[0]
        if labels.levels:
            _, level, counts = np.unique(
                labels.target[train.numpy()], return_inverse=True, return_counts=True
            )
            train = train.repeat_interleave(
                torch.tensor(np.minimum(x.versions, counts.max() // counts)[level])
            )
        return [(train, validation)]

    def _begin(self, x: Sequences, members: int, outputs: int, random: torch.Generator) -> Weights:
        sample = [(len(sequence), sequence[:: len(sequence) // 50 + 1].copy()) for sequence in x.sample()]
        frames = np.concatenate([some for _, some in sample])
        length = math.ceil(max(length for length, _ in sample) / self.stacked / 2)
        self.state["centre"], self.state["scale"] = (
            frames.mean(axis=0),
            frames.mean(axis=1).std(axis=0) + np.float32(1e-6),
        )
        self.state["length"] = np.array([length])
        weights = dense.linear_weights("stem", 1, self.stacked * frames.shape[2], CHANNELS, random)
        for i in range(BLOCKS + 1):
            weights |= blocks.norm_weights(f"trunk.{i}", CHANNELS) | blocks.separable_weights(
                f"trunk.{i}", CHANNELS, random
            )
        weights |= blocks.conv_weights("trunk.stride", CHANNELS, CHANNELS, random)
        pooling, width = pooling_weights(self.options.pooling, CHANNELS, length, random)
        weights |= pooling | dense.stack_weights("embedding", 1, (width + 1, HIDDEN), random)
        weights |= dense.stack_weights("residual", 1, (HIDDEN, HIDDEN), random)
        return weights | dense.linear_weights("output", 1, HIDDEN, outputs, random)

    def _forward(
        self, x: Sequences, weights: Weights, rows: Tensor, random: torch.Generator | None
    ) -> Tensor:
        # Every level gets copies as well as originals, or added noise would be a sign of a rare one.
        versions = (
            torch.zeros_like(rows)
            if random is None
            else torch.randint(x.versions, rows.shape, generator=random)
        )
        pooled = []
        for group in torch.stack([rows[0], versions[0]], dim=1).split(GROUP):
            steps, mask = self._trunk([x.read(*item) for item in group.tolist()], weights, random is not None)
            length = int(self.state["length"][0])
            vector = pool(self.options.pooling, weights, steps, mask, length, random is not None)
            pooled.append(
                torch.cat([vector, 2 * (3 * mask.sum(1) / length).log()], dim=-1)
            )  # pooling hides the length
        hidden = dense.stack(weights, "embedding", torch.cat(pooled)[None], random)
        return dense.linear(weights, "output", hidden + dense.stack(weights, "residual", hidden, random))

    def _trunk(self, sequences: list[Floats], weights: Weights, training: bool) -> tuple[Tensor, Tensor]:
        """Steps of 80 ms and their mask. The recordings go through end to end, with masked gaps between them."""
        lengths = np.array([math.ceil(len(sequence) / self.stacked) for sequence in sequences])
        starts = np.cumsum([0, *(lengths + lengths % 2 + GAP)])
        total = math.ceil(starts[-1] / ROUNDING) * ROUNDING
        packed, real = (
            np.tile(self.state["centre"], (total * self.stacked, 1, 1)),
            np.zeros((1, total, 1), np.float32),
        )
        for sequence, start, length in zip(sequences, starts, lengths, strict=False):
            packed[start * self.stacked :][: len(sequence)], real[0, start : start + length] = sequence, 1
        mask = torch.from_numpy(real).to(self.device)
        frames = mix_layers(weights, self._scaled(packed).clamp_(-6, 6)[None])
        x = blocks.pointwise(weights, "stem", frames.reshape(1, total, -1))
        for i in range(BLOCKS + 1):
            change = blocks.separable(
                weights, f"trunk.{i}", blocks.norm_relu(weights, f"trunk.{i}", x, mask, training), mask
            )
            x = x + change if i < BLOCKS else change
        x = blocks.conv(weights, "trunk.stride", x, mask, stride=2)[0]

        time = np.arange(math.ceil(lengths.max() / 32) * 16)
        inside = time < (lengths[:, None] + 1) // 2
        places = torch.tensor((starts[:-1, None] // 2 + time) * inside, device=self.device)
        steps = x.index_select(0, places.flatten()).view(*places.shape, -1)
        return steps, torch.tensor(inside[..., None], dtype=x.dtype, device=self.device)
