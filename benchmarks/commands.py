"""Timing the whole commands that have no alternative to compare with."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.extraction import cut
from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.pipeline.output.formatting import aligned, counted, size


def measure(
    cache: FeatureCache, target: str, files: Sequence[Path], scratch: Path, extract_seconds: float | None
) -> None:
    """Print each command's time and peak memory.

    `extract_seconds` is how long the cache took to make, if that was timed.
    """
    cache_options = ("--cache", cache.path)
    target_options = ("--cache", cache.path, "--target", target)
    seconds = cut(files, 60, 1, scratch / "one", spread=0)
    commands: dict[str, Sequence[object]] = {
        "--help": ["--help"],
        "info": ["info", *cache_options],
        "extract, with nothing to do": ["extract", *cache_options],
        **{
            f"train --head {h}": ["train", "--head", h, *target_options, "--out", scratch / h]
            for h in ("vanilla", "fusion")
        },
        "probe": ["probe", *target_options, "--out", scratch / "probe"],
        "export": ["export", *cache_options, "--out", scratch / "export"],
        f"score, one new reading of {seconds:.0f} s": [
            *("score", scratch / "one", "--cache", scratch / "scored", "--out", scratch / "score")
        ],
    }
    rows = [("extract, first run", f"{extract_seconds:.0f} s", "")] if extract_seconds else []
    for name, command in commands.items():
        cost = run(orfkit(*command))
        rows.append((name, f"{cost.seconds:.2f} s", size(cost.memory)))
    print(f"\nWith a cache of {counted(len(cache), 'recording')}\n{aligned(rows)}", flush=True)
