"""`orfkit sweep`: choose which table the options ask for."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orfkit.cache import OrfkitError
from orfkit.heads.data.levels import parse_cuts
from orfkit.heads.head import Options
from orfkit.heads.registry import choose_options, head_class
from orfkit.heads.training.layer_weights import parse_layer
from orfkit.pipeline.experiments.experiment import Experiment, parse_widths
from orfkit.pipeline.experiments.layer_sweep import Sweep, sweep_layers
from orfkit.pipeline.experiments.learning_curves import LearningCurves, learning_curves
from orfkit.pipeline.experiments.xvector_sweep import XVectorSweep, sweep_xvectors
from orfkit.pipeline.paths import DEFAULT_CACHE, PathLike


def sweep(
    *,
    cache: PathLike | Sequence[PathLike] = DEFAULT_CACHE,
    head: str | Sequence[str] = "vanilla",
    layer: int | str | Sequence[int | str] | None = None,
    speakers: str | Sequence[int | str] | None = None,
    raters: str | Sequence[int | str] | None = None,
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
) -> Sweep | XVectorSweep | LearningCurves:
    """Compare every layer and layer weighting of one cache, or the mean and Gaussian weightings of several.

    For the x-vector head, compare its poolings and losses instead. Given several heads, compare those. Given
    `speakers` or `raters`, draw learning curves.

    Args:
        cache: The folder of a feature cache, or several that hold the same corpus.
        head: "vanilla", "aligned", "forest", "xvector" or "fusion", or several with commas between them.
        layer: The layers and weightings to compare in place of the default ones, such as "1,17,mean".
        speakers: The numbers of training speakers for a learning curve, such as "10,20,40,all".
        raters: The same for the raters of each training recording. With `speakers`, it defaults to every number.
        frame_stack: For the vanilla head, the widths of layers applied before pooling, such as "768,512,284".
        pooling: For the x-vector head, the only pooling to try.
        input: What the x-vector head reads: "voicing" (the default), "egemaps" or "layers".
        loss: "ccc" to predict scores, or "cce" or "qwk" to predict ordinal levels. For the x-vector head, the only
            loss to try.
        levels: The cuts between ordinal levels, such as "5,7,9". By default a level is the floor of the mean
            rating.
        hold_out: A column, such as "passage" or "school", whose values are unseen in the test as well as the speakers.
        target: The rating to predict. It may be left out if there is only one.
        ratings: A table whose columns replace the manifest's.
        seed: The random seed of the training. It does not change the folds.
        device: "cpu", "cuda" or "cuda:N".
        jobs: The number of cores to use. By default all are used.
        out: The folder to write. By default it is under `work/sweep`.

    Returns:
        The folder that was written, with the table of sweep.csv, which marks the recommended row.
    """
    folders = [cache] if isinstance(cache, str | os.PathLike) else cache
    cuts = parse_cuts(levels)
    given = {"frame_stack": parse_widths(frame_stack), "pooling": pooling, "input": input, "loss": loss}
    heads = _options_of_each(head, bool(cuts), layer, seed, given)
    common = heads[0]
    experiments = [
        Experiment.open(f, target, ratings, cuts if common.ordinal else None, hold_out) for f in folders
    ]
    if speakers is not None or raters is not None:
        if len(experiments) > 1:
            raise OrfkitError("A learning curve is drawn for one cache. Give --cache once.")
        heads = [replace(each, layer=parse_layer(each.layer, experiments[0].cache)) for each in heads]
        return learning_curves(experiments[0], heads, speakers, raters, device, jobs, out)
    if common.pooling and len(heads) == 1:
        if len(experiments) > 1 or not common.ordinal:
            raise OrfkitError("--head xvector is swept on one cache, with the cce and qwk losses.")
        common = replace(common, layer=parse_layer(common.layer, experiments[0].cache))
        if not input and layer is None:
            common = replace(common, input="voicing")  # This is the input that Sammit et al. use.
        return sweep_xvectors(experiments[0], common, pooling, loss, device, jobs, out)
    return sweep_layers(experiments, heads, layer, device, jobs, out)


def _options_of_each(
    head: str | Sequence[str], levels: bool, layer: object, seed: int, given: dict[str, Any]
) -> list[Options]:
    """Return each head's options. Among several heads, an option goes to those that take it."""
    names = list(dict.fromkeys(name.strip() for name in (head.split(",") if isinstance(head, str) else head)))
    taken = {option for name in names for option in head_class(name).accepts}
    heads = []
    for name in names:
        own = {k: v for k, v in given.items() if k in head_class(name).accepts or k not in taken}
        heads.append(choose_options(name, levels, layer=layer, seed=seed, **own))
    if len({options.ordinal for options in heads}) > 1:
        raise OrfkitError(
            f"--head {','.join(names)}: some of these would predict levels and others scores, which cannot be "
            "compared. Give --levels for all, or --loss ccc."
        )
    return heads
