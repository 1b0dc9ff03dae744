"""The fusion head: ridge regression on layer means and SDs, blended with the reading measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.feature_table import FeatureTable, pack_names, unpack_names
from orfkit.heads.data.rated_dataset import Labels
from orfkit.heads.head import Head, Options
from orfkit.heads.models.fusion_features import fusion_features
from orfkit.heads.training import rating_scale
from orfkit.heads.training.layer_weights import describe_layer, layer_weights

LAYER_GROUPS = 3  # The early, middle and late layers are weighted and summed as separate groups.
PENALTIES = (2.2, 0.4, 12.0)
# Another penalty replaces the first only if its squared error is below this share of the first's.
# A near tie is noise.
CLEAR_GAIN = 0.95
# This many random cosines, and as many sines, approximate a Gaussian kernel on the measures.
FOURIER_FEATURES = 384
FREQUENCY_SCALE = 0.7  # The scale of their random frequencies, which sets the kernel's width.
# These are the variances of the linear measures and of the Fourier features, where the layers have 1.
LINEAR_SHARE, FOURIER_SHARE = 0.3, 1.5
MAX_STRETCH = 1.5  # Predictions are stretched away from the mean by at most this factor.
CLIP = 4  # Standardised measures are clipped at this many SDs.
MODES = ("heard", "text")  # Readings without a text and readings with one have separate models.


@dataclass(frozen=True)
class Inputs:
    """The fusion head's inputs, which can be indexed by an array of rows."""

    # Each encoder's (recordings, parts, dim) and (parts,), by the prefix of its names in the state.
    layers: Mapping[str, Floats]
    shares: Mapping[str, Floats]
    measures: tuple[FeatureTable, ...]  # One table for each of `MODES`.

    def __len__(self) -> int:
        return len(self.measures[0])

    def __getitem__(self, rows: Ints) -> "Inputs":
        layers = {prefix: values[rows] for prefix, values in self.layers.items()}
        return Inputs(layers, self.shares, tuple(measures[rows] for measures in self.measures))

    @property
    def has_text(self) -> Floats:
        """For each recording, 1 if it was compared with a text and 0 if not."""
        return np.isfinite(self.measures[1].take(["phones"])[:, 0]).astype(np.float32)


class Fusion(Head):
    """The head that blends two ridge regressions, for readings with a text and for those without.

    A general regression fits all readers. A second is weighted towards the end of the scale where the ratings crowd,
    whose fine differences the first neglects, and it takes over there.
    """

    accepts: ClassVar[frozenset[str]] = frozenset({"loss"})
    ordinal_losses: ClassVar[tuple[str, ...]] = ("squared",)
    layer_weightings: ClassVar[tuple[str, ...]] = ("mean", "gaussian")
    reads_words: ClassVar[bool] = True

    def __init__(self, options: Options, device: str = "cpu") -> None:
        if options.layer == "learned":
            raise OrfkitError(
                "--head fusion weighs the layers itself. Give --layer gaussian, mean or a number."
            )
        super().__init__(options, device)

    def inputs(self, cache: FeatureCache) -> Inputs:
        encoders = {
            "": _pool(layer_weights(self.options.layer, cache.model.layers), cache.pooled, cache.pooled_sd)
        }
        if cache.aligner_layers:
            weights = layer_weights("gaussian", cache.aligner_layers)
            encoders["listener."] = _pool(weights, cache.aligner_pooled, cache.aligner_pooled_sd)
        return Inputs(
            {prefix: layers for prefix, (layers, _) in encoders.items()},
            {prefix: shares / len(encoders) for prefix, (_, shares) in encoders.items()},
            tuple(map(FeatureTable, fusion_features(cache))),
        )

    def describe(self) -> str:
        return f"Fusion (ridge: means, SDs and reading measures) on {describe_layer(self.options.layer)}"

    def fit(self, x: Inputs, labels: Labels) -> Floats:
        from orfkit.heads.training.ridge import Ridge  # Only training waits for torch to be imported.

        rating = labels.target if labels.means is None else labels.means
        y = (rating - rating.mean()) / rating.std()
        # If necessary, the scale is flipped so that the ratings crowd at the top.
        sign = -1 if (y**3).mean() > 0 else 1
        y *= sign
        self._fit_scaling(x)
        design, used = self._design(x)
        # The main mode is the one that is validated. It is "text" if at least half the readings have a text.
        main = int(x.has_text.mean() >= 0.5)
        # These masks select the rows that each mode learns from.
        rows = [np.ones(len(x)), x.has_text]
        train_masks = (labels.folds != np.arange(labels.folds.max() + 1)[:, None]) * rows[main]
        fold_count = len(train_masks)
        ridge = Ridge(design, y, self.device)

        def held_out(each_fold: Floats) -> Floats:
            return each_fold[labels.folds, np.arange(len(x))]

        _, tried = ridge.solve(
            np.tile(train_masks, (len(PENALTIES), 1)),
            np.repeat(PENALTIES, fold_count),
            used[[main] * fold_count * len(PENALTIES)],
        )
        predictions = np.stack([held_out(each_fold) for each_fold in np.split(tried, len(PENALTIES))])
        errors = np.square(predictions - y) @ rows[main]
        best = int(errors.argmin()) if errors.min() < CLEAR_GAIN * errors[0] else 0
        # These weights favour the crowded end of the scale, and are about 1 on average.
        emphasis = 0.03 + 2.2 * _sigmoid((predictions[best] - 0.4) / 0.35)
        final = [rows[mode] * weight for mode in range(main + 1) for weight in (1, emphasis)]
        modes = [main] * fold_count + [number // 2 for number in range(len(final))]
        beta, specialised = ridge.solve(
            np.vstack([train_masks * emphasis, *final]), [PENALTIES[best]] * len(modes), used[modes]
        )
        self.state["beta"] = beta[fold_count:]
        blended = _blend(predictions[best], held_out(specialised))
        in_main_mode = rows[main] > 0
        # A ridge penalty shrinks every prediction towards the mean, which would overrate the weakest readers.
        stretch = np.clip(
            (blended * y)[in_main_mode].sum() / np.square(blended[in_main_mode]).sum(), 1, MAX_STRETCH
        )
        self.state["rating"] = np.array(
            [rating.mean(), sign * stretch * rating.std(), rating.min(), rating.max()]
        )
        validation = np.where(in_main_mode, self._rating(blended), np.nan)
        if labels.levels:
            self.state |= rating_scale.calibrate(validation, labels)
        return self._on_scale(validation)

    def predict(self, x: Inputs) -> Floats:
        predictions = self.state["beta"] @ self._design(x)[0].T
        blended = np.where(x.has_text, _blend(*predictions[-2:]), _blend(*predictions[:2]))
        return self._on_scale(self._rating(blended))

    def _fit_scaling(self, x: Inputs) -> None:
        """Start a new state, with the scaling of the inputs and the random Fourier frequencies."""
        self.state = {}
        for prefix, layers in x.layers.items():
            spread = layers.std(axis=0)
            # The floor keeps a channel that hardly varies from being blown up into noise.
            spread = np.maximum(spread, 0.05 * np.median(spread, axis=1, keepdims=True) + np.float32(1e-12))
            self.state[f"{prefix}centre"] = layers.mean(axis=0)
            self.state[f"{prefix}gain"] = np.sqrt(x.shares[prefix][:, None] / spread.shape[1]) / spread
        random = np.random.default_rng(self.options.seed)
        for mode, measures in zip(MODES, x.measures, strict=True):
            usable = (measures.table.count() >= len(x) / 2) & (measures.table.std() > 1e-9)
            table: pd.DataFrame = measures.table.loc[:, usable]
            width = table.shape[1]
            filled = table.fillna(table.median())
            waves = random.normal(
                0, FREQUENCY_SCALE / max(1, width) ** 0.5, (width, FOURIER_FEATURES if width else 0)
            )
            self.state[f"{mode}.names"] = pack_names(list(table.columns))
            self.state[f"{mode}.scaling"] = np.array(
                [table.median(), filled.mean(), filled.std()], np.float32
            )
            self.state[f"{mode}.waves"] = waves.astype(np.float16)

    def _design(self, x: Inputs) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the (recordings, features) design matrix, and a (modes, features) mask of what each mode uses."""
        blocks = [
            ((layers - self.state[f"{prefix}centre"]) * self.state[f"{prefix}gain"]).reshape(len(x), -1)
            for prefix, layers in x.layers.items()
        ]
        blocks.append(np.ones((len(x), 1), np.float32))
        # This lists the mode that uses each column, with -1 for a column that both use.
        column_modes = [-1] * sum(block.shape[1] for block in blocks)
        for number, (mode, measures) in enumerate(zip(MODES, x.measures, strict=True)):
            values = measures.take(unpack_names(self.state[f"{mode}.names"]))
            median, mean, sd = self.state[f"{mode}.scaling"]
            z = ((np.where(np.isnan(values), median, values) - mean) / sd).clip(-CLIP, CLIP)
            phase = z @ self.state[f"{mode}.waves"].astype(np.float32)
            amplitude = (FOURIER_SHARE / FOURIER_FEATURES) ** 0.5
            blocks += [
                z * (LINEAR_SHARE / max(1, len(sd))) ** 0.5,
                amplitude * np.cos(phase),
                amplitude * np.sin(phase),
            ]
            column_modes += [number] * (len(sd) + 2 * phase.shape[1])
        used = np.array([np.isin(column_modes, (-1, number)) for number in range(len(MODES))])
        return np.concatenate(blocks, axis=1, dtype=np.float32), used

    def _rating(self, prediction: Floats) -> Floats:
        mean, sd, lowest, highest = self.state["rating"]
        return np.asarray((mean + sd * prediction).clip(lowest, highest))

    def _on_scale(self, ratings: Floats) -> Floats:
        return rating_scale.on_scale(ratings, self.state) if "cuts" in self.state else ratings


def _pool(
    weights: Mapping[int, float], mean: Callable[[int], Floats], sd: Callable[[int], Floats]
) -> tuple[Floats, Floats]:
    """Return the weighted means and SDs of each group of layers, as (recordings, parts, dim), and each part's share."""
    groups = [part.tolist() for part in np.array_split(list(weights), min(LAYER_GROUPS, len(weights)))]
    parts = [(read, group) for group in groups for read in (mean, sd)]
    layers = np.stack([sum(weights[layer] * read(layer) for layer in group) for read, group in parts], axis=1)
    return layers, np.array([sum(weights[layer] for layer in group) / 2 for _, group in parts], np.float32)


def _blend(general: Floats, specialised: Floats) -> Floats:
    """Blend two predictions, in SDs of the ratings. The specialised one takes over as the general one rises."""
    return general + (specialised - general) * _sigmoid((general + 0.9) / 0.4)


def _sigmoid(x: Floats) -> Floats:
    """Return the logistic function. Importing SciPy's would slow the start of `score`."""
    return np.asarray((1 + np.tanh(x / 2)) / 2)
