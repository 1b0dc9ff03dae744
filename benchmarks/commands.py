"""Whole commands that have no rival to be timed beside."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.extraction import cut
from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.pipeline.output.formatting import aligned, counted, size


def measure(
    cache: FeatureCache, target: str, files: Sequence[Path], scratch: Path, first: float | None
) -> None:
    """`first` is how long the cache took to make, if that was timed."""
    stored, rated = ("--cache", cache.path), ("--cache", cache.path, "--target", target)
    seconds = cut(files, 60, 1, scratch / "one", spread=0)
    commands: dict[str, Sequence[object]] = {
        "--help": ["--help"],
        "info": ["info", *stored],
        "extract, with nothing to do": ["extract", *stored],
        **{
            f"train --head {h}": ["train", "--head", h, *rated, "--out", scratch / h]
            for h in ("vanilla", "fusion")
        },
        "probe": ["probe", *rated, "--out", scratch / "probe"],
        "export": ["export", *stored, "--out", scratch / "export"],
        f"score, one new reading of {seconds:.0f} s": [
            *("score", scratch / "one", "--cache", scratch / "scored", "--out", scratch / "score")
        ],
    }
    rows = [("extract, first run", f"{first:.0f} s", "")] if first else []
    for name, command in commands.items():
        cost = run(orfkit(*command))
        rows.append((name, f"{cost.seconds:.2f} s", size(cost.memory)))
    print(f"\nWith a cache of {counted(len(cache), 'recording')}\n{aligned(rows)}", flush=True)
