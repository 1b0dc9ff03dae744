"""The fusion head: ridge regression on layer means and SDs, joined with the reading measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.feature_table import FeatureTable, pack_names, unpack_names
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.head import CPU, Head, Options
from orfkit.heads.models.fusion_features import fusion_features
from orfkit.heads.training import objectives, ridge
from orfkit.heads.training.layer_weights import describe_layer, layer_weights

DEPTHS = 3  # early, middle and late layers are mixed apart
PENALTIES = (2.2, 0.4, 12.0)
CLEARLY = 0.95  # of the first penalty's squared error, for another to replace it; a near tie is noise
WAVES = 384  # random cosines and as many sines, which stand in for a Gaussian kernel on the measures
WAVE_NUMBER, LINEAR_SHARE, WAVE_SHARE = 0.7, 0.3, 1.5  # shares of variance, beside the layers' 1
MAX_STRETCH = 1.5
CLIP = 4  # SDs
MODES = ("heard", "text")  # a reading without a text has a model of its own


@dataclass(frozen=True)
class Inputs:
    layers: Floats  # (recordings, parts, dim)
    shares: Floats  # (parts,)
    measures: tuple[FeatureTable, ...]  # for each mode

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, rows: Ints) -> "Inputs":
        return Inputs(self.layers[rows], self.shares, tuple(own[rows] for own in self.measures))

    @property
    def has_text(self) -> Floats:
        return np.isfinite(self.measures[1].take(["phones"])[:, 0]).astype(np.float32)


class Fusion(Head):
    """For each mode, one regression fits everyone. A second attends to the end of the scale where the ratings
    crowd, whose fine differences the first neglects, and takes over there."""

    accepts: ClassVar[frozenset[str]] = frozenset({"loss"})
    ordinal_losses: ClassVar[tuple[str, ...]] = ("squared",)
    layer_weightings: ClassVar[tuple[str, ...]] = ("mean", "gaussian")
    reads_words: ClassVar[bool] = True

    def __init__(self, options: Options, device: torch.device = CPU) -> None:
        if options.layer == "learned":
            raise OrfkitError(
                "--head fusion weighs the layers itself. Give --layer gaussian, mean or a number."
            )
        super().__init__(options, device)

    def inputs(self, cache: FeatureCache) -> Inputs:
        weights = layer_weights(self.options.layer, cache.model.layers)
        depths = [part.tolist() for part in np.array_split(list(weights), min(DEPTHS, len(weights)))]
        parts = [(read, depth) for depth in depths for read in (cache.pooled, cache.pooled_sd)]
        layers = np.stack(
            [sum(weights[layer] * read(layer) for layer in depth) for read, depth in parts], axis=1
        )
        shares = np.array([sum(map(weights.__getitem__, depth)) / 2 for _, depth in parts], np.float32)
        return Inputs(layers, shares, tuple(map(FeatureTable, fusion_features(cache))))

    def describe(self) -> str:
        return f"Fusion (ridge: means, SDs and reading measures) on {describe_layer(self.options.layer)}"

    def fit(self, x: Inputs, labels: Labels) -> Floats:
        rating = labels.target if labels.means is None else labels.means
        y = (rating - rating.mean()) / rating.std()
        y *= (sign := -1 if (y**3).mean() > 0 else 1)  # so that the ratings crowd at the top
        self._begin(x)
        design, used = self._design(x)
        main = int(x.has_text.mean() >= 0.5)
        rows = [self._tensor(np.ones(len(x))), self._tensor(x.has_text)]  # that each mode learns from
        folds = self._tensor(labels.folds).long()
        trains = (folds != torch.arange(int(folds.max()) + 1, device=self.device)[:, None]) * rows[main]

        def solve(weights: Tensor, penalties: Sequence[float], modes: Sequence[int]) -> Tensor:
            return ridge.solve(
                design, self._tensor(y), weights, self._tensor(np.c_[penalties]), used[list(modes)]
            )

        def held_out(beta: Tensor) -> Tensor:
            return (beta @ design.T).gather(0, folds[None])[0]

        count = len(trains) * len(PENALTIES)
        tried = solve(
            trains.repeat(len(PENALTIES), 1), np.repeat(PENALTIES, len(trains)).tolist(), [main] * count
        )
        guesses = torch.stack([held_out(beta) for beta in tried.split(len(trains))])
        errors = (guesses - self._tensor(y)).square() @ rows[main]
        best = int(errors.argmin()) if errors.min() < CLEARLY * errors[0] else 0
        emphasis = 0.03 + 2.2 * torch.sigmoid((guesses[best] - 0.4) / 0.35)  # about 1 on average
        final = [rows[mode] * weight for mode in range(main + 1) for weight in (1, emphasis)]
        modes = [main] * len(trains) + [number // 2 for number in range(len(final))]
        beta = solve(
            torch.cat([trains * emphasis, torch.stack(final)]), [PENALTIES[best]] * len(modes), modes
        )
        self.state["beta"] = beta[len(trains) :].cpu().numpy()
        joined, learned = _join(guesses[best], held_out(beta[: len(trains)])), rows[main].cpu().numpy() > 0
        # A penalty draws every guess towards the mean, which would flatter the weakest readers.
        stretch = np.clip((joined * y)[learned].sum() / np.square(joined[learned]).sum(), 1, MAX_STRETCH)
        self.state["rating"] = np.array(
            [rating.mean(), sign * stretch * rating.std(), rating.min(), rating.max()]
        )
        validation = np.where(learned, self._rating(joined), np.nan)
        if labels.levels:
            self.state |= objectives.calibrate(validation, labels)
        return self._on_scale(validation)

    def predict(self, x: Inputs) -> Floats:
        guesses = self._tensor(self.state["beta"]) @ self._design(x)[0].T
        return self._on_scale(self._rating(np.where(x.has_text, _join(*guesses[-2:]), _join(*guesses[:2]))))

    def _begin(self, x: Inputs) -> None:
        spread = x.layers.std(axis=0)
        # The floor keeps a channel that hardly varies from being blown up into noise.
        spread = np.maximum(spread, 0.05 * np.median(spread, axis=1, keepdims=True) + np.float32(1e-12))
        self.state = {
            "centre": x.layers.mean(axis=0),
            "gain": np.sqrt(x.shares[:, None] / spread.shape[1]) / spread,
        }
        random = np.random.default_rng(self.options.seed)
        for mode, own in zip(MODES, x.measures, strict=True):
            table: pd.DataFrame = own.table.loc[
                :, (own.table.count() >= len(x) / 2) & (own.table.std() > 1e-9)
            ]
            width, filled = table.shape[1], table.fillna(table.median())
            waves = random.normal(0, WAVE_NUMBER / max(1, width) ** 0.5, (width, WAVES if width else 0))
            self.state[f"{mode}.names"] = pack_names(list(table.columns))
            self.state[f"{mode}.scaling"] = np.array(
                [table.median(), filled.mean(), filled.std()], np.float32
            )
            self.state[f"{mode}.waves"] = waves.astype(np.float16)

    def _design(self, x: Inputs) -> tuple[Tensor, Tensor]:
        """(recordings, features), and for each mode which of them it uses."""
        layers = (x.layers - self.state["centre"]).reshape(len(x), -1)
        layers *= self.state["gain"].ravel()
        blocks, owners = [layers, np.ones((len(x), 1), np.float32)], [-1] * (layers.shape[1] + 1)
        for number, (mode, own) in enumerate(zip(MODES, x.measures, strict=True)):
            values = own.take(unpack_names(self.state[f"{mode}.names"]))
            median, mean, sd = self.state[f"{mode}.scaling"]
            z = ((np.where(np.isnan(values), median, values) - mean) / sd).clip(-CLIP, CLIP)
            phase, height = z @ self.state[f"{mode}.waves"].astype(np.float32), (WAVE_SHARE / WAVES) ** 0.5
            blocks += [
                z * (LINEAR_SHARE / max(1, len(sd))) ** 0.5,
                height * np.cos(phase),
                height * np.sin(phase),
            ]
            owners += [number] * (len(sd) + 2 * phase.shape[1])
        used = np.array([np.isin(owners, (-1, number)) for number in range(len(MODES))])
        return self._tensor(np.concatenate(blocks, axis=1)), self._tensor(used)

    def _rating(self, guess: Floats) -> Floats:
        mean, sd, lowest, highest = self.state["rating"]
        return np.asarray((mean + sd * guess).clip(lowest, highest))

    def _on_scale(self, ratings: Floats) -> Floats:
        return objectives.on_scale(ratings, self.state) if "cuts" in self.state else ratings

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)


def _join(general: Tensor, special: Tensor) -> Floats:
    """Both are in SDs of the ratings."""
    return general.lerp(special, torch.sigmoid((general + 0.9) / 0.4)).cpu().numpy()
