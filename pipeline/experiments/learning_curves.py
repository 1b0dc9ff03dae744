"""`orfkit sweep --speakers` and `--raters`: how accuracy grows with the training data, on unchanged test folds."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from orfkit.cache import OrfkitError
from orfkit.heads import Evaluation
from orfkit.heads.data.table_files import write_csv, write_json
from orfkit.heads.evaluation.comparison_plots import learning_curve_plot
from orfkit.heads.evaluation.cross_validation import cross_validate_each
from orfkit.heads.evaluation.plots import METRICS, TIED
from orfkit.heads.evaluation.rater_agreement import ceiling
from orfkit.heads.evaluation.selection import ties
from orfkit.heads.head import Options
from orfkit.pipeline.experiments.experiment import (
    Experiment,
    describe_ceiling,
    head_on_device,
    sweep_columns,
    with_interval,
)
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.progress import progress
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import PathLike

MIN_SPEAKERS = 5  # One for each inner fold.
NO_CEILING = "The raters' ceiling is not known: have two people rate some of the same recordings."


@dataclass(frozen=True)
class LearningCurves:
    """The result of a sweep over the amount of training data."""

    path: Path
    table: pd.DataFrame  # The table of sweep.csv.
    evaluations: list[Evaluation]  # One for each of its rows.
    ceiling: float | None  # The Pearson correlation with the raters' mean that a perfect scorer would reach.
    caption: list[str]

    def __str__(self) -> str:
        main, second = self.evaluations[0].headline
        rows: list[Sequence[object]] = [
            ("head", "speakers", "raters", f"test {METRICS[main]} [95% interval]", f"test {METRICS[second]}")
        ]
        for row, result in zip(self.table.to_dict("records"), self.evaluations, strict=True):
            star = "*" if row["tied_with_best"] else ""
            rows.append(
                (
                    row["head"],
                    row["speakers"],
                    row["raters"],
                    with_interval(result, main),
                    result.test[second],
                    star,
                )
            )
        return "\n".join([*self.caption, "", aligned(rows), "", TIED, f"Wrote {self.path}"])


def learning_curves(
    experiment: Experiment,
    heads: Sequence[Options],
    speakers: str | Sequence[int | str] | None,
    raters: str | Sequence[int | str] | None,
    device: str,
    jobs: int | None,
    out: PathLike | None,
) -> LearningCurves:
    """Cross-validate each head with fewer training speakers, and with fewer raters of each training recording."""
    dataset = experiment.dataset
    sizes = [len(set(dataset.speakers[split.train])) for split in dataset.splits()]
    all_speakers, all_raters = (
        round(np.mean(sizes)),
        int(np.isfinite(dataset.ratings.values).sum(axis=1).max()),
    )
    if raters is None:
        raters = [*range(1, all_raters), "all"] if all_raters > 1 else ()
    # A point is a curve's name, and its numbers of speakers and raters. None stands for all.
    points: list[tuple[str, int | None, int | None]] = []
    points += [
        ("speakers", count, None) for count in _counts("speakers", speakers or (), MIN_SPEAKERS, all_speakers)
    ]
    points += [("raters", None, count) for count in _counts("raters", raters, 1, all_raters)]
    settings = experiment.settings() | {"rows": [asdict(options) for options in heads], "points": points}
    results = Results("sweep", out, f"{experiment.target}-curve", settings)

    learners = {options: head_on_device(device, options) for options in heads}
    inputs = {options: learner.inputs(experiment.cache) for options, learner in learners.items()}
    designs = list(dict.fromkeys((options, *point[1:]) for options in heads for point in points))
    work = (
        (
            learners[options],
            inputs[options],
            replace(dataset, training_speakers=few, training_raters=panel, seed=options.seed),
        )
        for options, few, panel in designs
    )
    fitted = {}
    with (
        progress(f"Training {counted(len(designs), 'design')}", len(designs)) as bar,
        closing(cross_validate_each(work, jobs)) as each,
    ):
        for design, result in zip(designs, each, strict=True):
            fitted[design] = result.evaluation
            bar.update()

    rows, evaluations = [], []
    for options in heads:
        for curve, few, panel in points:
            evaluations.append(fitted[options, few, panel])
            row = {
                "head": options.head,
                "curve": curve,
                "speakers": few or all_speakers,
                "raters": panel or all_raters,
            }
            rows.append(row | sweep_columns(evaluations[-1], evaluations[-1].headline))
    table = pd.DataFrame(rows)
    # Fewer raters change what validation measures, so the best is sought only among the largest designs.
    is_largest = (table["speakers"] == table["speakers"].max()) & (table["raters"] == table["raters"].max())
    table["tied_with_best"] = ties(evaluations, is_largest.tolist())
    highest = ceiling(dataset.ratings.values)
    architectures = "; ".join(learner.describe() for learner in learners.values())
    caption = [*experiment.caption(architectures), describe_ceiling(dataset) or NO_CEILING]
    with results.writing() as folder:
        write_csv(folder / "sweep.csv", table)
        write_json(folder / "raters.json", {**evaluations[0].raters, "ceiling": highest})
        shown_ceiling = None if dataset.levels else highest
        title = f"{experiment.target} by the amount of training data"
        learning_curve_plot(table, evaluations[0].headline[0], shown_ceiling, title, caption).savefig(
            folder / "sweep.png"
        )
    return LearningCurves(results.path, table, evaluations, highest, caption)


def _counts(option: str, given: str | Sequence[int | str], least: int, available: int) -> list[int | None]:
    """Return the rising counts that an option gives, with None for all that there are."""
    parts = [str(part).strip().lower() for part in (given.split(",") if isinstance(given, str) else given)]
    if not all(part == "all" or (part.isdecimal() and int(part) >= least) for part in parts):
        raise OrfkitError(
            f"--{option} {given}: give numbers from {least} up, or all, with commas between them."
        )
    counts = sorted({available if part == "all" else min(available, int(part)) for part in parts})
    return [None if count == available else count for count in counts]
