"""`orfkit compare`: whether one run is better than another, on the same held-out recordings."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orfkit.cache import OrfkitError
from orfkit.cache.files import digest
from orfkit.heads.data.table_files import write_csv
from orfkit.heads.evaluation.comparison import differences
from orfkit.heads.evaluation.comparison_plots import differences_plot
from orfkit.heads.evaluation.plots import METRICS
from orfkit.heads.evaluation.run_files import HeldOut
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import SETTINGS, Results, file_names
from orfkit.pipeline.paths import PathLike

# Rater corrections differ a little with the folds, so one set of ratings gives targets this many SDs apart at most.
SAME_RATINGS = 0.15


@dataclass(frozen=True)
class RunComparison:
    """The result of `compare`."""

    path: Path
    table: pd.DataFrame  # The table of comparison.csv. The first metric is the one that decides.
    caption: list[str]

    def __str__(self) -> str:
        metrics = list(dict.fromkeys(self.table["metric"]))
        first = self.table.drop_duplicates("metric")
        rows: list[list[object]] = [
            ["", *(cell for name in metrics for cell in (METRICS[name], "difference [95%]"))]
        ]
        rows.append(
            [first["baseline"].iloc[0], *(cell for value in first["baseline_value"] for cell in (value, ""))]
        )
        verdicts = []
        for run, own in self.table.groupby("run", sort=False):
            each = own.to_dict("records")
            rows.append(
                [
                    run,
                    *(
                        cell
                        for r in each
                        for cell in (
                            r["value"],
                            f"{r['difference']:+.3f} [{r['low']:+.3f}, {r['high']:+.3f}]",
                        )
                    ),
                ]
            )
            verdicts.append(f"By {METRICS[metrics[0]]}, {run} {each[0]['verdict']} {each[0]['baseline']}.")
        return "\n".join([*self.caption, "", aligned(rows), "", *verdicts, f"Wrote {self.path}"])


def compare(
    runs: Sequence[PathLike | Any], *, target: str | None = None, out: PathLike | None = None
) -> RunComparison:
    """Compare each run with the first, on the recordings that both held out.

    Args:
        runs: Two or more folders that `train`, `transfer` or `evaluate` wrote, or what `train` or `evaluate` returned.
        target: Which target to compare, for runs that have several. By default it is each run's first.
        out: The folder to write. By default it is under `work/compare`.

    Returns:
        The folder that was written, with each paired difference and its 95% interval from resampling speakers.
    """
    if isinstance(runs, str | os.PathLike) or len(runs) < 2:
        raise OrfkitError("Give two or more runs to compare, the baseline first.")
    given = [getattr(run, "path", run) for run in runs]
    labels = _labels(given)
    held_out = [
        _read(Path(run).expanduser(), target) if isinstance(run, str | os.PathLike) else HeldOut.of(run)
        for run in given
    ]
    baseline = held_out[0]
    ordinal = bool(baseline.levels)
    shown = ("linear_kappa", "accuracy") if ordinal else ("ccc", "pearson", "mae")
    rows = []
    for label, other in zip(labels[1:], held_out[1:], strict=True):
        _check_comparable(labels[0], baseline, label, other)
        found = differences(baseline.predictions, other.predictions, ordinal)
        for metric in shown:
            each = found[metric]
            is_better = each.difference < 0 if metric == "mae" else each.difference > 0
            verdict = "cannot be told from"
            if each.is_clear:
                verdict = "is better than" if is_better else "is worse than"
            row = {
                "run": label,
                "baseline": labels[0],
                "metric": metric,
                "baseline_value": each.value - each.difference,
            }
            rows.append(row | each._asdict() | {"verdict": verdict})
    table = pd.DataFrame(rows)
    speakers = counted(baseline.predictions["speaker"].nunique(), "speaker")
    caption = [
        f"{baseline.target or 'Target'}: {counted(len(baseline.predictions), 'held-out recording')} of {speakers}",
        "Each interval is for one pair of trained runs. It leaves out the luck of training, which other seeds show.",
    ]
    settings = {"runs": labels, "data": digest([run.predictions["prediction"].tolist() for run in held_out])}
    results = Results("compare", out, baseline.target or "runs", settings)
    with results.writing() as folder:
        write_csv(folder / "comparison.csv", table)
        differences_plot(table[table["metric"] == shown[0]], caption).savefig(folder / "comparison.png")
    return RunComparison(results.path, table, caption)


def _labels(runs: Sequence[object]) -> list[str]:
    """Name each run by its folder or, if two would be alike, by its path and position."""
    paths = [
        Path(run) if isinstance(run, str | os.PathLike) else Path(f"run {number}")
        for number, run in enumerate(runs, 1)
    ]
    for names in ([path.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names):
            return names
    return [f"{path.name} ({number})" for number, path in enumerate(paths, 1)]


def _read(folder: Path, target: str | None) -> HeldOut:
    if target and (folder / file_names([target])[target]).is_dir():
        return replace(HeldOut.read(folder / file_names([target])[target]), target=target)
    run = HeldOut.read(folder)
    with suppress(OSError, ValueError):  # Runs of version 0.1.0 name their target only in their settings.
        run = replace(
            run, target=run.target or json.loads((folder / SETTINGS).read_bytes()).get("target", "")
        )
    if target and run.target != target:
        raise OrfkitError(f"{folder}: has no results for '{target}'. Give --target one that every run has.")
    return run


def _check_comparable(first_label: str, first: HeldOut, label: str, other: HeldOut) -> None:
    ours, theirs = first.predictions, other.predictions
    if odd := sorted(set(ours["id"]) ^ set(theirs["id"])):
        fault = f"was tested on other recordings than {first_label}: only one of them has '{odd[0]}'"
    elif not np.array_equal(pd.factorize(ours["speaker"])[0], pd.factorize(theirs["speaker"])[0]):
        fault = f"has other speakers than {first_label} for the same recordings"
    elif first.levels != other.levels:
        fault = f"predicts other levels than {first_label}, or only one of them predicts levels"
    elif first.target and other.target and first.target != other.target:
        fault = f"predicts {other.target}, and {first_label} predicts {first.target}"
    elif (ours["target"] - theirs["target"]).abs().mean() > SAME_RATINGS * ours["target"].std():
        fault = f"was tested against other ratings than {first_label}"
    else:
        return
    raise OrfkitError(
        f"{label}: {fault}. Train both on the same data, with the same --target, --levels and --hold-out."
    )
