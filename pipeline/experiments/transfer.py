"""`orfkit transfer`: a scorer on another rated corpus, as it is and after a linear recalibration."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.files import checksum
from orfkit.cache.records import Floats
from orfkit.heads import Evaluation, Scorer
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.data.ratings import find_targets
from orfkit.heads.evaluation.comparison_plots import transfer_plot
from orfkit.heads.evaluation.cross_validation import FoldResult
from orfkit.heads.evaluation.plots import METRICS
from orfkit.heads.evaluation.run_files import write_run
from orfkit.heads.scorer import WEIGHTS
from orfkit.pipeline.experiments.experiment import LEVEL_METRICS, SCORE_METRICS, Experiment, with_interval
from orfkit.pipeline.extraction.current_cache import open_current
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import BUNDLED, DEFAULT_CACHE, PathLike

# In a run's folder: the checksums of the audio that its scorer learned from.
TRAINING_AUDIO = "training_audio.txt"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Transfer:
    """One target of a scorer, tested on another corpus."""

    before: Evaluation
    after: Evaluation  # Each speaker is recalibrated by a line that was fitted on other speakers.
    line: tuple[float, float]  # The gain and shift that all the speakers give, for use on new recordings.
    caption: list[str]
    path: Path | None = None

    def table(self) -> str:
        shown = LEVEL_METRICS if self.before.dataset.levels else SCORE_METRICS
        rows: list[list[object]] = [["[95% interval]", *(METRICS[name] for name in shown), "bias"]]
        for label, result in (("as it is", self.before), ("recalibrated", self.after)):
            rows.append([label, *(with_interval(result, name) for name in shown), result.test["bias"]])
        line = f"To recalibrate: rating = {self.line[0]:.3f} × score {self.line[1]:+.3f}."
        return "\n".join([*self.caption, "", aligned(rows), "", line])

    def __str__(self) -> str:
        return f"{self.table()}\nWrote {self.path}"

    def write(self, folder: Path) -> None:
        recalibrated = {
            "gain": self.line[0],
            "shift": self.line[1],
            "test": self.after.test,
            "intervals": self.after.intervals,
        }
        write_run(folder, self.before, {"recalibrated": recalibrated})
        (folder / "recalibrated").mkdir()
        write_run(folder / "recalibrated", self.after, {})
        title = f"{self.before.dataset.ratings.target} on another corpus: Pearson {self.before.test['pearson']:.3f}"
        transfer_plot(self.before.predictions, self.line, title, self.caption).savefig(
            folder / "transfer.png"
        )


def transfer(
    run: PathLike | None = None,
    *,
    cache: PathLike = DEFAULT_CACHE,
    target: str | None = None,
    ratings: PathLike | None = None,
    out: PathLike | None = None,
) -> Transfer:
    """Test a saved scorer on a rated cache, as it is and after a linear recalibration.

    Args:
        run: A folder that `train` wrote. By default the bundled scorer is tested.
        cache: A rated cache of the scorer's model.
        target: The rating in that cache. By default it is the one that has the name of a target of the scorer.
        ratings: A table whose columns replace the manifest's.
        out: The folder to write. By default it is under `work/transfer`.

    Returns:
        The folder that was written, both evaluations, and the line that recalibrates the scorer.
    """
    folder = BUNDLED if run is None else Path(run).expanduser()
    scorer, features = Scorer.load(folder), open_current(cache, ratings)
    shared = [name for name in scorer.targets if name in find_targets(features.listing.table)]
    seen = (folder / TRAINING_AUDIO).read_text("ascii").split() if (folder / TRAINING_AUDIO).exists() else []
    experiment = unseen_part(features, target or next(iter(shared), None), seen)
    name = experiment.target if experiment.target in scorer.targets else next(iter(scorer.targets))
    results = Results(
        "transfer", out, experiment.target, experiment.settings() | {"scorer": checksum(folder / WEIGHTS)}
    )
    tested = measure_transfer(scorer, name, experiment)
    if not seen:
        unknown = "This scorer has no list of its training audio. If it heard these readers, the result is too good."
        tested = replace(tested, caption=[*tested.caption, unknown])
    with results.writing(features.path) as draft:
        tested.write(draft)
    return replace(tested, path=results.path)


def unseen_part(features: FeatureCache, target: str | None, seen_audio: Collection[str]) -> Experiment:
    """Return a cache's rated recordings, without the audio that a scorer learned from or the rest of its speakers'."""
    listing, seen = features.listing, set(seen_audio)
    speakers = listing.column("speaker")
    repeated = {id for id, key in listing.keys.items() if key in seen}
    known = {speakers.get(id) for id in repeated} - {None, ""}
    repeated |= {id for id, speaker in speakers.items() if speaker in known}
    if repeated.issuperset(features.ids):
        raise OrfkitError(
            f"{features.path}: the scorer learned from these very readers. Give a cache of others."
        )
    if repeated:
        log.warning(
            "Left out %s by readers whom the scorer learned from.", counted(len(repeated), "recording")
        )
    unseen = FeatureCache.of(features.catalog, listing.without(repeated))
    return Experiment(unseen, RatedDataset.of(unseen, target))


def measure_transfer(scorer: Scorer, name: str, experiment: Experiment) -> Transfer:
    """Return how the scorer's target `name` does on every rated recording of an experiment."""
    levels = Levels.from_names(scorer.targets[name].levels) if scorer.targets[name].levels else None
    dataset = replace(experiment.dataset, levels=levels)
    predicted = scorer.predict(experiment.cache)[name].to_numpy()[dataset.rows]
    before, after = [], []
    for fold in np.unique(dataset.folds):
        split = dataset.split(
            str(fold), np.flatnonzero(dataset.folds != fold), np.flatnonzero(dataset.folds == fold)
        )
        gain, shift = _line(predicted[split.train], split.labels.target)
        recalibrated = gain * predicted[split.test] + shift
        before.append(FoldResult(split, {}, predicted[split.test]))
        after.append(FoldResult(split, {}, levels.nearest(recalibrated) if levels else recalibrated))
    as_it_is = Evaluation(dataset, before)
    rows = as_it_is.predictions
    caption = [
        f"A scorer of {name} that learned from {scorer.trained_on}, on {experiment.cache.path}",
        *replace(experiment, dataset=dataset).describe_data("recalibrated without each one's own fold"),
    ]
    return Transfer(
        as_it_is,
        Evaluation(dataset, after),
        _line(rows["prediction"].to_numpy(), rows["target"].to_numpy()),
        caption,
    )


def _line(predicted: Floats, rated: Floats) -> tuple[float, float]:
    """Return the gain and shift of the least-squares line from predictions to ratings."""
    gain = float(np.cov(predicted, rated)[0, 1] / predicted.var(ddof=1)) if np.ptp(predicted) else 0.0
    return gain, float(rated.mean() - gain * predicted.mean())
