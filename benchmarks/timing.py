"""Timing a whole command, start-up included."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    """The time and memory that a command took, and what it printed."""

    seconds: float
    memory: int  # The peak resident bytes of the command and its child processes together.
    output: str


def orfkit(*arguments: object) -> list[str]:
    """Return the command line that runs this environment's `orfkit` with the arguments."""
    return [str(Path(sys.executable).with_name("orfkit")), *map(str, arguments)]


def run(command: list[str]) -> Cost:
    """Run a command and return its cost. Exit with its output if it fails."""
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        memory = 0
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                memory = max(memory, sum(p.memory_info().rss for p in (parent, *parent.children(True))))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read().decode()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Cost(seconds, memory, output)
