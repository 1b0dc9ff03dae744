"""A trained head as it is saved: scorer.json and scorer.safetensors."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from orfkit.cache import FeatureCache, Model, OrfkitError, Settings
from orfkit.cache.files import checksum
from orfkit.cache.records import Floats
from orfkit.heads.head import Head, Options
from orfkit.heads.registry import make_head

SCORER_FORMAT = 1
DESCRIPTION, WEIGHTS = "scorer.json", "scorer.safetensors"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scorer:
    """The models of every test fold. Their mean is the score."""

    target: str
    options: Options
    model: Model
    settings: Settings
    reading_version: str  # of the measures and word times that it learned from
    with_text: bool
    levels: Sequence[str]  # what the numbers of an ordinal scorer stand for
    heads: Sequence[Head]

    def predict(self, cache: FeatureCache) -> Floats:
        """A score for each of `cache.ids`, on the raters' scale."""
        if cache.model.fingerprint != self.model.fingerprint or cache.settings.trim != self.settings.trim:
            raise OrfkitError(
                f"{cache.path}: made with other weights or trimming than this scorer learned from. Extract "
                f"into a new cache with --model {self.model.name}{'' if self.settings.trim else ' --no-trim'}."
            )
        if self.heads[0].reads_words:
            self._check_readings(cache)
        x = self.heads[0].inputs(cache)
        mean = np.asarray(np.mean([head.predict(x) for head in self.heads], axis=0))
        return np.floor(mean + 0.5) if self.options.ordinal else mean

    def _check_readings(self, cache: FeatureCache) -> None:
        if cache.settings.aligner != self.settings.aligner:
            raise OrfkitError(
                f"{cache.path}: not made with this scorer's --aligner. Extract with the same one."
            )
        if self.with_text and not any(cache.index.table.get("text", ())):
            raise OrfkitError(
                f"{cache.path}: has no `text`, which this scorer learned with. Add it, and extract."
            )
        if cache.index.reading_version != self.reading_version:
            log.warning(
                "This scorer learned from another version of the measures. Train it again to be exact."
            )

    def save(self, folder: Path) -> None:
        arrays = {f"{i}/{name}": a for i, head in enumerate(self.heads) for name, a in head.state.items()}
        (folder / WEIGHTS).write_bytes(save({name: np.ascontiguousarray(a) for name, a in arrays.items()}))
        description = {
            "format": SCORER_FORMAT,
            "target": self.target,
            "options": asdict(self.options),
            "model": asdict(self.model),
            "settings": asdict(self.settings),
            "reading_version": self.reading_version,
            "with_text": self.with_text,
            "levels": list(self.levels),
            "checksum": checksum(folder / WEIGHTS),
        }
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> "Scorer":
        folder = Path(run).expanduser()
        try:
            saved = json.loads((folder / DESCRIPTION).read_bytes())
            if saved["format"] > SCORER_FORMAT:
                raise OrfkitError(f"{folder}: this scorer was saved by a newer orfkit. Upgrade orfkit.")
            if checksum(folder / WEIGHTS) != saved["checksum"]:
                raise ValueError(f"{WEIGHTS} has changed")
            fields: dict[str, Any] = {
                k: tuple(v) if type(v) is list else v for k, v in saved["options"].items()
            }
            options = Options(**fields)
            model, settings = Model(**saved["model"]), Settings(**saved["settings"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OrfkitError(
                f"{folder}: holds no whole scorer ({error}). Give the folder that `orfkit train` wrote."
            ) from error
        states: dict[int, dict[str, Floats]] = {}
        for key, array in load_file(folder / WEIGHTS).items():
            number, name = key.split("/", 1)
            states.setdefault(int(number), {})[name] = array
        heads = [make_head(options).restore(states[number]) for number in sorted(states)]
        return cls(
            saved["target"],
            options,
            model,
            settings,
            saved["reading_version"],
            saved["with_text"],
            saved["levels"],
            heads,
        )
