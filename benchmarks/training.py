"""`orfkit train` beside the same training on frames read from HDF5 each epoch."""

import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import nn

from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.heads import Scorer
from orfkit.heads.losses import ccc_loss
from orfkit.heads.study import Study
from orfkit.pipeline.wording import aligned

TIMED_EPOCHS = 10


def plain_network(dim: int) -> nn.Module:
    layers = [(nn.Linear(a, b), nn.PReLU(), nn.Dropout(0.2)) for a, b in pairwise((dim, 128, 64, 4))]
    return nn.Sequential(*(part for layer in layers for part in layer), nn.Linear(4, 1), nn.Sigmoid())


def seconds_an_epoch(cache: FeatureCache, study: Study, layer: int, scratch: Path) -> float:
    """One layer is the kindest case for this side: a mix reads every layer. The file stays in memory."""
    split = study.splits()[0]
    ids, held = study.ids[split.train], split.labels.folds == 0
    target = torch.tensor(split.labels.target / split.labels.target.max(), dtype=torch.float32)
    with h5py.File(scratch / "frames.h5", "w") as file:
        for row, id in enumerate(ids):
            file[str(row)] = cache.frames(id, layer)
        network = plain_network(cache.model.dim)
        optimiser = torch.optim.Adam(network.parameters())

        def loss(rows: Sequence[int]) -> torch.Tensor:
            pooled = torch.stack([torch.from_numpy(file[str(row)][:]).mean(0) for row in rows])
            return ccc_loss(network(pooled)[:, 0], target[list(rows)], torch.ones(len(rows)))

        began, random = time.perf_counter(), np.random.default_rng(0)
        for _ in range(TIMED_EPOCHS):
            order = random.permutation(np.flatnonzero(~held)).tolist()
            for first in range(0, len(order), 128):
                optimiser.zero_grad()
                loss(order[first : first + 128]).backward()
                optimiser.step()
            with torch.no_grad():
                loss(np.flatnonzero(held).tolist())
        return (time.perf_counter() - began) / TIMED_EPOCHS


def compare(folder: str, target: str | None, scratch: Path) -> None:
    cache = FeatureCache(folder)
    study, layer = Study.of(cache, target), cache.model.layers // 2 + 1
    options = ("--cache", folder, "--target", study.ratings.target, "--out", scratch / "run")
    ours = run(orfkit("train", "--layer", layer, *options)).seconds
    epochs = np.concatenate(
        [head.state["epochs"] for head in Scorer.load(scratch / "run").targets[study.ratings.target].heads]
    )
    plain = seconds_an_epoch(cache, study, layer, scratch) * epochs.sum()
    rows = [
        (f"orfkit train --layer {layer}", f"{ours:.1f} s", ""),
        (
            f"frames from HDF5 ({TIMED_EPOCHS} epochs timed, scaled up)",
            f"{plain:.1f} s",
            f"{plain / ours:.1f}×",
        ),
        ("orfkit --help", f"{run(orfkit('--help')).seconds:.2f} s", ""),
        ("orfkit info", f"{run(orfkit('info', '--cache', folder)).seconds:.2f} s", ""),
    ]
    print(f"\n{len(epochs)} models, {epochs.sum()} epochs in all, on {len(study.ids):,} recordings")
    print(aligned(rows), flush=True)
