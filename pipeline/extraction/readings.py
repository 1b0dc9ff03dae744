"""The part of extraction that depends on a text, whether in the pass over the audio or later from the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from orfkit.cache import Contour
from orfkit.cache.records import Floats, Frames, Reading
from orfkit.cache.shards import Shard
from orfkit.pipeline.extraction.plan import Realignment
from orfkit.pipeline.reading.script import Script

WORTH_A_PROCESS = 100  # recordings


def read_all(
    contours: Mapping[str, Contour], recording_end: float, scripts: Mapping[str, Script]
) -> dict[str, Reading]:
    from orfkit.pipeline.reading.read import read_along  # only where it runs, which is mostly in workers

    return {key: read_along(contours, recording_end, script) for key, script in scripts.items()}


def with_vectors(
    readings: Mapping[str, Reading], layers: Iterable[Frames], start: float, shift: float
) -> dict[str, Reading]:
    """Add each layer's mean over each spoken word and the pause after it. `start` is the first frame's centre."""
    vectors: dict[str, list[Floats]] = {key: [] for key in readings}
    for layer in layers:
        count = len(layer.values)
        for key, reading in readings.items():
            times = np.append(reading.spoken["start"], reading.spoken["end"][-1:])
            edges = np.ceil((times - start) / shift - 1e-6).astype(
                int
            )  # a word often starts right on a centre
            firsts = edges[:-1].clip(0, count - 1)
            spans = zip(firsts, edges[1:].clip(firsts + 1, count), strict=True)
            means = np.array(
                [layer.values[a:b].sum(axis=0, dtype=np.float32) / int(b - a) for a, b in spans], np.float32
            )
            vectors[key].append(replace(layer, values=means.reshape(-1, layer.values.shape[1])).decode())
    return {
        key: replace(r, vectors=np.stack(vectors[key]) if vectors[key] else None)
        for key, r in readings.items()
    }


def realign(folder: Path, work: Sequence[Realignment], jobs: int) -> Iterator[tuple[str, dict[str, Reading]]]:
    """Each audio key with its new readings."""
    pool = Parallel(n_jobs=min(jobs, len(work) // WORTH_A_PROCESS + 1), return_as="generator")
    yield from pool(delayed(_realign)(folder.absolute(), one) for one in work)


def _realign(folder: Path, work: Realignment) -> tuple[str, dict[str, Reading]]:
    shards = {name: Shard(folder / name) for name in {name for name, _ in (work.features, *work.frames)}}
    shard, row = shards[work.features[0]], work.features[1]
    contours = {
        name: shard.contour(name, row, work.vocabulary if name == "log_probs" else ())
        for name in shard.members("contours")
    }
    duration, _, _, start, shift = shard.read("times", row).tolist()
    layers = (shards[name].frames(layer, row) for layer, (name, row) in enumerate(work.frames))
    readings = read_all(contours, work.file.start + duration, work.scripts)
    return work.file.key, with_vectors(readings, layers, start, shift)
