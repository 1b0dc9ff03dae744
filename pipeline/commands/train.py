"""`orfkit train`: cache → run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from orfkit.heads import Scorer
from orfkit.heads.evaluation import cross_validate
from orfkit.heads.layers import parse_layer
from orfkit.heads.levels import parse_cuts
from orfkit.heads.registry import choose_options, make_head
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.commands.experiment import Experiment, describe, parse_widths
from orfkit.pipeline.commands.run import Run
from orfkit.pipeline.results import Results, write_csv


def train(
    *,
    cache: PathLike = DEFAULT_CACHE,
    head: str = "vanilla",
    layer: int | str | None = None,
    frame_stack: str | Sequence[int] | None = None,
    pooling: str | None = None,
    input: str | None = None,
    loss: str | None = None,
    levels: str | Sequence[float] | None = None,
    hold_out: str | None = None,
    target: str | None = None,
    ratings: PathLike | None = None,
    seed: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Run:
    """Train a head from the cache, test it on unseen speakers, and write a run."""
    cuts, stack = parse_cuts(levels), parse_widths(frame_stack)
    options = choose_options(
        head, bool(cuts), layer=layer, frame_stack=stack, pooling=pooling, input=input, loss=loss, seed=seed
    )
    experiment = Experiment.open(cache, target, ratings, cuts if options.ordinal else None, hold_out)
    features, study = experiment.cache, experiment.study
    options = replace(options, layer=parse_layer(options.layer, features))
    learner = make_head(options, device)
    parts = [
        experiment.target,
        head,
        options.pooling,
        str(options.layer) * learner.reads_layers,
        options.loss * options.ordinal,
    ]
    results = Results(
        "train", out, "-".join(filter(None, parts)), experiment.settings() | {"options": asdict(options)}
    )

    fitted = cross_validate(learner, learner.inputs(features), study, jobs)
    scorer = Scorer(
        target=experiment.target,
        options=options,
        model=features.model,
        settings=features.settings,
        reading_version=features.index.reading_version,
        with_text=any(features.index.table.get("text", ())),
        levels=study.levels.names() if study.levels else [],
        heads=fitted.learners,
    )
    run = Run(
        results.path, fitted.evaluation, scorer, experiment.caption(describe(learner, options, features))
    )
    with results.writing() as folder:
        run.write(folder)
        for file, content in learner.report(fitted.learners, features, run.caption).items():
            if isinstance(content, pd.DataFrame):
                write_csv(folder / file, content)
            else:
                content.savefig(folder / file)
    return run
