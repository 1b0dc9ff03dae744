"""The correlation probe of Vaidya, Sahoo and Rao, with a shuffled-feature control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.folds import TEST, speaker_folds
from orfkit.heads.data.rated_dataset import Labels, RatedDataset
from orfkit.heads.head import Options
from orfkit.heads.models.vanilla import Vanilla
from orfkit.heads.training.threads import cpu_threads

TEST_SHARE = 0.3
SHUFFLES = 100
CHANCE_QUANTILE = 0.95
MIN_ROWS = 3


@dataclass(frozen=True)
class Probing:
    """The results of probing the pooled embedding (C in the paper) and the bottleneck (B)."""

    table: pd.DataFrame  # Columns feature, p_c, p_b and ratio, with the highest ratio first.
    chance: pd.DataFrame  # Columns feature, chance_c and chance_b, which 95% of shuffles stay below.
    layers: pd.DataFrame  # The P_c of each feature (rows) in each layer (columns).
    architecture: str
    train: Ints  # Positions in the dataset.
    test: Ints

    @property
    def meaningful_ratio(self) -> "pd.Series[float]":
        """Each feature's ratio, or NaN where P_c is no better than chance, since the ratio is then noise."""
        return self.table["ratio"].where(self.table["p_c"] > self.chance["chance_c"])


def correlation_probe(embedding: Floats, features: Floats, train: Ints, test: Ints) -> Floats:
    """Return, for each column of `features`, its test correlation with the best dimension of `embedding`.

    The dimension is chosen by absolute correlation on `train`, and keeps the sign that it had there.
    """
    performance = np.full(features.shape[1], np.nan)
    known = np.isfinite(features)
    patterns = [column.tobytes() for column in known.T]
    # Features that were measured on the same recordings are probed together.
    for pattern in dict.fromkeys(patterns):
        columns = [i for i, other in enumerate(patterns) if other == pattern]
        fit, held = train[known[train, columns[0]]], test[known[test, columns[0]]]
        if min(len(fit), len(held)) < MIN_ROWS:
            continue
        fit_y = _unit_columns(features[np.ix_(fit, columns)])
        held_y = _unit_columns(features[np.ix_(held, columns)])
        correlation = _unit_columns(embedding[fit]).T @ fit_y  # (dim, columns)
        best = np.abs(correlation).argmax(axis=0)
        sign = np.sign(correlation[best, np.arange(len(columns))])
        values = sign * (_unit_columns(embedding[np.ix_(held, best)]) * held_y).sum(axis=0)
        performance[columns] = np.where(fit_y.any(axis=0) & held_y.any(axis=0), values, np.nan)
    return performance


def chance_level(embedding: Floats, feature: Floats, train: Ints, test: Ints, seed: int) -> float:
    """Return the absolute probe correlation that 95% of random shuffles of `feature` stay below."""
    random = np.random.default_rng(seed)
    known = np.flatnonzero(np.isfinite(feature))
    shuffled = np.full((len(feature), SHUFFLES), np.nan)
    shuffled[known] = random.permuted(np.tile(feature[known, None], SHUFFLES), axis=0)
    return float(
        pd.Series(np.abs(correlation_probe(embedding, shuffled, train, test))).quantile(CHANCE_QUANTILE)
    )


def probe_split(dataset: RatedDataset) -> tuple[Ints, Ints]:
    """Return training and test positions, for 70% and 30% of the speakers, with a similar spread of scores.

    Rows that a `split` column marks as test are in neither.
    """
    rows = np.flatnonzero(dataset.folds != TEST)
    parts = min(10, len(set(dataset.speakers[rows])))
    folds = speaker_folds(dataset.speakers[rows], np.nanmean(dataset.ratings.values[rows], axis=1), parts)
    count = round(TEST_SHARE * parts)
    held = np.isin(folds, ((np.arange(count) + 0.5) * parts / count).astype(int))
    return rows[~held], rows[held]


def run_probe(
    cache: FeatureCache, dataset: RatedDataset, features: pd.DataFrame, options: Options
) -> Probing:
    """Train a vanilla head, and probe its pooled embedding, its bottleneck and each layer for `features`.

    `features` has a row for each of `cache.ids`.
    """
    train, test = probe_split(dataset)
    target = dataset.split(TEST, train, test).labels.target
    speakers = dataset.speakers[train]
    head = Vanilla(options)
    x = head.inputs(cache)[dataset.rows]
    with cpu_threads(1):
        head.fit(x[train], Labels(target, speaker_folds(speakers, target, min(5, len(set(speakers))))))
        pooled, bottleneck = head.representations(x)

    values = features.to_numpy(np.float64)[dataset.rows]
    p_c, p_b = (correlation_probe(embedding, values, train, test) for embedding in (pooled, bottleneck))
    ratio = p_b / np.where(p_c == 0, np.nan, p_c)
    table = pd.DataFrame({"feature": features.columns, "p_c": p_c, "p_b": p_b, "ratio": ratio})
    chance = table[["feature"]].copy()
    for name, embedding in (("chance_c", pooled), ("chance_b", bottleneck)):
        chance[name] = [chance_level(embedding, column, train, test, options.seed) for column in values.T]
    layers = table[["feature"]].copy()
    for layer in range(cache.model.layers + 1):
        layers[str(layer)] = correlation_probe(cache.pooled(layer)[dataset.rows], values, train, test)
    order = table.sort_values("ratio", ascending=False, kind="stable").index
    table, chance, layers = (frame.loc[order].reset_index(drop=True) for frame in (table, chance, layers))
    return Probing(table, chance, layers, head.describe(), train, test)


def _unit_columns(columns: Floats) -> Floats:
    """Return the columns centred and scaled to length 1. A constant column becomes zeros."""
    centred = columns - columns.mean(axis=0)
    length = np.where(np.ptp(columns, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    return np.asarray(centred / length)
