"""What the neural heads share: fitting an ensemble through the one training loop, and predicting with it."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads import objectives
from orfkit.heads.dense import Weights
from orfkit.heads.head import Head, Report
from orfkit.heads.layers import layer_weights
from orfkit.heads.plots import layer_weights_plot
from orfkit.heads.study import Labels
from orfkit.heads.training import Schedule, pad, train_ensemble

LOGIT_GAIN = 20  # at Adam's 0.001 a step, layer weights would barely move before training stops
PREDICT_ROWS = 1024


class Neural(Head):
    schedule = Schedule()

    @abstractmethod
    def _begin(self, x: Any, members: int, outputs: int, random: torch.Generator) -> Weights:
        """Put `centre`, `scale` and whatever else the inputs decide into the state, and give initial weights."""

    @abstractmethod
    def _forward(self, x: Any, weights: Weights, rows: Tensor, random: torch.Generator | None) -> Tensor:
        """(members, batch) rows of prepared inputs → (members, batch, outputs)"""

    def _members(self, x: Any, labels: Labels) -> list[tuple[Tensor, Tensor]]:
        """The training and validation rows of each."""
        folds = torch.tensor(labels.folds)
        return [(torch.where(folds != fold)[0], torch.where(folds == fold)[0]) for fold in folds.unique()]

    def fit(self, x: Any, labels: Labels) -> Floats:
        random, members = torch.Generator().manual_seed(self.options.seed), self._members(x, labels)
        self.state = {}
        initial = self._begin(x, len(members), objectives.output_count(labels), random)
        if (layers := len(self.state["centre"])) > 1:
            initial["layers"] = torch.zeros(len(members), layers)
        forward = partial(self._forward, self._prepare(x))
        loss = objectives.make_loss(self.options.loss, labels, self.device)
        initial = {name: weight.to(self.device) for name, weight in initial.items()}
        trained = train_ensemble(initial, forward, loss, members, self.schedule, random)
        rows, _ = pad([validation for _, validation in members])
        positions = np.full(len(x), np.nan)
        positions[rows.numpy()] = objectives.position(forward(trained.weights, rows, None)).cpu().numpy()
        self.state |= {f"weights.{name}": weight.cpu().numpy() for name, weight in trained.weights.items()}
        self.state |= objectives.calibrate(positions, labels) | {"epochs": np.array(trained.epochs)}
        return objectives.on_scale(positions, self.state)

    def predict(self, x: Any) -> Floats:
        prepared, weights, members = self._prepare(x), self._weights(), len(self.state["epochs"])
        batches = (rows.expand(members, -1) for rows in torch.arange(len(x)).split(PREDICT_ROWS))
        positions = [
            objectives.position(self._forward(prepared, weights, rows, None)).mean(0) for rows in batches
        ]
        return objectives.on_scale(torch.cat(positions).cpu().numpy(), self.state)

    def report(self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]) -> Report:
        if not self.reads_layers:
            return {}
        fixed = layer_weights(self.options.layer, cache.model.layers)
        learned = [
            _softmax(w["layers"]).cpu().numpy() for head in fitted if "layers" in (w := head._weights())
        ]
        values = np.concatenate(learned) if learned else np.array([list(fixed.values())])
        weights = np.zeros((len(values), cache.model.layers + 1))
        weights[:, list(fixed)] = values
        table = pd.DataFrame({"layer": range(weights.shape[1]), "weight": weights.mean(axis=0)})
        return {"layer_weights.png": layer_weights_plot(weights, caption), "layer_weights.csv": table}

    def _weights(self) -> Weights:
        names = [name for name in self.state if name.startswith("weights.")]
        return {n.removeprefix("weights."): torch.tensor(self.state[n], device=self.device) for n in names}

    def _prepare(self, x: Any) -> Any:
        """Arrays are scaled once; sequences as they are read."""
        return self._scaled(x) if isinstance(x, np.ndarray) else x

    def _scaled(self, values: Floats) -> Tensor:
        scaled = values - self.state["centre"]
        scaled /= self.state["scale"]
        return torch.from_numpy(scaled).to(self.device)


def mix_layers(weights: Weights, x: Tensor) -> Tensor:
    """(members, rows, layers, dim) → (members, rows, dim)"""
    if "layers" not in weights:
        return x[:, :, 0]
    return (_softmax(weights["layers"])[:, None, None] @ x)[:, :, 0]


def mix_rows(weights: Weights, x: Tensor, rows: Tensor) -> Tensor:
    """(members, batch) rows of (recordings, layers, dim) → (members, batch, dim), never gathering every layer."""
    if "layers" not in weights:
        return x[:, 0].index_select(0, rows.flatten()).view(*rows.shape, -1)
    bags = rows.reshape(-1, 1) * x.shape[1] + torch.arange(x.shape[1], device=x.device)
    shares = _softmax(weights["layers"]).repeat_interleave(rows.shape[1], dim=0)
    mixed: Tensor = functional.embedding_bag(bags, x.flatten(0, 1), mode="sum", per_sample_weights=shares)
    return mixed.view(*rows.shape, -1)


def _softmax(logits: Tensor) -> Tensor:
    return (LOGIT_GAIN * logits).softmax(-1)
