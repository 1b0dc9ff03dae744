"""The alternative to orfkit's heads: W2Vanilla in plain PyTorch, one model at a time."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.training.loop import Schedule
from orfkit.heads.training.losses import ccc_loss


def stack(widths: Sequence[int]) -> nn.Sequential:
    """Return linear layers of the given widths, each followed by PReLU and dropout."""
    layers = [(nn.Linear(a, b), nn.PReLU(), nn.Dropout(0.2)) for a, b in pairwise(widths)]
    return nn.Sequential(*(part for layer in layers for part in layer))


def network(widths: Sequence[int]) -> nn.Sequential:
    """Return a `stack` of the given widths, followed by one sigmoid output."""
    return nn.Sequential(stack(widths), nn.Linear(widths[-1], 1), nn.Sigmoid())


def fit(
    model: nn.Module, forward: Callable[[Tensor], Tensor], labels: Labels, fold: int, schedule: Schedule
) -> int:
    """Train `model`, keep its best weights, and return the number of epochs.

    `forward` maps row numbers to predictions. The rows of `fold` are held out for early stopping.
    """
    target = torch.tensor(labels.target - labels.target.min(), dtype=torch.float32)
    target = target / target.max()
    held = torch.tensor(labels.folds == fold)
    train, validation = torch.where(~held)[0], torch.where(held)[0]
    optimiser = torch.optim.Adam(model.parameters(), schedule.learning_rate, fused=True)

    def loss(rows: Tensor) -> Tensor:
        return ccc_loss(forward(rows)[:, 0], target[rows], torch.ones(len(rows)))

    to_beat = torch.inf
    best = model.state_dict()
    waited = 0
    epochs = 0
    while waited < schedule.patience and epochs < schedule.max_epochs:
        model.train()
        for rows in train[torch.randperm(len(train))].tensor_split(-(-len(train) // schedule.batch)):
            optimiser.zero_grad()
            loss(rows).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            value = float(loss(validation))
        waited += 1
        epochs += 1
        if value < to_beat:
            to_beat = value - schedule.min_gain
            waited = 0
            best = {name: weight.clone() for name, weight in model.state_dict().items()}
    model.load_state_dict(best)
    return epochs
