"""Timing `orfkit train` and `orfkit sweep` against plain PyTorch."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import plain_training as plain
from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.heads import Scorer
from orfkit.heads.data.rated_dataset import RatedDataset, Split
from orfkit.heads.evaluation.cross_validation import cross_validate
from orfkit.heads.head import Options
from orfkit.heads.models.vanilla import AFTER_FRAME_STACK, BOTTLENECK_STACK, Vanilla
from orfkit.heads.training.layer_weights import WEIGHTINGS, layer_weights, weigh_layers
from orfkit.heads.training.loop import Schedule
from orfkit.pipeline.output.formatting import aligned

FRAME_STACK = (768, 512, 284)
STACK_RECORDINGS, STACK_EPOCHS = 300, 3


def seconds_per_epoch(
    cache: FeatureCache,
    dataset: RatedDataset,
    layer: int | str,
    frame_widths: Sequence[int],
    epochs: int,
    scratch: Path,
) -> float:
    """Return the seconds per epoch of one plain model that reads float32 frames from HDF5.

    `frame_widths` are the widths of its layers before the pooling. The file stays in memory, which is the best case
    for the plain model.
    """
    split = dataset.splits()[0]
    weights = layer_weights(layer, cache.model.layers)
    widths = (cache.model.dim, *frame_widths)
    shares = torch.tensor(list(weights.values()))
    first = plain.stack(widths)
    last = plain.network((widths[-1], *(AFTER_FRAME_STACK if frame_widths else BOTTLENECK_STACK)))
    with h5py.File(scratch / "frames.h5", "w") as file:
        for row, id in enumerate(dataset.ids[split.train]):
            file[str(row)] = np.stack([cache.frames(id, number) for number in weights])

        def forward(rows: Tensor) -> Tensor:
            stored = (torch.from_numpy(file[str(row)][:]) for row in rows.tolist())
            frames = [torch.tensordot(shares, x, 1) if len(x) > 1 else x[0] for x in stored]
            if frame_widths:
                frames = first(torch.cat(frames)).split(list(map(len, frames)))
            return torch.as_tensor(last(torch.stack([x.mean(0) for x in frames])))

        began = time.perf_counter()
        plain.fit(nn.ModuleList([first, last]), forward, split.labels, 0, Schedule(max_epochs=epochs))
        return (time.perf_counter() - began) / epochs


def pooled_seconds(cache: FeatureCache, dataset: RatedDataset, split: Split, layer: int | str) -> float:
    """Return the seconds that one test fold's five plain models take to train on pooled vectors in memory."""
    x = torch.from_numpy(weigh_layers(cache.pooled, layer, cache.model.layers)[dataset.rows[split.train]])
    x = (x - x.mean(0)) / x.mean(1).var(0).sum().sqrt()
    began = time.perf_counter()
    for fold in np.unique(split.labels.folds):
        model = plain.network((x.shape[2], *BOTTLENECK_STACK))
        logits = nn.Parameter(torch.zeros(x.shape[1]))

        def forward(rows: Tensor, model: nn.Module = model, logits: Tensor = logits) -> Tensor:
            return torch.as_tensor(
                model((20 * logits).softmax(0) @ x[rows] if len(logits) > 1 else x[rows, 0])
            )

        plain.fit(nn.ModuleList([model, nn.ParameterList([logits])]), forward, split.labels, fold, Schedule())
    return time.perf_counter() - began


def _print(title: str, ours: float, theirs: float, other: str) -> None:
    rows = [("orfkit", f"{ours:.1f} s", ""), (other, f"{theirs:.1f} s", f"{theirs / ours:.1f}×")]
    print(f"\n{title}\n{aligned(rows)}", flush=True)


def train(cache: FeatureCache, dataset: RatedDataset, scratch: Path) -> None:
    """Print the time of `orfkit train` on one layer, and that of plain PyTorch.

    One layer is the best case for plain PyTorch, since a layer weighting would have to read every layer.
    """
    layer = cache.model.layers // 2 + 1
    target = dataset.ratings.target
    ours = run(
        orfkit("train", "--layer", layer, "--cache", cache.path, "--target", target, "--out", scratch / "run")
    )
    epochs = np.concatenate(
        [head.state["epochs"] for head in Scorer.load(scratch / "run").targets[target].heads]
    )
    theirs = seconds_per_epoch(cache, dataset, layer, (), 10, scratch) * epochs.sum()
    title = (
        f"train --layer {layer}: {len(epochs)} models, {epochs.sum()} epochs, {len(dataset.ids):,} recordings"
    )
    _print(title, ours.seconds, theirs, "frames from HDF5 (ten epochs timed, scaled up)")


def sweep(cache: FeatureCache, dataset: RatedDataset, scratch: Path) -> None:
    """Print the time of `orfkit sweep`, and that of training the same models one by one in plain PyTorch."""
    layers: list[int | str] = [*range(1, cache.model.layers + 1), *WEIGHTINGS]
    options = ("--cache", cache.path, "--target", dataset.ratings.target, "--out", scratch / "sweep")
    ours = run(orfkit("sweep", "--layer", ",".join(map(str, layers)), *options))
    splits = dataset.splits()
    theirs = sum(
        pooled_seconds(cache, dataset, splits[i % len(splits)], layer) for i, layer in enumerate(layers)
    )
    other = "one by one (one test fold of each timed, scaled up)"
    _print(f"sweep of {len(layers)} layers and weightings", ours.seconds, theirs * len(splits), other)


def frame_stack(cache: FeatureCache, dataset: RatedDataset, scratch: Path) -> None:
    """Print the time of training the thesis's frame stack in orfkit, and in plain PyTorch.

    Both use Gaussian layer weights, and run for a few epochs on part of the corpus.
    """
    subset = FeatureCache(cache.path)
    subset.ids = subset.ids[:: max(1, len(subset) // STACK_RECORDINGS)]
    dataset = RatedDataset.of(subset, dataset.ratings.target)
    head = Vanilla(Options(frame_stack=FRAME_STACK))
    head.schedule = replace(head.schedule, max_epochs=STACK_EPOCHS)
    began = time.perf_counter()
    fitted = cross_validate(head, head.inputs(subset), dataset)
    ours = time.perf_counter() - began
    epochs = sum(learner.state["epochs"].sum() for learner in fitted.learners)
    theirs = seconds_per_epoch(subset, dataset, "gaussian", FRAME_STACK, STACK_EPOCHS, scratch) * epochs
    title = f"frame stack: {epochs} epochs on {len(subset)} recordings"
    _print(title, ours, theirs, "frames from HDF5 (one model timed, scaled up)")
