"""Testing a user's own `fit`/`predict` object as orfkit tests its heads."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats, Ints
from orfkit.heads.data.levels import Levels, parse_cuts
from orfkit.heads.data.rated_dataset import Labels, RatedDataset
from orfkit.heads.evaluation.cross_validation import Evaluation, cross_validate
from orfkit.heads.evaluation.run_files import FIGURES, PREDICTIONS, write_run


def evaluate(
    model: Any,
    x: Any,
    cache: FeatureCache,
    target: str | None = None,
    hold_out: str | None = None,
    *,
    levels: str | Sequence[float] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Test any object with `fit(x, y)` and `predict(x)` as orfkit tests its own heads.

    `x` is an array or list in the order of `cache.ids`, or a pandas table in any order that has the ids as
    its index or as a column `id`. With `levels`, which are cuts such as "5,7,9" or `()` for floored ratings, `y` holds
    level numbers and the prediction is the nearest level. `out` is a folder for a run that `compare` reads.
    """
    if isinstance(x, pd.DataFrame | pd.Series):
        x = _in_order_of(cache.ids, x)
    if len(x) != len(cache):
        raise OrfkitError(f"x has {len(x)} rows. Give it one for each of the cache's {len(cache)} ids.")
    folder = None if out is None else Path(out).expanduser()
    if folder and {path.name for path in folder.glob("[!.]*")} - {PREDICTIONS, FIGURES}:
        raise OrfkitError(
            f"{folder}: holds files that `evaluate` did not write. Give `out` a new or empty folder."
        )
    dataset = RatedDataset.of(cache, target, None if levels is None else parse_cuts(levels), hold_out)
    evaluation = cross_validate(_Ensemble(model), _Rows(x), dataset, jobs=1).evaluation
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_run(folder, evaluation, {})
    return evaluation


def _in_order_of(ids: list[str], table: "pd.DataFrame | pd.Series[Any]") -> "pd.DataFrame | pd.Series[Any]":
    if isinstance(table, pd.DataFrame) and "id" in table:
        table = table.set_index("id")
    if table.index.name is None and table.index.equals(pd.RangeIndex(len(table))):
        return table  # Its rows have no labels, as in an array.
    labelled = table.set_axis(table.index.map(str))
    if labelled.index.has_duplicates:
        repeated = labelled.index[labelled.index.duplicated()][0]
        raise OrfkitError(f"x has several rows for '{repeated}'. Give it one for each of the cache's ids.")
    if missing := [id for id in ids if id not in labelled.index]:
        raise OrfkitError(
            f"x has no row for '{missing[0]}'. Index it by the cache's ids, as text, or pass `x.to_numpy()` if its "
            "rows are already in the order of `cache.ids`."
        )
    return labelled.loc[ids]


@dataclass(frozen=True)
class _Rows:
    """Wraps a list, array or pandas table, so that any of them can be indexed by an array of rows."""

    values: Any

    def __getitem__(self, rows: Ints) -> "_Rows":
        if isinstance(self.values, list | tuple):
            return _Rows([self.values[row] for row in rows])
        if isinstance(self.values, pd.DataFrame | pd.Series):
            return _Rows(self.values.iloc[rows])
        return _Rows(self.values[rows])


class _Ensemble:
    """Copies of a plain model, each fitted without one validation fold."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.members: list[Any] = []
        self.levels: Levels | None = None

    def fit(self, x: _Rows, labels: Labels) -> Floats:
        self.levels = labels.levels
        validation = np.empty(len(labels.target))
        for fold in np.unique(labels.folds):
            train, held = np.flatnonzero(labels.folds != fold), np.flatnonzero(labels.folds == fold)
            member = deepcopy(self.model)
            self.members.append(member)
            member.fit(x[train].values, labels.target[train])
            validation[held] = np.ravel(member.predict(x[held].values))
        return self._on_scale(validation)

    def predict(self, x: _Rows) -> Floats:
        return self._on_scale(
            np.mean([np.ravel(member.predict(x.values)) for member in self.members], axis=0)
        )

    def _on_scale(self, predictions: Floats) -> Floats:
        return self.levels.nearest(predictions) if self.levels else predictions
