"""Mapping a head's predictions, called positions, to scores or levels on the raters' scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orfkit.cache.records import Floats
from orfkit.heads.data.rated_dataset import Labels

State = dict[str, NDArray[Any]]  # All that a head has learned, as arrays by name.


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
