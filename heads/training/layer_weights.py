"""Choosing one layer, or weighting all of them."""

from collections.abc import Callable

import numpy as np

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats

WEIGHTINGS = ("mean", "gaussian", "learned")
GAUSSIAN_SD = 4.5 / 24  # As a share of the number of layers.


def parse_layer(layer: int | str, cache: FeatureCache) -> int | str:
    """Return a user's choice of layer as a checked layer number, or as one of `WEIGHTINGS`."""
    name = str(layer).strip().lower()
    if name in WEIGHTINGS:
        return name
    if not name.removeprefix("-").isdecimal():
        raise OrfkitError(
            f"--layer {layer}: give a number up to {cache.model.layers}, or {', '.join(WEIGHTINGS)}."
        )
    return cache.check_layer(int(name))


def layer_weights(layer: int | str, depth: int) -> dict[int, float]:
    """Return the weight of each layer that is used, by layer number. Learned weights start out equal."""
    if isinstance(layer, int):
        return {layer: 1.0}
    layers, weights = np.arange(1, depth + 1), np.ones(depth)
    if layer == "gaussian":
        weights = np.exp(-0.5 * ((layers - (depth + 1) / 2) / (GAUSSIAN_SD * depth)) ** 2)
    return dict(zip(layers.tolist(), (weights / weights.sum()).tolist(), strict=True))


def weigh_layers(read: Callable[[int], Floats], layer: int | str, depth: int) -> Floats:
    """Return (rows, layers, dim), where `read` gives each layer's (rows, dim).

    Fixed weights are applied here, which leaves one layer. For learned weights, every layer is kept.
    """
    weights = layer_weights(layer, depth)
    if layer == "learned":
        return np.stack([read(number) for number in weights], axis=1)
    return np.asarray(sum(weight * read(number) for number, weight in weights.items()), np.float32)[:, None]


def pooled_layers(cache: FeatureCache, layer: int | str = "gaussian") -> Floats:
    """Return (recordings, dim): the mean over time of one layer, or of all under `mean` or `gaussian` weights."""
    choice = parse_layer(layer, cache)
    if choice == "learned":
        raise OrfkitError(
            "Learned layer weights exist only inside a trained head. Give mean, gaussian or a number."
        )
    return weigh_layers(cache.pooled, choice, cache.model.layers)[:, 0]


def describe_layer(layer: int | str) -> str:
    """Return a choice of layer in words, such as "layer 7" or "gaussian layer weights"."""
    return f"layer {layer}" if isinstance(layer, int) else f"{layer} layer weights"
