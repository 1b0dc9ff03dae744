"""A scorer's error and bias for each group of readers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from orfkit.heads.evaluation import metrics

SHOWN = ("mae", "bias", "pearson")
MIN_SPEAKERS = 3  # resampling fewer says nothing of the next speaker


def by_group(predictions: pd.DataFrame, groups: Mapping[str, Sequence[int]]) -> pd.DataFrame:
    """A row for each group of rows of `predictions`. A positive bias scores the group above its raters."""
    rows = []
    for name, members in groups.items():
        target, prediction, speakers = (
            predictions[column].to_numpy()[list(members)] for column in ("target", "prediction", "speaker")
        )
        row: dict[str, object] = {"group": name, "recordings": len(target), "speakers": len(set(speakers))}
        values, enough = metrics.metrics(target, prediction), len(set(speakers)) >= MIN_SPEAKERS
        bounds = metrics.intervals(target, prediction, speakers) if enough else {}
        for metric in SHOWN:
            low, high = bounds.get(metric, (np.nan, np.nan))
            row |= {metric: values[metric], f"{metric}_low": low, f"{metric}_high": high}
        rows.append(row | {"mean_rating": target.mean()})
    return pd.DataFrame(rows)
