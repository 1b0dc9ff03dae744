"""What the neural heads share: an ensemble of networks, each stopped on a validation fold of its own."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.evaluation.plots import layer_weights_plot
from orfkit.heads.head import Head, Report
from orfkit.heads.training import objectives, rating_scale
from orfkit.heads.training.layer_weights import layer_weights
from orfkit.heads.training.loop import Loss, Schedule, build_seeded, train_network
from orfkit.heads.training.modules import layer_shares
from orfkit.heads.training.rating_scale import State

PREDICT_ROWS = 1024

Rows = tuple[Tensor, Tensor]  # One member's training rows and its validation rows.


class Neural(Head):
    """The base of the neural heads. A subclass scales its inputs, builds its network and runs it on some rows."""

    schedule = Schedule()

    @abstractmethod
    def measure_inputs(self, x: Any) -> State:
        """Return the statistics of the training inputs, which must include their `centre` and `scale`."""

    @abstractmethod
    def build(self) -> nn.Module:
        """Return a new network, with `self.output_count` outputs."""

    @abstractmethod
    def run(self, network: Any, rows: Tensor, x: Any, random: torch.Generator | None) -> Tensor:
        """Return (rows, outputs). A generator is given only during training, for dropout and other draws."""

    @property
    def output_count(self) -> int:
        return int(self.state["outputs"][0])

    def member_rows(self, x: Any, labels: Labels) -> list[Rows]:
        """Return each member's rows. By default, there is one member for each fold."""
        folds = torch.tensor(labels.folds)
        return [(torch.where(folds != fold)[0], torch.where(folds == fold)[0]) for fold in folds.unique()]

    def train_members(self, x: Any, members: Sequence[Rows], loss: Loss) -> tuple[list[nn.Module], list[int]]:
        """Return the trained networks, and the epochs that each took."""
        random = torch.Generator().manual_seed(self.options.seed)
        networks, epochs = [], []

        def forward(network: nn.Module, rows: Tensor) -> Tensor:
            return self.run(network, rows, x, random if network.training else None)

        for rows in members:
            seed = int(torch.randint(1 << 62, (), generator=random))
            networks.append(build_seeded(self.build, seed).to(self.device))
            epochs.append(train_network(networks[-1], forward, loss, rows, self.schedule, random))
        return networks, epochs

    def fit(self, x: Any, labels: Labels) -> Floats:
        self.state = self.measure_inputs(x) | {"outputs": np.array([objectives.output_count(labels)])}
        members = self.member_rows(x, labels)
        loss = objectives.make_loss(self.options.loss, labels, self.device)
        self.networks, epochs = self.train_members(x, members, loss)
        positions = np.full(len(x), np.nan)
        for number, (network, (_, validation)) in enumerate(zip(self.networks, members, strict=True)):
            positions[validation.numpy()] = self._positions(network, x, validation)
            self.state |= {f"member.{number}.{k}": v.cpu().numpy() for k, v in network.state_dict().items()}
        self.state |= rating_scale.calibrate(positions, labels) | {"epochs": np.array(epochs)}
        return rating_scale.on_scale(positions, self.state)

    def predict(self, x: Any) -> Floats:
        positions = [self._positions(network, x, torch.arange(len(x))) for network in self.networks]
        return rating_scale.on_scale(np.mean(positions, axis=0), self.state)

    @cached_property
    def networks(self) -> list[nn.Module]:
        """The members. A restored head builds them from its state."""
        networks = []
        for number in range(len(self.state["epochs"])):
            prefix = f"member.{number}."
            saved = {
                k.removeprefix(prefix): torch.tensor(v) for k, v in self.state.items() if k.startswith(prefix)
            }
            networks.append(self.with_weights(saved))
        return networks

    def with_weights(self, weights: Mapping[str, Tensor]) -> nn.Module:
        """Return a network with this state dict, ready to predict."""
        network = build_seeded(self.build, 0)
        network.load_state_dict(weights)
        return network.to(self.device).eval()

    def report(self, fitted: Sequence[Self], cache: FeatureCache, caption: Sequence[str]) -> Report:
        if not self.reads_layers:
            return {}
        fixed = layer_weights(self.options.layer, cache.model.layers)
        logits = [array for head in fitted for name, array in head.state.items() if name.endswith(".logits")]
        values = np.array([list(fixed.values())])
        if logits:
            values = layer_shares(torch.tensor(np.array(logits))).numpy()
        weights = np.zeros((len(values), cache.model.layers + 1))
        weights[:, list(fixed)] = values
        table = pd.DataFrame({"layer": range(weights.shape[1]), "weight": weights.mean(axis=0)})
        return {"layer_weights.png": layer_weights_plot(weights, caption), "layer_weights.csv": table}

    def scaled(self, values: Floats) -> Tensor:
        """Return inputs centred and scaled as in training, on the head's device."""
        scaled = values - self.state["centre"]
        scaled /= self.state["scale"]
        return torch.from_numpy(scaled).to(self.device)

    @torch.no_grad()
    def _positions(self, network: nn.Module, x: Any, rows: Tensor) -> Floats:
        outputs = torch.cat([self.run(network, batch, x, None) for batch in rows.split(PREDICT_ROWS)])
        return objectives.position(outputs).cpu().numpy()
