"""`orfkit train`: cache → run."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from orfkit.heads import Scorer
from orfkit.heads.data.levels import parse_cuts
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.evaluation.cross_validation import cross_validate
from orfkit.heads.evaluation.group_errors import by_group
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.heads.registry import choose_options
from orfkit.heads.scorer import Target
from orfkit.heads.training.layer_weights import parse_layer
from orfkit.pipeline.corpus.groups import group_rows, parse_columns
from orfkit.pipeline.experiments.experiment import Experiment, describe, head_on, parse_widths
from orfkit.pipeline.experiments.run_results import Outcome, Run
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import DEFAULT_CACHE, PathLike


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
    features, listing = first.cache, first.cache.listing
    experiments = [
        first,
        *(Experiment(features, RatedDataset.of(features, n, scale, hold_out)) for n in names[1:]),
    ]
    options = replace(options, layer=parse_layer(options.layer, features))
    learner = head_on(device, options)
    columns = parse_columns(by, listing.table, listing.source)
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
        fitted, dataset = cross_validate(learner, x, experiment.dataset, jobs), experiment.dataset
        held_out, groups = fitted.evaluation.predictions, None
        caption = experiment.caption(describe(learner, options, features))
        meanings = dataset.levels.names() if dataset.levels else ()
        targets[experiment.target] = Target(fitted.learners, ScoreIntervals.fit(held_out), meanings)
        if by:
            groups = by_group(held_out, group_rows(listing.table, columns, list(held_out["id"])))
        report = learner.report(fitted.learners, features, caption)
        outcomes[experiment.target] = Outcome(fitted.evaluation, caption, report, by or "", groups)
    run = Run(results.path, outcomes, Scorer.of(targets, options, features, first.whom()))
    with results.writing(features.path) as folder:
        run.write(folder)
    return run
