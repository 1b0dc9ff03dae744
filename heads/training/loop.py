"""Training one network with torch.optim, and stopping it on a validation fold."""

import math
import threading
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from orfkit.heads.training.threads import check_interrupted

# A loss takes the outputs, their rows, and a mask that is 0 on padding. Any leading axes are kept.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
Network = TypeVar("Network", bound=nn.Module)

# torch's global generator is shared by all threads, and its first optimiser imports modules that race each other.
_setting_up = threading.Lock()


@dataclass(frozen=True)
class Schedule:
    """The settings of the optimiser, the batches and early stopping."""

    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    batch: int = 128
    min_steps: int = 4  # A small corpus gets smaller batches, or patience would end its training too soon.
    patience: int = 10  # Training stops after this many epochs without a gain of `min_gain`.
    min_gain: float = 0.005
    max_epochs: int = 200
    # If above 0, a running average of the weights is validated and kept. Each step keeps this share of it.
    averaging: float = 0.0

    def steps_in_epoch(self, most_rows: int, fewest_rows: int) -> int:
        """Return the batches in an epoch, given the sizes of the networks' largest and smallest training sets."""
        return max(math.ceil(most_rows / self.batch), min(self.min_steps, fewest_rows // 8))


class EarlyStopping:
    """Tracks one network's validation loss, and decides when its training is done."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.epochs = 0
        self._lowest = math.inf
        self._to_beat = math.inf
        self._waited = 0

    def is_best(self, loss: float) -> bool:
        """Take the loss after an epoch, and return whether it is the lowest so far."""
        self.epochs += 1
        self._waited += 1
        if loss < self._to_beat:
            self._to_beat = loss - self.schedule.min_gain
            self._waited = 0
        best = loss < self._lowest
        if best:
            self._lowest = loss
        return best

    @property
    def done(self) -> bool:
        return self._waited >= self.schedule.patience or self.epochs >= self.schedule.max_epochs


def build_seeded(build: Callable[[], Network], seed: int) -> Network:
    """Return `build()` with initial weights that depend only on the seed, whatever other threads are doing."""
    with _setting_up, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def train_network(
    network: Network,
    forward: Callable[[Network, Tensor], Tensor],
    loss: Loss,
    rows: tuple[Tensor, Tensor],
    schedule: Schedule,
    random: torch.Generator,
) -> int:
    """Train a network with AdamW, leave it with its best weights, and return the number of epochs.

    `rows` holds the training rows and the validation rows, and `forward` gives a network's outputs for some rows.
    """
    train, validation = rows
    with _setting_up:
        optimiser = torch.optim.AdamW(
            network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
    validated = deepcopy(network) if schedule.averaging else network
    averages, weights = list(validated.state_dict().values()), list(network.state_dict().values())
    best = deepcopy(network.state_dict())
    stopping = EarlyStopping(schedule)
    steps = schedule.steps_in_epoch(len(train), len(train))
    while not stopping.done:
        network.train()
        shuffled = train[torch.randperm(len(train), generator=random)]
        for step, batch in enumerate(shuffled.tensor_split(steps), stopping.epochs * steps + 1):
            check_interrupted()
            optimiser.zero_grad()
            loss(forward(network, batch), batch, torch.ones(len(batch))).backward()
            optimiser.step()
            if schedule.averaging:
                # Early in training, the average follows the weights more closely.
                share = max(1 - schedule.averaging, step**-0.75)
                for average, weight in zip(averages, weights, strict=True):
                    average.lerp_(weight, share)
        validated.eval()
        with torch.no_grad():
            validation_loss = loss(forward(validated, validation), validation, torch.ones(len(validation)))
            if stopping.is_best(float(validation_loss)):
                best = deepcopy(validated.state_dict())
    network.load_state_dict(best)
    network.eval()
    return stopping.epochs
