"""Timing every command that has no alternative to compare with, through make, the shell and Python."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.extraction import cut
from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.pipeline.output.formatting import aligned, counted, size

ROOT = Path(__file__).parents[1]
READING_SECONDS = 20
ARGUMENTS = {"data", "runs"}  # The shell takes these with no option's name.

Options = Mapping[str, str | int | Path | list[str]]


def by_make(command: str, options: Options) -> list[str]:
    variables = [
        f"{name.upper()}={' '.join(value) if isinstance(value, list) else value}"
        for name, value in options.items()
    ]
    return ["make", "-C", str(ROOT), command, f"VENV={sys.prefix}", *variables]


def by_shell(command: str, options: Options) -> list[str]:
    words: list[object] = []
    for name, value in options.items():
        if name not in ARGUMENTS:
            words.append(f"--{name}")
        words += value if isinstance(value, list) else [value]
    return orfkit(command, *words)


def by_python(command: str, options: Options) -> list[str]:
    keywords = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
    return [sys.executable, "-c", f"from orfkit import pipeline; pipeline.{command}(**{keywords!r})"]


def measure(cache: FeatureCache, target: str, files: Sequence[Path], scratch: Path) -> None:
    """Print each command's time by each route, and its peak memory."""
    cut(files, READING_SECONDS, 1, scratch / "one", spread=0)
    rows: dict[str, list[str]] = {}
    memory: dict[str, int] = {}
    for route in (by_make, by_shell, by_python):
        folder = (scratch / route.__name__).absolute()
        commands = _commands(cache.path.absolute(), target, (scratch / "one").absolute(), folder)
        for label, (command, options) in commands.items():
            cost = run(route(command, options))
            rows.setdefault(label, []).append(f"{cost.seconds:.1f} s")
            memory[label] = max(cost.memory, memory.get(label, 0))
    table = [["", "make", "shell", "Python", "memory"]]
    table += [[label, *times, size(memory[label])] for label, times in rows.items()]
    print(f"\nWith a cache of {counted(len(cache), 'recording')}\n{aligned(table)}", flush=True)


def _commands(cache: Path, target: str, reading: Path, folder: Path) -> dict[str, tuple[str, Options]]:
    """Return the command and options of each row. Whatever they write goes into `folder`."""

    def rated(out: str, **more: str) -> Options:
        return {"cache": cache, "target": target, "out": folder / out, **more}

    records = folder / "records"
    scoring = {"data": reading, "cache": folder / "cache", "records": records, "out": folder / "score"}
    runs = [str(folder / "vanilla"), str(folder / "fusion")]
    return {
        "info": ("info", {"cache": cache}),
        "extract, with nothing to do": ("extract", {"cache": cache}),
        "train": ("train", rated("vanilla")),
        "train --head fusion": ("train", rated("fusion", head="fusion")),
        "compare": ("compare", {"runs": runs, "out": folder / "compare"}),
        "probe": ("probe", rated("probe")),
        "export": ("export", {"cache": cache, "out": folder / "export"}),
        f"score, one new reading of {READING_SECONDS} s": ("score", scoring),
        "score, the same again": ("score", scoring),
        "report of that reading": ("report", {"records": records, "out": folder / "report"}),
    }
