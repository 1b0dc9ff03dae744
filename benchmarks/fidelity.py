"""How far the stored layers are from transformers' in float32."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.reference import squares
from orfkit.cache.records import Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.devices import choose_device
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.encoders.encoder import Encoder
from orfkit.pipeline.output.formatting import aligned

RECORDINGS, BATCH = 200, 5


def compare(files: Sequence[Path], model: str) -> None:
    """Print the relative error of the worst layer at each precision, on up to `RECORDINGS` of the files."""
    checkpoint = find_checkpoint(model)
    reference = Encoder(checkpoint, "exact", torch.device("cpu"), tuned=False)
    layers = range(checkpoint.model.layers + 1)
    encoders = {name: Encoder(checkpoint, name, choose_device(None)) for name in ("exact", "fast")}
    files = files[:: max(1, len(files) // RECORDINGS)][:RECORDINGS]
    squared_norms: list[Floats] = []
    errors: dict[str, list[Floats]] = {name: [] for name in encoders}
    for first in range(0, len(files), BATCH):
        batch = [decode.load(path) for path in files[first : first + BATCH]]
        truths = [np.stack([each.frames[n].values for n in layers]) for each in reference(batch, layers)]
        squared_norms += map(squares, truths)
        for name, encoder in encoders.items():
            for truth, encoding in zip(truths, encoder(batch, layers), strict=True):
                errors[name].append(squares(np.stack([encoding.frames[n].decode() for n in layers]) - truth))
    rows: list[Sequence[object]] = [("", "all together", "median recording", "worst recording", "above 2.5%")]
    for name, error in errors.items():
        together = np.sqrt(np.sum(error, 0) / np.sum(squared_norms, 0))
        per_recording = np.sqrt(np.divide(error, squared_norms)).max(1)
        figures = (together.max(), np.median(per_recording), per_recording.max())
        rows.append((name, *(f"{figure:.3%}" for figure in figures), int((per_recording > 0.025).sum())))
    print(f"\nRelative error of the worst layer, on {len(files)} recordings\n{aligned(rows)}", flush=True)
