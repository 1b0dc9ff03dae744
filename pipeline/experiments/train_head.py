"""`orfkit train`: train and evaluate a head on cached features."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Scorer
from orfkit.heads.data.folds import TEST
from orfkit.heads.data.levels import parse_cuts
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.data.ratings import rater_columns
from orfkit.heads.evaluation.cross_validation import cross_validate
from orfkit.heads.evaluation.group_errors import by_group
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.heads.registry import choose_options
from orfkit.heads.scorer import Target
from orfkit.heads.training.layer_weights import parse_layer
from orfkit.pipeline.corpus.groups import group_rows, parse_columns
from orfkit.pipeline.experiments.experiment import Experiment, describe, head_on_device, parse_widths
from orfkit.pipeline.experiments.run_results import Outcome, Run
from orfkit.pipeline.experiments.transfer import TRAINING_AUDIO, measure_transfer, unseen_part
from orfkit.pipeline.extraction.current_cache import open_current
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import DEFAULT_CACHE, PathLike

log = logging.getLogger(__name__)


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
    test_cache: PathLike | None = None,
    seed: int = 0,
    device: str = "cpu",
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Run:
    """Train a head on cached features, test it on unseen speakers, and write the results and the scorer.

    Args:
        cache: The folder of the feature cache.
        head: "vanilla", "aligned", "forest", "xvector" or "fusion".
        layer: A layer number, or the layer weighting "mean", "gaussian" (the default) or "learned".
        frame_stack: For the vanilla head, the widths of layers applied before pooling, such as "768,512,284".
        pooling: For the x-vector head, "flatten", "stats", "gated", "attention" or "attention-stats".
        input: What the x-vector head reads: "voicing", "egemaps" or "layers".
        loss: "ccc" to predict scores, or "cce" or "qwk" to predict ordinal levels.
        levels: The cuts between ordinal levels, such as "5,7,9". By default a level is the floor of the mean
            rating.
        hold_out: A column, such as "passage" or "school", whose values are unseen in the test as well as the speakers.
        target: One or more ratings to predict. It may be left out if there is only one.
        by: One or more manifest columns. The error and bias of each group are reported.
        ratings: A table whose columns replace the manifest's.
        test_cache: Another rated cache of the same model, on which the trained scorer is also tested.
        seed: The random seed of the training. It does not change the folds.
        device: "cpu", "cuda" or "cuda:N".
        jobs: The number of cores to use. By default all are used.
        out: The folder to write. By default it is under `work/train`.

    Returns:
        The folder that was written, with each target's results and the trained scorer.
    """
    cuts, stack = parse_cuts(levels), parse_widths(frame_stack)
    options = choose_options(
        head, bool(cuts), layer=layer, frame_stack=stack, pooling=pooling, input=input, loss=loss, seed=seed
    )
    names = list(dict.fromkeys(target.split(",") if isinstance(target, str) else target or [""]))
    level_cuts = cuts if options.ordinal else None
    first = Experiment.open(cache, names[0].strip() or None, ratings, level_cuts, hold_out)
    features, listing = first.cache, first.cache.listing
    experiments = [
        first,
        *(Experiment(features, RatedDataset.of(features, n, level_cuts, hold_out)) for n in names[1:]),
    ]
    options = replace(options, layer=parse_layer(options.layer, features))
    learner = head_on_device(device, options)
    columns = parse_columns(by, listing.table, listing.source)
    by = ", ".join(columns) or None
    name_parts = [
        *(experiment.target for experiment in experiments),
        head,
        options.pooling,
        str(options.layer) if learner.reads_layers else "",
        options.loss if options.ordinal else "",
    ]
    settings = first.settings() | {"options": asdict(options), "by": by}
    settings["other_targets"] = {e.target: e.settings()["data"] for e in experiments[1:]}
    training_audio = sorted(
        {listing.keys[id] for e in experiments for id in e.dataset.ids[e.dataset.folds != TEST]}
    )
    others = []
    if test_cache is not None:
        other = open_current(test_cache)
        _check_same_model(other, features)
        others = [unseen_part(other, _same_target(other, e.target), training_audio) for e in experiments]
        settings["test_data"] = [each.settings()["data"] for each in others]
        if shared := set(others[0].dataset.speakers) & set(first.dataset.speakers):
            log.warning(
                "Both caches have a speaker '%s'. If that is one child, the result is too good.", min(shared)
            )
    results = Results("train", out, "-".join(filter(None, name_parts)), settings)

    x = learner.inputs(features)
    targets, outcomes = {}, {}
    for experiment in experiments:
        dataset = experiment.dataset
        fitted = cross_validate(learner, x, dataset, jobs)
        held_out = fitted.evaluation.predictions
        caption = experiment.caption(describe(learner, options, features))
        level_names = dataset.levels.names() if dataset.levels else ()
        targets[experiment.target] = Target(fitted.learners, ScoreIntervals.fit(held_out), level_names)
        groups = None
        if by:
            groups = by_group(held_out, group_rows(listing.table, columns, list(held_out["id"])))
        report = learner.report(fitted.learners, features, caption)
        outcomes[experiment.target] = Outcome(fitted.evaluation, caption, report, by or "", groups)
    scorer = Scorer.of(targets, options, features, first.describe_training_data())
    transfers = [measure_transfer(scorer, name, each) for name, each in zip(targets, others, strict=False)]
    run = Run(results.path, outcomes, scorer, transfers)
    with results.writing(features.path) as folder:
        run.write(folder)
        (folder / TRAINING_AUDIO).write_text("\n".join(training_audio) + "\n", "ascii")
    return run


def _same_target(cache: FeatureCache, name: str) -> str | None:
    """Return `name` if the cache has such a target, and otherwise None, which stands for its only one."""
    return name if rater_columns(cache.listing.table, name) else None


def _check_same_model(other: FeatureCache, training: FeatureCache) -> None:
    if not other.model.has_weights_of(training.model) or other.settings.trim != training.settings.trim:
        raise OrfkitError(
            f"{other.path}: made with other weights or trimming than {training.path}. Extract it into a new cache "
            f"with --model {training.model.name} and the same options."
        )
