"""`orfkit train`: cache → run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from orfkit.heads import Evaluation, Scorer
from orfkit.heads.evaluation import cross_validate
from orfkit.heads.head import Options
from orfkit.heads.layers import parse_layer
from orfkit.heads.plots import scatter_plot
from orfkit.heads.registry import make_head
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.commands.experiment import Experiment, parse_widths, with_interval
from orfkit.pipeline.results import Results, write_csv, write_json
from orfkit.pipeline.wording import aligned

SHOWN = {"ccc": "CCC", "pearson": "Pearson", "mae": "mean error"}


@dataclass(frozen=True)
class Run:
    path: Path
    evaluation: Evaluation
    scorer: Scorer
    caption: list[str]

    def __str__(self) -> str:
        result = self.evaluation
        rows: list[list[object]] = [
            ["", *SHOWN.values()],
            ["validation", *(result.val[name] for name in SHOWN)],
            ["test [95% interval]", *(with_interval(result, name) for name in SHOWN)],
        ]
        if result.raters:
            rows.append(["rater against rater", *(result.raters.get(name) for name in SHOWN)])
        return "\n".join([*self.caption, "", aligned(rows), "", f"Wrote {self.path}"])


def train(
    *,
    cache: PathLike = DEFAULT_CACHE,
    head: str = "vanilla",
    layer: int | str = "gaussian",
    frame_stack: str | Sequence[int] | None = None,
    target: str | None = None,
    ratings: PathLike | None = None,
    seed: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Run:
    """Train a head from the cache, test it on unseen speakers, and write a run."""
    experiment = Experiment.open(cache, target, ratings)
    features = experiment.cache
    options = Options(head, parse_layer(layer, features), parse_widths(frame_stack), seed)
    learner = make_head(options, device)
    name = f"{experiment.target}-{head}" + f"-{options.layer}" * learner.reads_layers
    results = Results("train", out, name, experiment.settings() | {"options": asdict(options)})

    fitted = cross_validate(learner, learner.inputs(features), experiment.study, jobs)
    result, caption = fitted.evaluation, experiment.caption(learner.describe())
    scorer = Scorer(
        experiment.target,
        options,
        features.model,
        features.settings,
        features.index.reading_version,
        any(features.index.table.get("text", ())),
        fitted.learners,
    )
    with results.writing() as folder:
        figures = {
            "val": result.val,
            "test": result.test,
            "intervals": result.intervals,
            "raters": result.raters,
        }
        write_json(folder / "metrics.json", figures)
        write_csv(folder / "predictions.csv", result.predictions)
        scatter_plot(result, caption).savefig(folder / "scatter.png")
        for file, content in learner.report(fitted.learners, features, caption).items():
            if isinstance(content, pd.DataFrame):
                write_csv(folder / file, content)
            else:
                content.savefig(folder / file)
        scorer.save(folder)
    return Run(results.path, result, scorer, caption)
