"""The one training loop. It trains an ensemble's members side by side, each stopping on its own fold."""

import math
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from orfkit.heads.dense import Weights

# (weights, rows of shape (members, batch), a generator while training) → (members, batch, ...)
Forward = Callable[[Weights, Tensor, torch.Generator | None], Tensor]
# (outputs, rows, a mask that is 0 on padding) → (members,)
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

RUNNING = ".running"  # ends the name of a weight that the forward pass updates, not the gradient

# Set by whoever trains in threads, which Ctrl-C does not reach.
interrupt: ContextVar[threading.Event] = ContextVar("interrupt")


@dataclass(frozen=True)
class Schedule:
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    batch: int = 128
    min_steps: int = 4  # in an epoch; a small corpus gets smaller batches, or patience would end it unlearned
    patience: int = 10  # epochs
    min_gain: float = 0.005
    max_epochs: int = 200
    averaging: float = (
        0.0  # if above 0, what is validated and kept is a running average that keeps this share a step
    )


@dataclass(frozen=True)
class Trained:
    weights: Weights  # each member's, at its best validation loss
    epochs: list[int]


def train_ensemble(
    weights: Weights,
    forward: Forward,
    loss: Loss,
    members: Sequence[tuple[Tensor, Tensor]],
    schedule: Schedule,
    random: torch.Generator,
) -> Trained:
    """`members` holds the training and validation rows of each, in the order of the weights' first axis."""
    count, stop = len(members), interrupt.get(threading.Event())
    optimiser = _AdamW(weights, schedule)
    best = {name: weight.clone() for name, weight in weights.items()}
    lowest, to_beat = torch.full((count,), math.inf), torch.full((count,), math.inf)
    waited, epochs, active = torch.zeros(count), torch.zeros(count, dtype=torch.int), torch.arange(count)
    most, fewest = max(len(rows) for rows, _ in members), min(len(rows) for rows, _ in members)
    steps = max(math.ceil(most / schedule.batch), min(schedule.min_steps, fewest // 8))

    while len(active):
        shuffled = [members[m][0][torch.randperm(len(members[m][0]), generator=random)] for m in active]
        rows, mask = pad(shuffled)
        for step in range(steps):  # strided, so that batches are equal and none is a lone recording
            if stop.is_set():
                raise KeyboardInterrupt
            batch = rows[:, step::steps]
            optimiser.step(loss(forward(optimiser.weights, batch, random), batch, mask[:, step::steps]).sum())
        with torch.no_grad():
            rows, mask = pad([members[m][1] for m in active])
            losses = loss(forward(optimiser.result, rows, None), rows, mask).cpu()
            for position in torch.nonzero(losses < lowest[active]).flatten():
                lowest[active[position]] = losses[position]
                for name, weight in optimiser.result.items():
                    best[name][active[position]] = weight[position]
        gained = losses < to_beat[active]
        to_beat[active[gained]] = losses[gained] - schedule.min_gain
        waited[active] = (waited[active] + 1) * ~gained
        epochs[active] += 1
        going = (waited[active] < schedule.patience) & (epochs[active] < schedule.max_epochs)
        if not going.all():
            active = active[going]
            optimiser.keep(going)
    return Trained(best, epochs.tolist())


def pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """(members, longest) rows, each filled out with its own first, and a mask that is 0 on the filling."""
    padded = pad_sequence(list(rows), batch_first=True, padding_value=-1)
    return torch.where(padded < 0, padded[:, :1], padded), (padded >= 0).float()


class _AdamW:
    """torch's fused kernel, without `torch.optim`, which takes a second to start and cannot drop members."""

    def __init__(self, weights: Weights, schedule: Schedule) -> None:
        self.schedule = schedule
        self._hold({name: weight.clone() for name, weight in weights.items()})
        self.learned = [name for name in weights if not name.endswith(RUNNING)]
        self.moments = [[torch.zeros_like(weights[name]) for name in self.learned] for _ in range(2)]
        self.average = {name: weight.clone() for name, weight in weights.items() if schedule.averaging}
        self.steps = next(iter(weights.values())).new_zeros(())

    @property
    def result(self) -> Weights:
        return self.average or self.weights

    def _hold(self, weights: Weights) -> None:
        self.weights = {
            name: weight.requires_grad_(not name.endswith(RUNNING)) for name, weight in weights.items()
        }

    def step(self, loss: Tensor) -> None:
        weights = [self.weights[name] for name in self.learned]
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        self.steps += 1
        with torch.no_grad():
            torch._fused_adamw_(
                weights,
                gradients,
                self.moments[0],
                self.moments[1],
                [],
                [self.steps] * len(weights),
                lr=self.schedule.learning_rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=self.schedule.weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            if self.average:
                share = max(1 - self.schedule.averaging, 1 / float(self.steps) ** 0.75)
                torch._foreach_lerp_(list(self.average.values()), list(self.weights.values()), share)

    def keep(self, members: Tensor) -> None:
        self._hold({name: weight.detach()[members] for name, weight in self.weights.items()})
        self.average = {name: weight[members] for name, weight in self.average.items()}
        self.moments = [[moment[members] for moment in moments] for moments in self.moments]
