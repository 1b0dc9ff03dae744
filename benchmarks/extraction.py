"""Timing `orfkit extract --no-trim` against the plain script."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
import soundfile
import torch

from benchmarks.timing import Cost, orfkit, run
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.audio import decode
from orfkit.pipeline.devices import fast_dtype
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.output.formatting import aligned, size

LENGTHS = {"4 s clips": 4, "25 s passages": 25, "60 s passages": 60}
ROUNDS = 3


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

    The script runs under autocast if the CPU has bfloat16. Otherwise it is quicker in float32, and less audio is
    used so that the benchmark takes about as long. The two sides take turns, since a machine's speed drifts.
    """
    checkpoint = str(find_checkpoint(model).folder)
    native_bfloat16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
    precision = "autocast" if native_bfloat16 else "float32"
    rows: list[Sequence[object]] = [("", "", "times", "× real time", "orfkit's lead", "memory", "on disk")]
    for name, length in LENGTHS.items():
        clips, out = scratch / str(length), scratch / "out"
        seconds = cut(files, length, 600 if native_bfloat16 else 240, clips)
        script = [sys.executable, "-m", "benchmarks.plain_script", str(clips), checkpoint, str(out / "a.h5")]
        commands = {
            "orfkit": orfkit(
                "extract", clips, "--model", checkpoint, "--no-trim", "--device=cpu", "--cache", out
            ),
            f"script, {precision}": [*script, precision],
        }
        costs: dict[str, list[Cost]] = {side: [] for side in commands}
        stored = {}
        for _ in range(ROUNDS):
            for side, command in commands.items():
                out.mkdir()
                costs[side].append(run(command))
                stored[side] = sum(path.stat().st_size for path in out.rglob("*.*"))
                shutil.rmtree(out)
        typical = {side: median(cost.seconds for cost in runs) for side, runs in costs.items()}
        for side, runs in costs.items():
            times = ", ".join(f"{cost.seconds:.1f} s" for cost in runs)
            speeds = f"{seconds / typical[side]:.1f}", f"{typical[side] / typical['orfkit']:.2f}×"
            memory = max(cost.memory for cost in runs)
            rows.append((name, side, times, *speeds, size(memory), size(stored[side])))
    print(f"\nExtraction\n{aligned(rows)}", flush=True)
