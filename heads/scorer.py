"""A trained head as it is saved: scorer.json and scorer.safetensors."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from orfkit.cache import FeatureCache, Model, OrfkitError, Settings
from orfkit.cache.files import checksum
from orfkit.cache.records import Floats, same_weights
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.heads.head import Head, Options
from orfkit.heads.registry import make_head
from orfkit.heads.training.rating_scale import State

SCORER_FORMAT = 2
DESCRIPTION, WEIGHTS = "scorer.json", "scorer.safetensors"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    """The heads for one rated target, one from each test fold. The mean of their predictions is the score."""

    heads: Sequence[Head]
    calibration: ScoreIntervals
    levels: Sequence[str] = ()  # The name of each level, for an ordinal scorer.


@dataclass(frozen=True)
class Scorer:
    """Trained heads for one or more targets, with a record of how their cache was made."""

    targets: Mapping[str, Target]
    options: Options
    model: Model
    settings: Settings  # The settings that a cache needs in order to be scored.
    aligner: str  # The name of the checkpoint whose fingerprint is `settings.aligner`.
    reading_version: str  # The version of the measures and word times that it learned from.
    with_text: bool
    trained_on: str  # The readers that it learned from, in words for a report.
    aligner_weights: str = ""  # The aligner's `Model.weights`.

    @classmethod
    def of(cls, targets: Mapping[str, Target], options: Options, cache: FeatureCache, whom: str) -> "Scorer":
        """Return a scorer of heads that were fitted on `cache`. `whom` describes the readers they learned from."""
        needs_egemaps = cache.settings.egemaps and make_head(options).reads_egemaps
        return cls(
            targets=targets,
            options=options,
            model=cache.model,
            settings=replace(cache.settings, egemaps=needs_egemaps),
            aligner=cache.catalog.aligner,
            reading_version=cache.listing.reading_version,
            with_text=any(cache.listing.table.get("text", ())),
            trained_on=whom,
            aligner_weights=cache.catalog.aligner_weights,
        )

    @property
    def head(self) -> Head:
        """One of the heads. They all read the same features, so any can say what the scorer needs."""
        return next(iter(self.targets.values())).heads[0]

    @property
    def needs_text(self) -> bool:
        """Whether a recording must have a text to be scored."""
        return self.with_text and self.head.needs_text

    def predict(self, cache: FeatureCache) -> pd.DataFrame:
        """Return a table of predictions on the raters' scale, indexed by recording id.

        Each target `T` has a column `T`, and columns `T_low` and `T_high` for its 90% prediction interval.
        """
        if not cache.model.has_weights_of(self.model) or cache.settings.trim != self.settings.trim:
            raise OrfkitError(
                f"{cache.path}: made with other weights or trimming than this scorer learned from. Extract "
                f"into a new cache with --model {self.model.name}{'' if self.settings.trim else ' --no-trim'}."
            )
        if self.head.reads_words:
            self._check_readings(cache)
        x = self.head.inputs(cache)
        columns: dict[str, Floats] = {}
        for name, target in self.targets.items():
            score = np.mean([head.predict(x) for head in target.heads], axis=0)
            if target.levels:
                score = np.floor(score + 0.5)  # Round to the nearest level, with halves going up.
            low, high = target.calibration.bounds(score)
            if target.levels:
                # Round each bound to the nearest level, with halves going towards the score.
                low, high = np.floor(low + 0.5), np.ceil(high - 0.5)
            columns |= {name: score, f"{name}_low": low, f"{name}_high": high}
        return pd.DataFrame(columns, pd.Index(cache.ids, name="id"))

    def _check_readings(self, cache: FeatureCache) -> None:
        cache_aligner = (cache.settings.aligner, cache.catalog.aligner_weights)
        if not same_weights(cache_aligner, (self.settings.aligner, self.aligner_weights)):
            raise OrfkitError(
                f"{cache.path}: not made with this scorer's --aligner. Extract with the same one."
            )
        if self.needs_text and not any(cache.listing.table.get("text", ())):
            raise OrfkitError(
                f"{cache.path}: has no `text`, which this scorer learned with. Add it, and extract."
            )
        if cache.listing.reading_version != self.reading_version:
            log.warning(
                "This scorer learned from another version of the measures. Train it again to be exact."
            )

    def save(self, folder: Path) -> None:
        """Write scorer.json and scorer.safetensors into `folder`."""
        arrays = {
            f"{t}/{h}/{name}": np.ascontiguousarray(array)
            for t, target in enumerate(self.targets.values())
            for h, head in enumerate(target.heads)
            for name, array in head.state.items()
        }
        (folder / WEIGHTS).write_bytes(save(arrays))
        targets = {
            name: {"calibration": asdict(target.calibration), "levels": list(target.levels)}
            for name, target in self.targets.items()
        }
        description = {"format": SCORER_FORMAT, "checksum": checksum(folder / WEIGHTS)}
        # The targets are emptied first so that `asdict` does not copy the heads.
        description |= asdict(replace(self, targets={})) | {"targets": targets}
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> "Scorer":
        """Return the scorer that is saved in the folder `run`. Raise `OrfkitError` if it is missing or damaged."""
        folder = Path(run).expanduser()
        try:
            saved = json.loads((folder / DESCRIPTION).read_bytes())
            if (version := saved.pop("format")) > SCORER_FORMAT:
                raise OrfkitError(f"{folder}: this scorer was saved by a newer orfkit. Upgrade orfkit.")
            if checksum(folder / WEIGHTS) != saved.pop("checksum"):
                raise ValueError(f"{WEIGHTS} has changed")
            options = Options(**saved["options"] | {"frame_stack": tuple(saved["options"]["frame_stack"])})
            # The arrays are regrouped as states[target number][head number][array name].
            states: list[dict[int, State]] = [{} for _ in saved["targets"]]
            for key, array in load_file(folder / WEIGHTS).items():
                target, head, name = key.split("/", 2)
                states[int(target)].setdefault(int(head), {})[name] = array
            if version == 1:
                from orfkit.heads.migration import from_format_1  # It imports torch.

                states = [
                    {number: from_format_1(state) for number, state in head_states.items()}
                    for head_states in states
                ]
            targets = {
                name: Target(
                    [make_head(options).restore(head_states[number]) for number in sorted(head_states)],
                    ScoreIntervals(**fields["calibration"]),
                    fields["levels"],
                )
                for (name, fields), head_states in zip(saved["targets"].items(), states, strict=True)
            }
            made_with = {"model": Model(**saved["model"]), "settings": Settings(**saved["settings"])}
            return cls(**saved | made_with | {"options": options, "targets": targets})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OrfkitError(
                f"{folder}: holds no whole scorer ({error}). Give the folder that `orfkit train` wrote."
            ) from error
