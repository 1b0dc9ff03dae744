"""Timing `orfkit extract --no-trim` against the plain script."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmarks.timing import orfkit, run
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.devices import fast_dtype
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.output.formatting import aligned, size

LENGTHS = {"4 s clips": 4, "25 s passages": 25, "60 s passages": 60}


def cut(files: Sequence[Path], length: float, total: float, folder: Path, spread: float = 0.25) -> float:
    """Write about `total` seconds of speech as WAV files of about `length` seconds, and return the true total."""
    parts: list[Floats] = []
    loaded = 0
    while loaded < (total + 2 * length) * SAMPLE_RATE:
        parts.append(decode.load(files[len(parts) * 37 % len(files)]))
        loaded += len(parts[-1])
    speech = np.concatenate(parts)
    random = np.random.default_rng(0)
    written = 0
    folder.mkdir(parents=True)
    while written < total * SAMPLE_RATE:
        samples = int(length * random.uniform(1 - spread, 1 + spread) * SAMPLE_RATE)
        soundfile.write(folder / f"{written:09}.wav", speech[written : written + samples], SAMPLE_RATE)
        written += samples
    return written / SAMPLE_RATE


def compare(files: Sequence[Path], model: str, scratch: Path) -> None:
    """Print the time, memory and disk space of orfkit and the plain script, for each length of recording.

    On a CPU that only emulates bfloat16, autocast is too slow to be worth timing, and less audio is used so that
    the benchmark takes about as long.
    """
    checkpoint = str(find_checkpoint(model).folder)
    native_bfloat16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
    precisions = ["float32", "autocast"] if native_bfloat16 else ["float32"]
    rows: list[Sequence[object]] = [("", "", "time", "× real time", "orfkit's lead", "memory", "on disk")]
    for name, length in LENGTHS.items():
        clips, out = scratch / str(length), scratch / "out"
        seconds = cut(files, length, 600 if native_bfloat16 else 240, clips)
        script = [sys.executable, "-m", "benchmarks.plain_script", str(clips), checkpoint, str(out / "a.h5")]
        commands = {
            "orfkit": orfkit(
                "extract", clips, "--model", checkpoint, "--no-trim", "--device=cpu", "--cache", out
            ),
            **{f"script, {precision}": [*script, precision] for precision in precisions},
        }
        costs = {}
        for side, command in commands.items():
            out.mkdir()
            cost = costs[side] = run(command)
            stored = sum(path.stat().st_size for path in out.rglob("*.*"))
            shutil.rmtree(out)
            speeds = f"{seconds / cost.seconds:.1f}", f"{cost.seconds / costs['orfkit'].seconds:.2f}×"
            rows.append((name, side, f"{cost.seconds:.1f} s", *speeds, size(cost.memory), size(stored)))
    print(f"\nExtraction\n{aligned(rows)}", flush=True)
