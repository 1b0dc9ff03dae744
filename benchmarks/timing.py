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
    seconds: float
    memory: int  # peak resident bytes of the command and its children together
    output: str


def orfkit(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("orfkit")), *map(str, arguments)]


def run(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as log:
        began, memory = time.perf_counter(), 0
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
