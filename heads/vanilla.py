"""W2Vanilla (Vaidya, Sahoo and Rao): layer weights, an optional frame stack, mean pooling, a dense stack."""

from collections.abc import Sequence
from functools import partial
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads import dense
from orfkit.heads.dense import Weights
from orfkit.heads.devices import choose_device, fast_dtype
from orfkit.heads.head import Head, Options
from orfkit.heads.layers import describe_layer, layer_weights, mix
from orfkit.heads.losses import ccc_loss
from orfkit.heads.plots import layer_weights_plot
from orfkit.heads.sequences import Sequences, layer_sequences
from orfkit.heads.study import Labels
from orfkit.heads.training import Schedule, pad, train_ensemble

Inputs: TypeAlias = Floats | Sequences  # (recordings, layers, dim), or each recording's (steps, layers, dim)

BOTTLENECK_STACK = (128, 64, 4)  # the paper's Fig. 3
AFTER_FRAME_STACK = (128, 64)  # its Fig. 1
LOGIT_GAIN = 20  # at Adam's 0.001 a step, layer weights would barely move before training stops
SCALING_SAMPLE = 200  # recordings whose frames set the input scaling
GROUP_STEPS = 2048  # about how many steps go through the frame stack at once
KEPT_VALUES = 1 << 25  # of a batch's inputs; the activations of the rest are computed again, not kept
PREDICT_ROWS = 1024


class Vanilla(Head):
    def __init__(self, options: Options, device: str = "cpu") -> None:
        self.options, self.device = options, choose_device(device)
        self.before = options.frame_stack
        self.after = AFTER_FRAME_STACK if self.before else BOTTLENECK_STACK

    def inputs(self, cache: FeatureCache) -> Inputs:
        if self.before:
            return layer_sequences(
                cache.frames, cache, self.options.layer, spooled=self.options.layer != "learned"
            )
        return mix(cache.pooled, self.options.layer, cache.model.layers)

    def describe(self) -> str:
        shape = ", ".join(map(str, [*self.before, "pool", *self.after]))
        return f"W2Vanilla ({shape}) on {describe_layer(self.options.layer)}"

    def fit(self, x: Inputs, labels: Labels) -> Floats:
        random = torch.Generator().manual_seed(self.options.seed)
        means = _means(x)
        lowest, span = labels.target.min(), np.ptp(labels.target)
        self.state = {
            "centre": means.mean(axis=0),  # (layers, dim)
            # One factor, to unit length, suits any checkpoint. One for each channel overfits.
            "scale": np.sqrt(means.mean(axis=1).var(axis=0).sum(keepdims=True) + np.float32(1e-12)),
            "range": np.array([lowest, span]),
        }
        target = torch.tensor((labels.target - lowest) / span, dtype=torch.float32, device=self.device)
        folds = torch.tensor(labels.folds)
        members = [(torch.where(folds != fold)[0], torch.where(folds == fold)[0]) for fold in folds.unique()]
        forward = partial(self._forward, self._prepare(x))
        trained = train_ensemble(
            self._initial(len(members), means.shape[1], means.shape[2], random),
            forward,
            lambda output, rows, mask: ccc_loss(output, target[rows], mask.to(self.device)),
            members,
            Schedule(),
            random,
        )
        self.state |= {f"weights.{name}": weight.cpu().numpy() for name, weight in trained.weights.items()}
        self.state["epochs"] = np.array(trained.epochs)
        rows, _ = pad([validation for _, validation in members])
        predictions = np.empty(len(x))
        predictions[rows.numpy()] = forward(trained.weights, rows, None).cpu().numpy()
        return np.asarray(lowest + span * predictions)

    def predict(self, x: Inputs) -> Floats:
        prepared, weights = self._prepare(x), self._weights()
        members, (lowest, span) = len(weights["output.bias"]), self.state["range"]
        parts = torch.arange(len(x)).split(PREDICT_ROWS)
        outputs = [self._forward(prepared, weights, rows.expand(members, -1), None).mean(0) for rows in parts]
        return np.asarray(lowest + span * torch.cat(outputs).cpu().numpy().astype(np.float64))

    def representations(self, x: Inputs) -> tuple[Floats, Floats]:
        """The paper's C and B, of the first member: what enters the dense stack, and what leaves it."""
        weights = {name: weight[:1] for name, weight in self._weights().items()}
        pooled = self._pool(self._prepare(x), weights, torch.arange(len(x))[None], None)
        return pooled[0].cpu().numpy(), dense.stack(weights, "after", pooled, None)[0].cpu().numpy()

    def report(
        self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]
    ) -> dict[str, Figure | pd.DataFrame]:
        fixed = layer_weights(self.options.layer, cache.model.layers)
        learned = [
            _softmax(w["layers"]).cpu().numpy() for head in fitted if "layers" in (w := head._weights())
        ]
        values = np.concatenate(learned) if learned else np.array([list(fixed.values())])
        weights = np.zeros((len(values), cache.model.layers + 1))
        weights[:, list(fixed)] = values
        table = pd.DataFrame({"layer": range(weights.shape[1]), "weight": weights.mean(axis=0)})
        return {"layer_weights.png": layer_weights_plot(weights, caption), "layer_weights.csv": table}

    def _initial(self, members: int, layers: int, dim: int, random: torch.Generator) -> Weights:
        widths = (dim, *self.before)
        weights = {"layers": torch.zeros(members, layers)} if layers > 1 else {}
        weights |= dense.stack_weights("before", members, widths, random)
        weights |= dense.stack_weights("after", members, (widths[-1], *self.after), random)
        weights |= dense.linear_weights("output", members, self.after[-1], 1, random)
        return {name: weight.to(self.device) for name, weight in weights.items()}

    def _weights(self) -> Weights:
        names = [name for name in self.state if name.startswith("weights.")]
        return {n.removeprefix("weights."): torch.tensor(self.state[n], device=self.device) for n in names}

    def _prepare(self, x: Inputs) -> Tensor | Sequences:
        return x if isinstance(x, Sequences) else self._scaled(x)

    def _scaled(self, values: Floats) -> Tensor:
        scaled = values - self.state["centre"]
        scaled /= self.state["scale"]
        return torch.from_numpy(scaled).to(self.device)

    def _forward(
        self, x: Tensor | Sequences, weights: Weights, rows: Tensor, random: torch.Generator | None
    ) -> Tensor:
        hidden = dense.stack(weights, "after", self._pool(x, weights, rows, random), random)
        return dense.linear(weights, "output", hidden)[..., 0].sigmoid()

    def _pool(
        self, x: Tensor | Sequences, weights: Weights, rows: Tensor, random: torch.Generator | None
    ) -> Tensor:
        """(members, batch) rows → (members, batch, width)"""
        if isinstance(x, Tensor):
            return _mix(weights, x.index_select(0, rows.flatten().to(x.device)).unflatten(0, rows.shape))
        pooled, kept = [], 0
        for member, batch in enumerate(rows):
            own = {name: weight[member : member + 1] for name, weight in weights.items()}
            for group in batch.split(max(1, round(GROUP_STEPS / x.usual_length))):
                seed = None if random is None else int(torch.randint(1 << 62, (), generator=random))
                run = partial(self._frame_stack, x, own, group.tolist(), seed)
                result, values = (
                    run() if seed is None or kept < KEPT_VALUES else checkpoint(run, use_reentrant=False)
                )
                pooled.append(result)
                kept += values
        return torch.cat(pooled).view(*rows.shape, -1)

    def _frame_stack(
        self, x: Sequences, weights: Weights, rows: list[int], seed: int | None
    ) -> tuple[Tensor, int]:
        """(recordings, width) for one member, and how many values were read."""
        sequences = [x.read(row) for row in rows]
        steps = self._scaled(np.concatenate(sequences))
        random = None if seed is None else torch.Generator().manual_seed(seed)
        # Only training takes the quicker precision, so a saved scorer predicts alike on any machine.
        dtype = torch.float32 if seed is None else fast_dtype(self.device)
        quick = {name: weight.to(dtype) for name, weight in weights.items() if name.startswith("before")}
        hidden = dense.stack(quick, "before", _mix(weights, steps[None]).to(dtype), random)[0]
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self.device)
        owner = torch.arange(len(rows), device=self.device).repeat_interleave(lengths)
        averaging = (owner == torch.arange(len(rows), device=self.device)[:, None]) / lengths[:, None]
        return averaging @ hidden.float(), steps.numel()


def _softmax(logits: Tensor) -> Tensor:
    return (LOGIT_GAIN * logits).softmax(-1)


def _mix(weights: Weights, x: Tensor) -> Tensor:
    """(members, rows, layers, dim) → (members, rows, dim)"""
    if "layers" not in weights:
        return x[:, :, 0]
    return (_softmax(weights["layers"])[:, None, None] @ x)[:, :, 0]


def _means(x: Inputs) -> Floats:
    """(recordings, layers, dim) to fit the input scaling on."""
    if not isinstance(x, Sequences):
        return x
    return np.array([x.read(row).mean(axis=0) for row in range(0, len(x), len(x) // SCALING_SAMPLE + 1)])
