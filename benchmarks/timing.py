"""Timing a whole command, start-up included, or a request to the app."""

import http.client
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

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
                # Memory is sampled often at first, so that a short command's peak is not missed.
                process.wait(min(0.25, 0.01 + (time.perf_counter() - began) / 10))
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read().decode()
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return Cost(seconds, memory, output)


@contextmanager
def serving(*options: object) -> Iterator[tuple[str, int]]:
    """Run `orfkit serve`, and yield its address and its process's number."""
    with subprocess.Popen(
        orfkit("serve", "--port", 0, *options), stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        try:
            yield re.findall(r"http\S+", process.stdout.readline())[0], process.pid
        finally:
            process.terminate()


def ask(address: str, method: str = "GET", body: bytes | dict[str, Any] | None = None) -> tuple[float, bytes]:
    """Return the seconds that a request took, and the answer."""
    parts = urlsplit(address)
    headers = {"Content-Type": "application/x-www-form-urlencoded"} if isinstance(body, dict) else {}
    began = time.perf_counter()
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(
        method, f"{parts.path}?{parts.query}", urlencode(body) if isinstance(body, dict) else body, headers
    )
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise SystemExit(f"{address}: {response.status} {answer[:300]!r}")
    return time.perf_counter() - began, answer
