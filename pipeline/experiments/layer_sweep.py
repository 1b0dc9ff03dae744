"""Comparing layers, heads and models, as in Tables I and II of Vaidya, Sahoo and Rao."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Evaluation
from orfkit.heads.data.table_files import write_csv, write_json
from orfkit.heads.evaluation.cross_validation import cross_validate_each
from orfkit.heads.evaluation.plots import METRICS, TIED, sweep_plot
from orfkit.heads.evaluation.selection import beats_chance, choose_in_each_fold, recommend, ties
from orfkit.heads.head import Options
from orfkit.heads.models.aligned import check_words
from orfkit.heads.registry import head_class, make_head
from orfkit.heads.training.layer_weights import WEIGHTINGS, parse_layer
from orfkit.pipeline.experiments.experiment import (
    Experiment,
    head_on_device,
    sweep_columns,
    with_interval,
)
from orfkit.pipeline.experiments.xvector_sweep import AT_CHANCE
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.progress import progress
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """The result of `sweep`: its folder, its table, and a label and an evaluation for each row."""

    path: Path
    table: pd.DataFrame  # The table of sweep.csv.
    labels: list[str]
    evaluations: list[Evaluation]
    chosen: Evaluation  # The result of choosing the best row separately inside each test fold.
    caption: list[str]

    def __str__(self) -> str:
        main, second = self.chosen.headline
        name = METRICS[main]
        rows: list[Sequence[object]] = [
            ("", f"val {name}", f"test {name} [95% interval]", f"test {METRICS[second]}")
        ]
        for label, result, tied in zip(
            self.labels, self.evaluations, self.table["tied_with_best"], strict=True
        ):
            rows.append(
                (
                    label,
                    result.val[main],
                    with_interval(result, main),
                    result.test[second],
                    "*" if tied else "",
                )
            )
        if raters := self.chosen.raters:
            rows.append(("rater against rater", None, raters[main], raters[second]))
        advice = AT_CHANCE
        if self.table["recommended"].any():
            advice = (
                f"Recommended, by validation {name}: {self.labels[int(self.table['recommended'].argmax())]}."
            )
        return "\n".join(
            [
                *self.caption,
                f"\n{aligned(rows)}\n",
                TIED,
                advice,
                f"Choosing inside each test fold gives a test {name} of {with_interval(self.chosen, main)}.",
                f"Wrote {self.path}",
            ]
        )


def sweep_layers(
    experiments: Sequence[Experiment],
    heads: Sequence[Options],
    layer: int | str | Sequence[int | str] | None,
    device: str,
    jobs: int | None,
    out: PathLike | None,
) -> Sweep:
    """Cross-validate each head on each layer and weighting of each cache, and write the comparison."""
    common = heads[0]
    head = common.head if len(heads) == 1 else ""
    first = experiments[0]
    several = len(experiments) > 1
    _check_comparable(experiments)
    asked = str(layer).split(",") if isinstance(layer, int | str) else layer
    default_layers: Sequence[int | str]
    if not head:
        default_layers = [Options.layer]
    elif several:
        default_layers = WEIGHTINGS[:2]
    else:
        default_layers = [*range(1, first.cache.model.layers + 1), *head_class(head).layer_weightings]
    designs = [
        (experiment, replace(options, layer=parse_layer(choice, experiment.cache)))
        for experiment in experiments
        for options in heads
        for choice in ((asked or default_layers) if make_head(options).reads_layers else [Options.layer])
    ]
    choices = len(designs)  # The baselines that are added next cannot be recommended.
    if head == "vanilla" and not (asked or several or common.ordinal):
        # Add the other rows of Table I, for comparison.
        designs += [(first, Options(other, seed=common.seed)) for other in _baseline_heads(first.cache)]
    learners = [head_on_device(device, options) for _, options in designs]
    settings = {"caches": [e.settings() for e in experiments], "rows": [asdict(o) for _, o in designs]}
    varied = "layer" if head else "head"
    if several:
        varied = "model"
    results = Results("sweep", out, f"{first.target}-{varied}s", settings)

    evaluations = []
    work = (
        (learner, learner.inputs(e.cache), e.dataset)
        for (e, _), learner in zip(designs, learners, strict=True)
    )
    bar = progress(f"Training {counted(len(designs), 'design')}", len(designs))
    with bar, closing(cross_validate_each(work, jobs)) as each:
        for fitted in each:
            evaluations.append(fitted.evaluation)
            bar.update()

    table = pd.DataFrame([_row(*design, result) for design, result in zip(designs, evaluations, strict=True)])
    chosen = choose_in_each_fold(evaluations[:choices])
    table["recommended"] = (table.index == recommend(evaluations[:choices])) & beats_chance(chosen)
    table["tied_with_best"] = ties(evaluations)
    labels = [_label(experiment, options, head, experiments) for experiment, options in designs]
    models = [f"{e.cache.path}: {e.cache.model}" if several else str(e.cache.model) for e in experiments]
    caption = [
        *models,
        "; ".join(dict.fromkeys(learner.describe().partition(" on ")[0] for learner in learners)),
        *first.describe_data(),
    ]
    with results.writing() as folder:
        write_csv(folder / "sweep.csv", table)
        write_json(
            folder / "chosen.json",
            {"test": chosen.test, "intervals": chosen.intervals, "raters": chosen.raters},
        )
        title = f"{first.target} by {varied}"
        sweep_plot(table, labels, chosen.headline, title, caption).savefig(folder / "sweep.png")
    return Sweep(results.path, table, labels, evaluations, chosen, caption)


def _baseline_heads(cache: FeatureCache) -> list[str]:
    """Return the names of the other heads of Table I that this cache supports."""
    try:
        check_words(cache)
    except OrfkitError as error:
        log.warning("W2VAligned is left out. %s", error)
        return ["forest"]
    return ["aligned", "forest"]


def _check_comparable(experiments: Sequence[Experiment]) -> None:
    first = experiments[0]
    for other in experiments[1:]:
        if other.settings()["data"] != first.settings()["data"]:
            raise OrfkitError(
                f"{other.cache.path}: its recordings, speakers or ratings differ from those of "
                f"{first.cache.path}, so the two cannot be compared. Extract the same DATA into both."
            )


def _label(experiment: Experiment, options: Options, swept: str, experiments: Sequence[Experiment]) -> str:
    """Return a row's label: its layer, with its head and model where those differ between rows."""
    layer = f"layer {options.layer}" if isinstance(options.layer, int) else options.layer
    if not make_head(options).reads_layers:
        layer = options.head
    elif options.head != swept:
        layer = f"{options.head}, {layer}"
    if len(experiments) == 1:
        return layer
    names = [Path(other.cache.model.name).name for other in experiments]
    distinct = len(set(names)) == len(names)
    return f"{Path(experiment.cache.model.name).name if distinct else experiment.cache.path}, {layer}"


def _row(experiment: Experiment, options: Options, result: Evaluation) -> dict[str, Any]:
    row: dict[str, Any] = {"cache": str(experiment.cache.path), "model": experiment.cache.model.name}
    row |= {
        "head": options.head,
        "layer": options.layer if make_head(options).reads_layers else "",
    }
    return row | sweep_columns(result, result.headline)
