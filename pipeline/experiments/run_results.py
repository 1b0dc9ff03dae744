"""Printing and writing the results of a training run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orfkit.heads import Evaluation, Scorer
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.table_files import write_csv
from orfkit.heads.evaluation.group_errors import SHOWN
from orfkit.heads.evaluation.plots import METRICS, confusion_plot, groups_plot, scatter_plot
from orfkit.heads.evaluation.rater_agreement import ceiling
from orfkit.heads.evaluation.run_files import write_run
from orfkit.heads.head import Report
from orfkit.pipeline.experiments.experiment import (
    LEVEL_METRICS,
    SCORE_METRICS,
    describe_ceiling,
    with_interval,
)
from orfkit.pipeline.experiments.transfer import Transfer
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import file_names

DOMAINS = {"in-domain": True, "cross-domain": False}  # Whether the passage was read in training.
NO_DOMAIN = {
    "in-domain": "No in-domain result: few held-out recordings are of a passage that was read in training.",
    "cross-domain": "No cross-domain result: the held-out passages were read in training too. Try --hold-out passage.",
}


@dataclass(frozen=True)
class Outcome:
    """The results of a run for one target."""

    evaluation: Evaluation
    caption: list[str]
    report: Report
    by: str  # The columns that the errors are grouped by, or "".
    groups: pd.DataFrame | None  # The table of groups.csv.

    def __str__(self) -> str:
        result, dataset = self.evaluation, self.evaluation.dataset
        shown = LEVEL_METRICS if dataset.levels else SCORE_METRICS
        domains = self._domains()
        rows: list[list[object]] = [
            ["", *(METRICS[name] for name in shown)],
            ["validation", *(result.val[name] for name in shown)],
            ["test [95% interval]", *(with_interval(result, name) for name in shown)],
        ]
        for domain, part in domains.items():
            rows.append([f"  {domain} ({len(part.predictions):,})", *(part.test[name] for name in shown)])
        if dataset.levels:
            rows.append(["majority level", *(result.majority().test[name] for name in shown)])
        if result.raters:
            rows.append(["rater against rater", *(result.raters.get(name) for name in shown)])
        notes = [
            NO_DOMAIN[name]
            for name in DOMAINS
            if domains and name not in domains and dataset.hold_out != "passage"
        ]
        notes += filter(None, [describe_ceiling(dataset)])
        if dataset.levels and result.raters:
            apart = ", ".join(
                f"{levels} for {share:.0%}" for levels, share in self._rater_distances(dataset.levels).items()
            )
            notes.append(
                f"Raters: ICC {result.raters['icc']:.2f} for one and {result.raters['icc_of_mean']:.2f} for the mean. "
                f"Levels between the furthest two: {apart}.\n"
                f"rerate.csv lists {counted(len(self._rerate_table(dataset.levels)), 'recording')} with more than one."
            )
        parts = ["\n".join(self.caption), aligned(rows), "\n".join(notes), self._group_table()]
        return "\n\n".join(filter(None, parts))

    def _group_table(self) -> str:
        if self.groups is None:
            return ""
        rows: list[list[object]] = [[self.by, "speakers", "mean error [95%]", "bias [95%]", "Pearson [95%]"]]
        for row in self.groups.to_dict("records"):
            cells = ((row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in SHOWN)
            figures = (_format_estimate(value, low, high) for value, low, high in cells)
            rows.append([row["group"], row["speakers"], *figures])
        return aligned(rows)

    def write(self, folder: Path) -> None:
        """Write the metrics, predictions and plots into `folder`."""
        result = self.evaluation
        levels = result.dataset.levels
        figures: dict[str, Any] = {"ceiling": ceiling(result.dataset.ratings.values)}
        for name, part in self._domains().items():
            figures[name.replace("-", "_")] = {
                "recordings": len(part.predictions),
                **part.test,
                "intervals": part.intervals,
            }
        if levels:
            figures |= {"confusion": result.confusion().tolist()}
            figures |= {"majority": result.majority().test, "raters_apart": self._rater_distances(levels)}
            write_csv(folder / "rerate.csv", self._rerate_table(levels))
            confusion_plot(result, levels.names(), self.caption).savefig(folder / "confusion.png")
        else:
            scatter_plot(result, self.caption).savefig(folder / "scatter.png")
        write_run(folder, result, figures)
        files = dict(self.report)
        if self.groups is not None:
            title = f"{result.dataset.ratings.target} by {self.by}, unseen speakers"
            files |= {"groups.csv": self.groups, "groups.png": groups_plot(self.groups, title, self.caption)}
        for name, content in files.items():
            if isinstance(content, pd.DataFrame):
                write_csv(folder / name, content)
            else:
                content.savefig(folder / name)

    def _domains(self) -> dict[str, Evaluation]:
        return {name: part for name, known in DOMAINS.items() if (part := self.evaluation.domain(known))}

    def _rater_distances(self, levels: Levels) -> dict[str, float]:
        """Return the share of recordings at each distance, in levels, between their furthest two raters.

        Only recordings with several raters are counted.
        """
        ratings = self.evaluation.dataset.ratings.values
        distances, counts = np.unique(
            levels.spread(ratings[np.isfinite(ratings).sum(axis=1) > 1]).round(1), return_counts=True
        )
        return {
            f"{distance:g}": float(count / counts.sum())
            for distance, count in zip(distances, counts, strict=True)
        }

    def _rerate_table(self, levels: Levels) -> pd.DataFrame:
        """Return the recordings whose raters are more than one level apart, furthest apart first."""
        dataset = self.evaluation.dataset
        table = pd.DataFrame(
            {
                "id": dataset.ids,
                "speaker": dataset.speakers,
                "levels_apart": levels.spread(dataset.ratings.values),
            }
        )
        table[list(dataset.ratings.columns)] = dataset.ratings.values
        return table[table["levels_apart"] > 1 + 1e-9].sort_values(
            "levels_apart", ascending=False, kind="stable"
        )


@dataclass(frozen=True)
class Run:
    """The result of `train`: its folder, each target's results and the trained scorer."""

    path: Path
    outcomes: dict[str, Outcome]  # By target name.
    scorer: Scorer
    transfers: Sequence[Transfer] = ()  # With --test-cache, each target's result on that cache.

    @property
    def evaluation(self) -> Evaluation:
        """The evaluation of the first target."""
        return next(iter(self.outcomes.values())).evaluation

    def __str__(self) -> str:
        return "\n\n".join(
            [
                *map(str, self.outcomes.values()),
                *(each.table() for each in self.transfers),
                f"Wrote {self.path}",
            ]
        )

    def write(self, folder: Path) -> None:
        """Write the scorer and the first target's files into `folder`, and each other target's into a subfolder."""
        names = file_names(list(self.outcomes))
        for number, (target, outcome) in enumerate(self.outcomes.items()):
            target_folder = folder if number == 0 else folder / names[target]
            target_folder.mkdir(parents=True, exist_ok=True)
            outcome.write(target_folder)
            if self.transfers:
                (target_folder / "transfer").mkdir()
                self.transfers[number].write(target_folder / "transfer")
        self.scorer.save(folder)


def _format_estimate(value: float, low: float, high: float) -> str:
    """Format a value, followed by its interval if it has one."""
    if pd.isna(low):
        return f"{value:.2f}"
    return f"{value:.2f} [{low:.2f}, {high:.2f}]"
