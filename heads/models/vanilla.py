"""W2Vanilla (Vaidya, Sahoo and Rao): layer weights, an optional frame stack, mean pooling and a dense stack."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.head import Options
from orfkit.heads.models.neural import Neural, Rows
from orfkit.heads.training.batched_ensemble import member_state, train_batched
from orfkit.heads.training.layer_weights import describe_layer, weigh_layers
from orfkit.heads.training.loop import Loss
from orfkit.heads.training.modules import DenseStack, WeightedLayers
from orfkit.heads.training.rating_scale import State
from orfkit.heads.training.sequences import Sequences, layer_sequences

# Without a frame stack the inputs are (recordings, layers, dim). With one, each recording has (frames, layers, dim).
Inputs: TypeAlias = Floats | Sequences

BOTTLENECK_STACK = (128, 64, 4)  # As in the paper's Fig. 3.
# This is as in the paper's Fig. 1. Levels use it too, since four units cannot hold their logits.
AFTER_FRAME_STACK = (128, 64)
# Training takes one frame in this many, since neighbours are alike and only their mean is used.
FRAME_STRIDE = 4
GROUP_FRAMES = 2048  # About this many frames go through the frame stack at once.
# Beyond this many input values in a batch, activations are recomputed in the backward pass instead of kept.
KEPT_VALUES = 1 << 25


class W2Vanilla(nn.Module):
    """The paper's Fig. 1 or, with an empty frame stack, its Fig. 3."""

    def __init__(
        self, layers: int, dim: int, frame_stack: Sequence[int], dense: Sequence[int], outputs: int
    ) -> None:
        super().__init__()
        widths = [dim, *frame_stack]
        self.weighted_layers = WeightedLayers(layers)
        self.frame_stack = DenseStack(widths)
        self.dense = DenseStack([widths[-1], *dense])
        self.output = nn.Linear(dense[-1], outputs)

    def pool(
        self,
        frames: Tensor,
        lengths: Tensor,
        random: torch.Generator | None = None,
        in_bfloat16: bool = False,
    ) -> Tensor:
        """Return each recording's mean after the frame stack.

        `frames` is (all frames, layers, dim), with recordings of these `lengths` end to end.
        """
        x = self.weighted_layers(frames)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=in_bfloat16):
            x = self.frame_stack(x, random)
        recordings = torch.arange(len(lengths), device=x.device)
        averaging = (recordings.repeat_interleave(lengths) == recordings[:, None]) / lengths[:, None]
        pooled: Tensor = averaging @ x.float()
        return pooled

    def forward(self, pooled: Tensor, random: torch.Generator | None = None) -> Tensor:
        """Take (recordings, width) and return (recordings, outputs)."""
        outputs: Tensor = self.output(self.dense(pooled, random))
        return outputs


class Vanilla(Neural):
    """The head that trains an ensemble of `W2Vanilla` networks."""

    accepts: ClassVar[frozenset[str]] = frozenset({"frame_stack", "loss"})

    def __init__(self, options: Options, device: str = "cpu") -> None:
        super().__init__(options, device)
        self.frame_stack = options.frame_stack
        self.reads_frames = bool(options.frame_stack)
        self.dense = AFTER_FRAME_STACK if self.frame_stack or options.ordinal else BOTTLENECK_STACK

    def inputs(self, cache: FeatureCache) -> Inputs:
        if self.frame_stack:
            return layer_sequences(
                cache.frames, cache, self.options.layer, spooled=self.options.layer != "learned"
            )
        return weigh_layers(cache.pooled, self.options.layer, cache.model.layers)

    def describe(self) -> str:
        shape = ", ".join(map(str, [*self.frame_stack, "pool", *self.dense]))
        return f"W2Vanilla ({shape}) on {describe_layer(self.options.layer)}"

    @torch.no_grad()
    def representations(self, x: Inputs) -> tuple[Floats, Floats]:
        """Return the paper's C and B for the first member: what enters the dense stack, and what leaves it."""
        network = self.networks[0]
        assert isinstance(network, W2Vanilla)
        pooled = self._pooled(network, torch.arange(len(x)), x, None)
        return pooled.cpu().numpy(), network.dense(pooled).cpu().numpy()

    def measure_inputs(self, x: Inputs) -> State:
        if isinstance(x, Sequences):
            x = np.array([sequence.mean(axis=0) for sequence in x.sample()])
        # One factor that gives unit length suits any checkpoint. A factor for each channel overfits.
        scale = np.sqrt(x.mean(axis=1).var(axis=0).sum(keepdims=True) + np.float32(1e-12))
        return {"centre": x.mean(axis=0), "scale": scale}

    def build(self) -> W2Vanilla:
        layers, dim = self.state["centre"].shape
        return W2Vanilla(layers, dim, self.frame_stack, self.dense, self.output_count)

    def train_members(
        self, x: Inputs, members: Sequence[Rows], loss: Loss
    ) -> tuple[list[nn.Module], list[int]]:
        if isinstance(x, Sequences):
            return super().train_members(x, members, loss)
        random = torch.Generator().manual_seed(self.options.seed)
        widths = [*self.dense, self.output_count]
        weights, epochs = train_batched(self.scaled(x), widths, loss, members, self.schedule, random)
        return [self.with_weights(member_state(weights, member)) for member in range(len(members))], epochs

    def run(self, network: W2Vanilla, rows: Tensor, x: Inputs, random: torch.Generator | None) -> Tensor:
        outputs: Tensor = network(self._pooled(network, rows, x, random), random)
        return outputs

    def _pooled(self, network: W2Vanilla, rows: Tensor, x: Inputs, random: torch.Generator | None) -> Tensor:
        if not isinstance(x, Sequences):
            means: Tensor = network.weighted_layers(self.scaled(x[rows.numpy()]))
            return means
        stride = FRAME_STRIDE if random is not None and self.reads_frames else 1
        pooled = []
        kept = 0
        for group in rows.split(max(1, round(GROUP_FRAMES * stride / x.usual_length))):
            # A group has a seed of its own, so that computing it again gives the same dropout.
            seed = None if random is None else int(torch.randint(1 << 62, (), generator=random))
            pool_group = partial(self._pool_group, network, x, group.tolist(), stride, seed)
            if seed is None or kept < KEPT_VALUES:
                result, values = pool_group()
            else:
                result, values = checkpoint(pool_group, use_reentrant=False, preserve_rng_state=False)
            pooled.append(result)
            kept += values
        return torch.cat(pooled)

    def _pool_group(
        self, network: W2Vanilla, x: Sequences, rows: list[int], stride: int, seed: int | None
    ) -> tuple[Tensor, int]:
        """Return (rows, width), and how many input values were read. The seed is None outside training."""
        sequences = [x.read(row)[(seed or 0) % stride :: stride] for row in rows]
        frames = self.scaled(np.concatenate(sequences))
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self.device)
        if seed is None:
            # Prediction is always in float32, so that a saved scorer gives the same on any machine.
            return network.pool(frames, lengths), frames.numel()
        random = torch.Generator().manual_seed(seed)
        return network.pool(frames, lengths, random, self.trains_in_bfloat16), frames.numel()
