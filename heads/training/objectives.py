"""What a network's outputs mean: a score under the CCC loss, or a level under the `cce` and `qwk` losses."""

import numpy as np
import torch
from torch import Tensor

from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.training import losses
from orfkit.heads.training.loop import Loss


def output_count(labels: Labels) -> int:
    """Return how many outputs a network needs: one for each level, or one for a score."""
    return len(labels.levels) if labels.levels else 1


def make_loss(name: str, labels: Labels, device: str) -> Loss:
    """Return the loss for these labels. Scores use CCC, and levels use `cce` or `qwk` according to `name`."""
    if labels.levels is None:
        scaled = (labels.target - labels.target.min()) / np.ptp(labels.target)
        target = torch.tensor(scaled, dtype=torch.float32, device=device)
        return lambda outputs, rows, mask: losses.ccc_loss(position(outputs), target[rows], mask.to(device))
    if name == "cce":
        level = torch.tensor(labels.target - labels.levels.first, device=device).long()
        return lambda outputs, rows, mask: losses.cross_entropy(outputs, level[rows], mask.to(device))
    votes = torch.tensor(labels.votes, dtype=torch.float32, device=device)
    prior = votes.mean(0)
    return lambda outputs, rows, mask: losses.kappa_loss(outputs, votes[rows], mask.to(device), prior)


def position(outputs: Tensor) -> Tensor:
    """Return each recording's position: a score from 0 to 1, or its expected level. Members can average these."""
    if outputs.shape[-1] == 1:
        return outputs[..., 0].sigmoid()
    return outputs.softmax(-1) @ torch.arange(outputs.shape[-1], dtype=outputs.dtype, device=outputs.device)
