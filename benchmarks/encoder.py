"""`make bench-gpu`: the encoder at the 24-layer size, with random weights, beside transformers' own loop.

Both sides start from samples in memory and end with every layer's frames in memory.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
import transformers

from benchmarks.reference import plain_layers, squares
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.heads.devices import choose_device
from orfkit.pipeline.encoder.checkpoint import find_checkpoint
from orfkit.pipeline.encoder.encoder import Encoder
from orfkit.pipeline.wording import aligned

LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
LV60 = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
LAYERS = range(25)
BATCH_SECONDS = 30  # as in `extract`


def seconds(work: Callable[[Sequence[Floats]], object], batches: Sequence[Sequence[Floats]]) -> float:
    work(batches[0])  # warm up
    began = time.perf_counter()
    for batch in batches[1:]:
        work(batch)
    return time.perf_counter() - began


def main(device: torch.device) -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # so that the reference really is float32
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config.from_dict(LARGE | LV60)).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        encoders = {name: Encoder(find_checkpoint(folder), name, device) for name in ("fast", "exact")}
    reference = model.wav2vec2.to(device)

    def autocast(batch: Sequence[Floats]) -> object:
        with torch.autocast(device.type, torch.bfloat16):
            return [plain_layers(reference, samples) for samples in batch]

    random, gpu = np.random.default_rng(0), device.type == "cuda"
    rows: list[Sequence[object]] = [("", "orfkit", "autocast", "lead", "error, fast", "error, exact")]
    for length in (4, 25):
        sizes = SAMPLE_RATE * length * random.uniform(0.75, 1.25, (60 if gpu else 4, BATCH_SECONDS // length))
        ordered = np.sort(sizes, axis=None)[::-1].reshape(sizes.shape).astype(int)
        batches = [[random.standard_normal(size, np.float32) for size in row] for row in ordered]
        ours, theirs = seconds(lambda b: encoders["fast"](b, LAYERS), batches), seconds(autocast, batches)
        truth, audio = plain_layers(reference, batches[0][-1]), ordered[1:].sum() / SAMPLE_RATE
        errors = []
        for encoder in encoders.values():
            frames = encoder(batches[0], LAYERS)[-1].frames
            wrong = squares(np.stack([frames[layer].decode() for layer in LAYERS]) - truth)
            errors.append(f"{np.sqrt(wrong / squares(truth)).max():.4%}")
        rows.append(
            (f"{length} s", f"{audio / ours:.1f}", f"{audio / theirs:.1f}", f"{theirs / ours:.2f}×", *errors)
        )
    hardware = torch.cuda.get_device_name(device) if gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"{hardware}; torch {torch.__version__}, transformers {transformers.__version__}")
    print(f"Seconds of audio a second, and the worst layer's error against float32\n{aligned(rows)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    main(choose_device(parser.parse_args().device))
