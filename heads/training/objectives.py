"""What a network's outputs mean: a score under the CCC loss, or a level under the `cce` and `qwk` losses."""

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
    """Return how many outputs a network needs: one for each level, or one for a score."""
    return len(labels.levels) if labels.levels else 1


def make_loss(name: str, labels: Labels, device: torch.device) -> Loss:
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


def calibrate(validation: Floats, labels: Labels) -> State:
    """Return the state with which `on_scale` maps positions to the raters' scale.

    `validation` holds each training recording's position, or NaN if no member was validated on it.

    Levels are cut so that the validation recordings get each as often as their raters gave it. The likeliest level
    would hide the weakest readers, and cuts that maximise kappa call far too many readers weak.
    """
    if labels.levels is None:
        return {"range": np.array([labels.target.min(), np.ptp(labels.target)])}
    held = np.isfinite(validation)
    numbers = labels.levels.first + np.arange(len(labels.levels))
    below = (labels.target[held, None] < numbers[1:]).sum(axis=0)
    ranked = np.r_[validation[held].min() - 1e-3, np.sort(validation[held]), validation[held].max() + 1e-3]
    return {"cuts": (ranked[below] + ranked[below + 1]) / 2, "numbers": numbers}


def on_scale(positions: Floats, state: State) -> Floats:
    """Return positions as scores or level numbers on the raters' scale, using the state from `calibrate`."""
    if "range" in state:
        return np.asarray(state["range"][0] + state["range"][1] * positions.astype(np.float64))
    return np.where(np.isnan(positions), np.nan, state["numbers"][np.searchsorted(state["cuts"], positions)])
