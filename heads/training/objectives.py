"""What a network's outputs mean: a score under the CCC loss, or a level under the other two."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orfkit.cache.records import Floats
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.training import losses
from orfkit.heads.training.loop import Loss

State = dict[str, NDArray[Any]]  # All that a head has learned, as arrays by name.


def output_count(labels: Labels) -> int:
    return len(labels.levels) if labels.levels else 1


def make_loss(name: str, labels: Labels, device: torch.device) -> Loss:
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
    """One number for each recording, which members can average: from 0 to 1, or the expected level."""
    if outputs.shape[-1] == 1:
        return outputs[..., 0].sigmoid()
    return outputs.softmax(-1) @ torch.arange(outputs.shape[-1], dtype=outputs.dtype, device=outputs.device)


def calibrate(validation: Floats, labels: Labels) -> State:
    """How positions map to the raters' scale. `validation` is NaN where no member was stopped.

    Levels are cut so that the validation recordings get each as often as their raters gave it. The likeliest
    level would hide the weakest readers, and cuts that maximise kappa call far too many readers weak.
    """
    if labels.levels is None:
        return {"range": np.array([labels.target.min(), np.ptp(labels.target)])}
    held, numbers = np.isfinite(validation), labels.levels.first + np.arange(len(labels.levels))
    below = (labels.target[held, None] < numbers[1:]).sum(axis=0)
    ranked = np.r_[validation[held].min() - 1e-3, np.sort(validation[held]), validation[held].max() + 1e-3]
    return {"cuts": (ranked[below] + ranked[below + 1]) / 2, "numbers": numbers}


def on_scale(positions: Floats, state: State) -> Floats:
    if "range" in state:
        return np.asarray(state["range"][0] + state["range"][1] * positions.astype(np.float64))
    return np.where(np.isnan(positions), np.nan, state["numbers"][np.searchsorted(state["cuts"], positions)])
