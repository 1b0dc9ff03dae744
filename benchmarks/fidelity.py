"""How far the stored layers are from transformers' in float32."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.reference import plain_layers, squares
from orfkit.cache.records import Floats
from orfkit.heads.devices import choose_device
from orfkit.pipeline import audio
from orfkit.pipeline.encoder.checkpoint import find_checkpoint
from orfkit.pipeline.encoder.encoder import Encoder
from orfkit.pipeline.encoder.weights import load_weights
from orfkit.pipeline.wording import aligned

RECORDINGS, BATCH = 200, 5


def compare(files: Sequence[Path], model: str) -> None:
    checkpoint = find_checkpoint(model)
    reference, layers = load_weights(checkpoint)[0], range(checkpoint.model.layers + 1)
    encoders = {name: Encoder(checkpoint, name, choose_device(None)) for name in ("exact", "fast")}
    files = files[:: max(1, len(files) // RECORDINGS)][:RECORDINGS]
    sizes: list[Floats] = []
    errors: dict[str, list[Floats]] = {name: [] for name in encoders}
    for first in range(0, len(files), BATCH):
        batch = [audio.load(path) for path in files[first : first + BATCH]]
        truths = [plain_layers(reference, samples) for samples in batch]
        sizes += map(squares, truths)
        for name, encoder in encoders.items():
            for truth, encoding in zip(truths, encoder(batch, layers), strict=True):
                errors[name].append(squares(np.stack([encoding.frames[n].decode() for n in layers]) - truth))
    rows: list[Sequence[object]] = [("", "all together", "median recording", "worst recording", "above 2.5%")]
    for name, error in errors.items():
        together, each = np.sqrt(np.sum(error, 0) / np.sum(sizes, 0)), np.sqrt(np.divide(error, sizes)).max(1)
        figures = (together.max(), np.median(each), each.max())
        rows.append((name, *(f"{figure:.3%}" for figure in figures), int((each > 0.025).sum())))
    print(f"\nRelative error of the worst layer, on {len(files)} recordings\n{aligned(rows)}", flush=True)
