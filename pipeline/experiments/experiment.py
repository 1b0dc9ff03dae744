"""What `train`, `sweep` and `probe` share: a cache, its ratings, and how results name them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.files import digest
from orfkit.heads.data.folds import TEST
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.data.ratings import find_targets
from orfkit.heads.evaluation.cross_validation import Evaluation
from orfkit.heads.head import Head, Options
from orfkit.heads.registry import make_head
from orfkit.pipeline.corpus.manifest import read_manifest
from orfkit.pipeline.devices import choose_device, fast_dtype
from orfkit.pipeline.extraction.contents import SAMPLE_NOTE, is_sample
from orfkit.pipeline.extraction.current_cache import open_current
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import PathLike


@dataclass(frozen=True)
class Experiment:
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
        current = open_current(cache, ratings)
        if target is None and ratings is not None:
            own = find_targets(read_manifest(Path(ratings).expanduser(), by_id=True)[0])
            target = own[0] if len(own) == 1 else None
        return cls(current, RatedDataset.of(current, target, cuts, hold_out))

    @property
    def target(self) -> str:
        return self.dataset.ratings.target

    def data(self, division: str = "") -> list[str]:
        """Lines that say what was rated and how it was divided."""
        dataset = self.dataset
        tested = int((dataset.folds == TEST).sum())
        division = division or (
            f"{tested:,} in the test split" if tested else f"{len(set(dataset.folds))} folds"
        )
        names = [column.removeprefix(f"{self.target}_") for column in dataset.ratings.columns]
        raters = f"raters {', '.join(names)}" if 1 < len(names) <= 8 else counted(len(names), "rater")
        line = (
            f"{self.target} ({raters}): "
            f"{counted(len(dataset.ids), 'recording')} of {counted(len(set(dataset.speakers)), 'speaker')}, {division}"
        )
        lines = [line + ", passages held out too" * dataset.hold_out_passages]
        if dataset.levels:
            lines.append(f"Levels: {', '.join(dataset.levels.names())}")
        return [*lines, f"Data: {SAMPLE_NOTE}"] if is_sample(self.cache.listing) else lines

    def whom(self) -> str:
        """Whom a scorer learned from."""
        if is_sample(self.cache.listing):
            return SAMPLE_NOTE
        readers = counted(len(set(self.dataset.speakers)), "reader")
        return (
            f"{counted(len(self.dataset.ids), 'recording')} of {readers} in {Path(self.dataset.source).name}"
        )

    def caption(self, architecture: str, division: str = "") -> list[str]:
        return [str(self.cache.model), architecture, *self.data(division)]

    def settings(self) -> dict[str, Any]:
        dataset, keys = self.dataset, self.cache.listing.keys
        rows = [
            [keys[id] for id in dataset.ids],
            dataset.speakers.tolist(),
            dataset.folds.tolist(),
            dataset.passages.tolist(),
        ]
        return {
            "model": asdict(self.cache.model),
            "extraction": asdict(self.cache.settings),
            "reading_version": self.cache.listing.reading_version,
            "readings": digest([self.cache.listing.readings[id] for id in dataset.ids]),
            "source": self.cache.listing.source,
            "description": self.data(),
            "target": self.target,
            "augmented_copies": self.cache.listing.copies,
            "raters": dataset.ratings.columns,
            "data": digest([*rows, dataset.ratings.values.tolist()]),
        }


def head_on(device: str, options: Options) -> Head:
    """Return an untrained head on the device that --device names."""
    chosen = choose_device(device)
    return make_head(options, chosen, fast_dtype(chosen))


def describe(head: Head, options: Options, cache: FeatureCache) -> str:
    """The architecture, with what else bears on its training."""
    parts = [head.describe(), *([f"{options.loss} loss"] if options.ordinal else [])]
    if "input" in head.accepts and not head.reads_layers:
        parts.append(augmentation(cache))
    return "; ".join(parts)


def augmentation(cache: FeatureCache) -> str:
    return f"augmented (--augment {cache.listing.copies})" if cache.listing.copies else "not augmented"


def parse_widths(widths: str | Sequence[int] | None) -> tuple[int, ...]:
    parts = widths.split(",") if isinstance(widths, str) and widths else list(map(str, widths or ()))
    if not all(part.strip().isdecimal() and 0 < int(part) <= 8192 for part in parts):
        raise OrfkitError(
            f"--frame-stack {widths}: give widths from 1 to 8192 with commas, as in 768,512,284."
        )
    return tuple(map(int, parts))


def with_interval(evaluation: Evaluation, metric: str) -> str:
    low, high = evaluation.intervals[metric]
    return f"{evaluation.test[metric]:.3f} [{low:.3f}, {high:.3f}]"


def figures(evaluation: Evaluation, metrics: Sequence[str]) -> dict[str, float]:
    """The columns of a sweep's row."""
    row = {f"val_{evaluation.headline[0]}": evaluation.val[evaluation.headline[0]]}
    for name in metrics:
        low, high = evaluation.intervals[name]
        row |= {f"test_{name}": evaluation.test[name], f"test_{name}_low": low, f"test_{name}_high": high}
    return row
