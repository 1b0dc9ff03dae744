"""`make bench-gpu`: the encoder at the 24-layer size, with random weights, beside transformers' own loop.

Both sides start from samples in memory and end with every layer's frames in memory.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.reference import plain_layers, squares
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.devices import choose_device, fast_dtype
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.encoders.encoder import Encoder
from orfkit.pipeline.encoders.shared_batches import SHARED_SECONDS
from orfkit.pipeline.encoders.tuned.kernels import linear_kernel, without_cudnn_attention
from orfkit.pipeline.output.formatting import aligned

LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
LV60 = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
LAYERS = range(25)
CPU_BATCH_SECONDS = 30  # The same batch length as in `extract`. On a GPU, it joins several of these.


def seconds(work: Callable[[Sequence[Floats]], object], batches: Sequence[Sequence[Floats]]) -> float:
    """Return the seconds that `work` takes on all batches but the first."""
    work(batches[0])  # The first batch is a warm-up.
    began = time.perf_counter()
    for batch in batches[1:]:
        work(batch)
    return time.perf_counter() - began


def peak(device: torch.device) -> float:
    """Return the FLOP/s of a large matrix product, with the encoder's own kernel in its fastest precision."""
    side = 8192 if device.type == "cuda" else 2048
    rates = []
    x = torch.randn(side, side, device=device, dtype=fast_dtype(device))
    product = linear_kernel(x, None, x.dtype)
    for _ in range(6):
        began = time.perf_counter()
        product(x)[0, 0].item()
        rates.append(2 * side**3 / (time.perf_counter() - began))
    return max(rates)


def main(device: torch.device) -> None:
    """Print the speed of the encoder and of transformers on `device`, and the encoder's error against float32."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # Without TF32, the reference really is float32.
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config.from_dict(LARGE | LV60)).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        Path(folder, "vocab.json").write_text('{"<pad>": 0}')
        # The precision check is left out, since it needs an audio library. Without it, both sides run
        # every block in reduced precision.
        encoders = {
            name: Encoder(find_checkpoint(folder), name, device, float32_parts=[])
            for name in ("fast", "exact")
        }
    reference = model.wav2vec2.to(device)

    native_bfloat16 = fast_dtype(device) == torch.bfloat16
    peak_flops = peak(device)
    # On a CPU, the counter leaves out the matrix products inside attention.
    with FlopCounterMode(display=False) as counter:
        plain_layers(reference.requires_grad_(False), np.ones(2 * SAMPLE_RATE, np.float32))
    flop = counter.get_total_flops() / 2  # Per second of audio.

    def autocast(batch: Sequence[Floats]) -> object:
        with torch.autocast(device.type, torch.bfloat16, enabled=native_bfloat16):
            return [plain_layers(reference, samples) for samples in batch]

    random = np.random.default_rng(0)
    gpu = device.type == "cuda"
    batch_seconds = SHARED_SECONDS if gpu else CPU_BATCH_SECONDS
    if gpu:
        batch_count = 10
    elif native_bfloat16:
        batch_count = 4
    else:
        batch_count = 3
    rows: list[Sequence[object]] = [
        (
            "",
            "orfkit",
            "autocast" if native_bfloat16 else "float32",
            "lead",
            "share of peak",
            "error, fast",
            "error, exact",
        )
    ]
    notes = []
    for length in (4, 25):
        sizes = SAMPLE_RATE * length * random.uniform(0.75, 1.25, (batch_count, batch_seconds // length))
        ordered = np.sort(sizes, axis=None)[::-1].reshape(sizes.shape).astype(int)
        batches = [[random.standard_normal(size, np.float32) for size in row] for row in ordered]
        ours = seconds(lambda batch: encoders["fast"](batch, LAYERS), batches)
        theirs = seconds(autocast, batches)
        if gpu:
            with without_cudnn_attention(device):
                tuned = seconds(autocast, batches)
            notes.append(
                f"{length} s, with cuDNN's attention off for that side too: a lead of {tuned / ours:.2f}×"
            )
        truth = plain_layers(reference, batches[0][-1])
        audio_seconds = ordered[1:].sum() / SAMPLE_RATE
        errors = []
        for encoder in encoders.values():
            frames = encoder(batches[0], LAYERS)[-1].frames
            squared_error = squares(np.stack([frames[layer].decode() for layer in LAYERS]) - truth)
            errors.append(f"{np.sqrt(squared_error / squares(truth)).max():.4%}")
        rows.append(
            (
                f"{length} s",
                f"{audio_seconds / ours:.1f}",
                f"{audio_seconds / theirs:.1f}",
                f"{theirs / ours:.2f}×",
                f"{flop * audio_seconds / ours / peak_flops:.0%}",
                *errors,
            )
        )
    hardware = torch.cuda.get_device_name(device) if gpu else f"CPU, {torch.get_num_threads()} threads"
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"\n{hardware}, peak {peak_flops / 1e9:,.0f} GFLOP/s; {versions}")
    print(
        f"Seconds of audio a second, and the worst layer's error against float32\n{aligned(rows)}",
        *notes,
        sep="\n",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    main(choose_device(parser.parse_args().device))
