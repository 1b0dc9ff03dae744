"""How many cores keep one GPU busy: `python -m benchmarks.feeding CACHE`.

It times each recording's work on a core, and simulates cores that take turns at a GPU of a given speed. CACHE needs
texts, and its audio must still be there. Pooling word vectors and writing shards are left out.
"""

import heapq
import time
from itertools import cycle, islice
from pathlib import Path

import click

from orfkit.cache import FeatureCache
from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.audio import decode
from orfkit.pipeline.audio.egemaps import egemaps
from orfkit.pipeline.audio.prosody import prosody
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.read_along import read_along

RECORDINGS, SIMULATED = 30, 20_000
GPU_SPEEDS = (500, 1500)  # As multiples of real time.
BUSY = 0.9


def costs(cache: FeatureCache, with_egemaps: bool) -> list[tuple[float, float]]:
    """Return each recording's seconds of audio, and the seconds that a core spends on it."""
    paths = {file.id: Path(file.path) for file in cache.catalog.files}
    measured = []
    for id in cache.ids[: RECORDINGS + 1]:
        contours = {name: cache.contour(id, name) for name in cache.contours(id)}
        began = time.process_time()
        samples = decode.load(paths[id])
        prosody(samples, 0)
        if with_egemaps:
            egemaps(samples, 0)
        read_along(contours, cache.recording_end(id), Annotation(cache.table["text"][id]))
        measured.append((len(samples) / SAMPLE_RATE, time.process_time() - began))
    return measured[1:]  # The first one loads the libraries.


def busy_share(work: list[tuple[float, float]], cores: int, gpu_speed: float) -> float:
    """Return the share of the time that the GPU works, when each core waits for it after each recording."""
    free_at, gpu_free_at, busy = [0.0] * cores, 0.0, 0.0
    for audio, on_core in islice(cycle(work), SIMULATED):
        gpu_free_at = max(gpu_free_at, heapq.heappop(free_at) + on_core) + audio / gpu_speed
        busy += audio / gpu_speed
        heapq.heappush(free_at, gpu_free_at)
    return busy / gpu_free_at


@click.command()
@click.argument("cache")
def main(cache: str) -> None:
    rows: list[list[object]] = [
        ["", "a core, × real time", *(f"cores for {speed:,}×" for speed in GPU_SPEEDS)]
    ]
    for label, with_egemaps in (("with eGeMAPS", True), ("--no-egemaps", False)):
        work = costs(FeatureCache(cache), with_egemaps)
        pace = sum(audio for audio, _ in work) / sum(on_core for _, on_core in work)
        cores = [
            next(n for n in range(1, 1000) if busy_share(work, n, speed) >= BUSY) for speed in GPU_SPEEDS
        ]
        rows.append([label, round(pace), *cores])
    print(aligned(rows))


if __name__ == "__main__":
    main()
