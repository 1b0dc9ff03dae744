"""`orfkit extract --no-trim` beside the plain script."""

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
    """Write about `total` seconds of speech as WAV files near `length`, and return the true total."""
    parts, held = list[Floats](), 0
    while held < (total + 2 * length) * SAMPLE_RATE:
        parts.append(decode.load(files[len(parts) * 37 % len(files)]))
        held += len(parts[-1])
    speech, random, done = np.concatenate(parts), np.random.default_rng(0), 0
    folder.mkdir(parents=True)
    while done < total * SAMPLE_RATE:
        samples = int(length * random.uniform(1 - spread, 1 + spread) * SAMPLE_RATE)
        soundfile.write(folder / f"{done:09}.wav", speech[done : done + samples], SAMPLE_RATE)
        done += samples
    return done / SAMPLE_RATE


def compare(files: Sequence[Path], model: str, scratch: Path) -> None:
    """Where bfloat16 is only emulated, autocast is no rival, and less audio takes as long."""
    checkpoint, native = str(find_checkpoint(model).folder), fast_dtype(torch.device("cpu")) == torch.bfloat16
    rows: list[Sequence[object]] = [("", "", "time", "× real time", "orfkit's lead", "memory", "on disk")]
    for name, length in LENGTHS.items():
        clips, out = scratch / str(length), scratch / "out"
        seconds = cut(files, length, 600 if native else 240, clips)
        script = [sys.executable, "-m", "benchmarks.plain_script", str(clips), checkpoint, str(out / "a.h5")]
        commands = {
            "orfkit": orfkit(
                "extract", clips, "--model", checkpoint, "--no-trim", "--device=cpu", "--cache", out
            ),
            **{f"script, {p}": [*script, p] for p in ["float32", *["autocast"] * native]},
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
