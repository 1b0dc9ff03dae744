"""`orfkit train`: cache → run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from orfkit.heads import Scorer
from orfkit.heads.calibration import Calibration
from orfkit.heads.evaluation import cross_validate
from orfkit.heads.groups import by_group
from orfkit.heads.layers import parse_layer
from orfkit.heads.levels import parse_cuts
from orfkit.heads.registry import choose_options, make_head
from orfkit.heads.scorer import Target
from orfkit.heads.study import Study
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.commands.experiment import Experiment, describe, parse_widths
from orfkit.pipeline.commands.run import Outcome, Run
from orfkit.pipeline.corpus.groups import group_rows, parse_columns
from orfkit.pipeline.results import Results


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
    target: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    ratings: PathLike | None = None,
    seed: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Run:
    """Train a head from the cache, test it on unseen speakers, and write a run. `target` may name several."""
    cuts, stack = parse_cuts(levels), parse_widths(frame_stack)
    options = choose_options(
        head, bool(cuts), layer=layer, frame_stack=stack, pooling=pooling, input=input, loss=loss, seed=seed
    )
    names = list(dict.fromkeys(target.split(",") if isinstance(target, str) else target or [""]))
    scale = cuts if options.ordinal else None
    first = Experiment.open(cache, names[0].strip() or None, ratings, scale, hold_out)
    features, index = first.cache, first.cache.index
    experiments = [first, *(Experiment(features, Study.of(features, n, scale, hold_out)) for n in names[1:])]
    options = replace(options, layer=parse_layer(options.layer, features))
    learner = make_head(options, device)
    columns = parse_columns(by, index.table, index.source)
    by = ", ".join(columns) or None
    parts = [
        *(experiment.target for experiment in experiments),
        head,
        options.pooling,
        str(options.layer) * learner.reads_layers,
        options.loss * options.ordinal,
    ]
    settings = first.settings() | {"options": asdict(options), "by": by}
    settings["other_targets"] = {e.target: e.settings()["data"] for e in experiments[1:]}
    results = Results("train", out, "-".join(filter(None, parts)), settings)

    x, targets, outcomes = learner.inputs(features), {}, {}
    for experiment in experiments:
        fitted, study = cross_validate(learner, x, experiment.study, jobs), experiment.study
        held_out, groups = fitted.evaluation.predictions, None
        caption = experiment.caption(describe(learner, options, features))
        meanings = study.levels.names() if study.levels else ()
        targets[experiment.target] = Target(fitted.learners, Calibration.fit(held_out), meanings)
        if by:
            groups = by_group(held_out, group_rows(index.table, columns, list(held_out["id"])))
        report = learner.report(fitted.learners, features, caption)
        outcomes[experiment.target] = Outcome(fitted.evaluation, caption, report, by or "", groups)
    run = Run(results.path, outcomes, Scorer.of(targets, options, features, first.whom()))
    with results.writing(features.path) as folder:
        run.write(folder)
    return run
