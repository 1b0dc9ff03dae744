"""The two files that make a folder a run: predictions.csv and metrics.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from orfkit.cache import OrfkitError
from orfkit.heads.data.table_files import FORMULA_GUARD, write_csv, write_json

if TYPE_CHECKING:
    from orfkit.heads.evaluation.cross_validation import Evaluation

PREDICTIONS, FIGURES = "predictions.csv", "metrics.json"


def write_run(folder: Path, evaluation: "Evaluation", more: Mapping[str, Any]) -> None:
    """Write an evaluation's held-out predictions and its figures, with any `more` figures."""
    levels = evaluation.dataset.levels
    figures = {"target": evaluation.dataset.ratings.target, "val": evaluation.val, "test": evaluation.test}
    figures |= {"intervals": evaluation.intervals, "raters": evaluation.raters}
    write_json(folder / FIGURES, {**figures, **({"levels": levels.names()} if levels else {}), **more})
    write_csv(folder / PREDICTIONS, evaluation.predictions)


@dataclass(frozen=True)
class HeldOut:
    """What is needed to compare a run with another."""

    target: str  # Blank if the run does not say.
    levels: tuple[str, ...]
    predictions: pd.DataFrame  # In the order of the ids.

    @classmethod
    def of(cls, evaluation: "Evaluation") -> "HeldOut":
        dataset = evaluation.dataset
        names = tuple(dataset.levels.names()) if dataset.levels else ()
        return cls(dataset.ratings.target, names, evaluation.predictions.sort_values("id", ignore_index=True))

    @classmethod
    def read(cls, folder: Path) -> "HeldOut":
        try:
            figures = json.loads((folder / FIGURES).read_bytes())
            types = {"id": str, "speaker": str, "target": float, "prediction": float}
            rows = pd.read_csv(folder / PREDICTIONS, dtype=types, usecols=list(types), keep_default_na=False)
        except (OSError, ValueError) as error:
            raise OrfkitError(
                f"{folder}: holds no run ({error}). Give a folder that train, transfer or `evaluate` wrote."
            ) from error
        for column in ("id", "speaker"):
            rows[column] = rows[column].str.replace(FORMULA_GUARD, "", regex=True)
        return cls(
            figures.get("target", ""),
            tuple(figures.get("levels", ())),
            rows.sort_values("id", ignore_index=True),
        )
