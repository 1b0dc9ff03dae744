"""What `train`, `sweep` and `probe` share: a cache, its ratings, and their descriptions in the results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.files import digest
from orfkit.heads.data.folds import TEST
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.data.ratings import find_targets
from orfkit.heads.evaluation.cross_validation import Evaluation
from orfkit.heads.evaluation.rater_agreement import ceiling
from orfkit.heads.head import Head, Options
from orfkit.heads.registry import make_head
from orfkit.pipeline.corpus.manifest import read_manifest
from orfkit.pipeline.devices import choose_device, fast_dtype
from orfkit.pipeline.extraction.contents import SAMPLE_NOTE, is_sample
from orfkit.pipeline.extraction.current_cache import open_current
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import PathLike

SCORE_METRICS = ("ccc", "pearson", "mae")
LEVEL_METRICS = ("accuracy", "adjacent", "linear_kappa", "quadratic_kappa")


@dataclass(frozen=True)
class Experiment:
    """A feature cache and its rated recordings for one target."""

    cache: FeatureCache
    dataset: RatedDataset

    @classmethod
    def open(
        cls,
        cache: PathLike,
        target: str | None,
        ratings: PathLike | None,
        cuts: Sequence[float] | None = None,
        hold_out: str | None = None,
    ) -> "Experiment":
        """Open a cache and read the ratings of `target`, from the `ratings` table if one is given.

        `target` may be None if there is only one. `cuts` and `hold_out` are as in `RatedDataset.of`.
        """
        current = open_current(cache, ratings)
        if target is None and ratings is not None:
            targets = find_targets(read_manifest(Path(ratings).expanduser(), by_id=True)[0])
            target = targets[0] if len(targets) == 1 else None
        return cls(current, RatedDataset.of(current, target, cuts, hold_out))

    @property
    def target(self) -> str:
        return self.dataset.ratings.target

    def describe_data(self, division: str = "") -> list[str]:
        """Return lines that say what was rated and how it was split. `division` replaces the words on the split."""
        dataset = self.dataset
        tested = int((dataset.folds == TEST).sum())
        if not division:
            division = f"{tested:,} in the test split" if tested else f"{len(dataset.splits())} folds"
        names = [column.removeprefix(f"{self.target}_") for column in dataset.ratings.columns]
        raters = f"raters {', '.join(names)}" if 1 < len(names) <= 8 else counted(len(names), "rater")
        line = (
            f"{self.target} ({raters}): "
            f"{counted(len(dataset.ids), 'recording')} of {counted(len(set(dataset.speakers)), 'speaker')}, {division}"
        )
        if dataset.hold_out:
            line += (
                ", passages held out too"
                if dataset.hold_out == "passage"
                else f", each {dataset.hold_out} held out too"
            )
        lines = [line]
        if dataset.levels:
            lines.append(f"Levels: {', '.join(dataset.levels.names())}")
        if is_sample(self.cache.listing):
            lines.append(f"Data: {SAMPLE_NOTE}")
        return lines

    def describe_training_data(self) -> str:
        """Return a phrase that says which recordings and readers a scorer was trained on."""
        if is_sample(self.cache.listing):
            return SAMPLE_NOTE
        readers = counted(len(set(self.dataset.speakers)), "reader")
        return (
            f"{counted(len(self.dataset.ids), 'recording')} of {readers} in {Path(self.dataset.source).name}"
        )

    def caption(self, architecture: str, division: str = "") -> list[str]:
        """Return the lines that head a table or a plot: the model, the architecture and the data."""
        return [str(self.cache.model), architecture, *self.describe_data(division)]

    def settings(self) -> dict[str, Any]:
        """Return the model, extraction and data that the results depend on, for settings.json."""
        dataset = self.dataset
        keys = self.cache.listing.keys
        rows = [
            [keys[id] for id in dataset.ids],
            dataset.speakers.tolist(),
            dataset.folds.tolist(),
            dataset.passages.tolist(),
        ]
        if dataset.groups is not None:
            rows.append(dataset.groups.tolist())
        return {
            "model": asdict(self.cache.model),
            "extraction": asdict(self.cache.settings),
            "reading_version": self.cache.listing.reading_version,
            "readings": digest([self.cache.listing.readings[id] for id in dataset.ids]),
            "source": self.cache.listing.source,
            "description": self.describe_data(),
            "target": self.target,
            "augmented_copies": self.cache.listing.copies,
            "raters": dataset.ratings.columns,
            "data": digest([*rows, dataset.ratings.values.tolist()]),
        }


def head_on_device(device: str, options: Options) -> Head:
    """Return an untrained head on the device that --device names."""
    chosen = choose_device(device)
    return make_head(options, str(chosen), fast_dtype(chosen) == torch.bfloat16)


def describe(head: Head, options: Options, cache: FeatureCache) -> str:
    """Return the head's architecture, with its loss and the augmentation where they apply."""
    parts = [head.describe()]
    if options.ordinal:
        parts.append(f"{options.loss} loss")
    if "input" in head.accepts and not head.reads_layers:
        parts.append(augmentation(cache))
    return "; ".join(parts)


def augmentation(cache: FeatureCache) -> str:
    """Return a phrase that says whether the cache holds augmented copies."""
    return f"augmented (--augment {cache.listing.copies})" if cache.listing.copies else "not augmented"


def parse_widths(widths: str | Sequence[int] | None) -> tuple[int, ...]:
    """Return the layer widths that --frame-stack gives, as a string such as "768,512" or as a sequence."""
    if not widths:
        return ()
    parts = widths.split(",") if isinstance(widths, str) else [str(width) for width in widths]
    if not all(part.strip().isdecimal() and 0 < int(part) <= 8192 for part in parts):
        raise OrfkitError(
            f"--frame-stack {widths}: give widths from 1 to 8192 with commas, as in 768,512,284."
        )
    return tuple(map(int, parts))


def describe_ceiling(dataset: RatedDataset) -> str:
    """Return a sentence on how far the raters' own disagreement limits any scorer, or "" if that is not known."""
    highest = ceiling(dataset.ratings.values)
    if highest is None:
        return ""
    return f"The raters' own disagreement sets a ceiling of about {highest:.3f} on the correlation with their mean."


def with_interval(evaluation: Evaluation, metric: str) -> str:
    """Format a test metric with its 95% interval, as in "0.812 [0.790, 0.835]"."""
    low, high = evaluation.intervals[metric]
    return f"{evaluation.test[metric]:.3f} [{low:.3f}, {high:.3f}]"


def sweep_columns(evaluation: Evaluation, metrics: Sequence[str]) -> dict[str, float]:
    """Return the columns of a sweep's row: the main validation metric, and each test metric with its interval."""
    row = {f"val_{evaluation.headline[0]}": evaluation.val[evaluation.headline[0]]}
    for name in metrics:
        low, high = evaluation.intervals[name]
        row |= {f"test_{name}": evaluation.test[name], f"test_{name}_low": low, f"test_{name}_high": high}
    return row
