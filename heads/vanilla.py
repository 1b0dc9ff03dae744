"""W2Vanilla (Vaidya, Sahoo and Rao): layer weights, an optional frame stack, mean pooling, a dense stack."""

from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads import dense
from orfkit.heads.dense import Weights
from orfkit.heads.devices import fast_dtype
from orfkit.heads.head import Options
from orfkit.heads.layers import describe_layer, mix
from orfkit.heads.neural import Neural, mix_layers, mix_rows
from orfkit.heads.sequences import Sequences, layer_sequences

Inputs: TypeAlias = Floats | Sequences  # (recordings, layers, dim), or each recording's (steps, layers, dim)

BOTTLENECK_STACK = (128, 64, 4)  # the paper's Fig. 3
AFTER_FRAME_STACK = (128, 64)  # its Fig. 1; also for levels, whose logits four units cannot hold
FRAME_STRIDE = (
    4  # a training step takes one frame in this many: neighbours are alike, and only their mean is used
)
GROUP_STEPS = 2048  # about how many steps go through the frame stack at once
KEPT_VALUES = 1 << 25  # of a batch's inputs; the activations of the rest are computed again, not kept


class Vanilla(Neural):
    accepts: ClassVar[frozenset[str]] = frozenset({"frame_stack", "loss"})

    def __init__(self, options: Options, device: str = "cpu") -> None:
        super().__init__(options, device)
        self.before, self.reads_frames = options.frame_stack, bool(options.frame_stack)
        self.after = AFTER_FRAME_STACK if self.before or options.ordinal else BOTTLENECK_STACK

    def inputs(self, cache: FeatureCache) -> Inputs:
        if self.before:
            return layer_sequences(
                cache.frames, cache, self.options.layer, spooled=self.options.layer != "learned"
            )
        return mix(cache.pooled, self.options.layer, cache.model.layers)

    def describe(self) -> str:
        shape = ", ".join(map(str, [*self.before, "pool", *self.after]))
        return f"W2Vanilla ({shape}) on {describe_layer(self.options.layer)}"

    def representations(self, x: Inputs) -> tuple[Floats, Floats]:
        """The paper's C and B, of the first member: what enters the dense stack, and what leaves it."""
        weights = {name: weight[:1] for name, weight in self._weights().items()}
        pooled = self._pool(self._prepare(x), weights, torch.arange(len(x))[None], None)
        return pooled[0].cpu().numpy(), dense.stack(weights, "after", pooled, None)[0].cpu().numpy()

    def _begin(self, x: Inputs, members: int, outputs: int, random: torch.Generator) -> Weights:
        means = np.array([s.mean(axis=0) for s in x.sample()]) if isinstance(x, Sequences) else x
        self.state["centre"] = means.mean(axis=0)  # (layers, dim)
        # One factor, to unit length, suits any checkpoint. One for each channel overfits.
        self.state["scale"] = np.sqrt(means.mean(axis=1).var(axis=0).sum(keepdims=True) + np.float32(1e-12))
        widths = (means.shape[2], *self.before)
        weights = dense.stack_weights("before", members, widths, random)
        weights |= dense.stack_weights("after", members, (widths[-1], *self.after), random)
        return weights | dense.linear_weights("output", members, self.after[-1], outputs, random)

    def _forward(
        self, x: Tensor | Sequences, weights: Weights, rows: Tensor, random: torch.Generator | None
    ) -> Tensor:
        return dense.linear(
            weights, "output", dense.stack(weights, "after", self._pool(x, weights, rows, random), random)
        )

    def _pool(
        self, x: Tensor | Sequences, weights: Weights, rows: Tensor, random: torch.Generator | None
    ) -> Tensor:
        """(members, batch) rows → (members, batch, width)"""
        if isinstance(x, Tensor):
            return mix_rows(weights, x, rows.to(x.device))
        pooled, kept = [], 0
        for member, batch in enumerate(rows):
            own = {name: weight[member : member + 1] for name, weight in weights.items()}
            for group in batch.split(
                max(1, round(GROUP_STEPS * self._stride(random is not None) / x.usual_length))
            ):
                seed = None if random is None else int(torch.randint(1 << 62, (), generator=random))
                run = partial(self._frame_stack, x, own, group.tolist(), seed)
                result, values = (
                    run() if seed is None or kept < KEPT_VALUES else checkpoint(run, use_reentrant=False)
                )
                pooled.append(result)
                kept += values
        return torch.cat(pooled).view(*rows.shape, -1)

    def _stride(self, training: bool) -> int:
        return FRAME_STRIDE if training and self.reads_frames else 1

    def _frame_stack(
        self, x: Sequences, weights: Weights, rows: list[int], seed: int | None
    ) -> tuple[Tensor, int]:
        """(recordings, width) for one member, and how many values were read."""
        stride = self._stride(seed is not None)
        sequences = [x.read(row)[(seed or 0) % stride :: stride] for row in rows]
        steps = self._scaled(np.concatenate(sequences))
        random = None if seed is None else torch.Generator().manual_seed(seed)
        # Only training takes the quicker precision, so a saved scorer predicts alike on any machine.
        dtype = torch.float32 if seed is None else fast_dtype(self.device)
        quick = {name: weight.to(dtype) for name, weight in weights.items() if name.startswith("before")}
        hidden = dense.stack(quick, "before", mix_layers(weights, steps[None]).to(dtype), random)[0]
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self.device)
        owner = torch.arange(len(rows), device=self.device).repeat_interleave(lengths)
        averaging = (owner == torch.arange(len(rows), device=self.device)[:, None]) / lengths[:, None]
        return averaging @ hidden.float(), steps.numel()
