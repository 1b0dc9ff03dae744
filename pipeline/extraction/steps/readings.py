"""Aligning recordings with their texts, either during the pass over the audio or later from the cache."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from orfkit.cache import Contour
from orfkit.cache.records import Floats, Frames, Reading
from orfkit.pipeline.extraction.plan import ReadingTask
from orfkit.pipeline.extraction.runner.job import Call, Failed, Job, Output
from orfkit.pipeline.reading.annotation import Annotation


def read_all(
    contours: Mapping[str, Contour], recording_end: float, annotations: Mapping[str, Annotation]
) -> dict[str, Reading]:
    """Align a recording's contours with each of its annotations, and return the readings under the same keys."""
    # This is imported only where it runs, which is mostly in worker processes.
    from orfkit.pipeline.reading.read_along import read_along

    return {key: read_along(contours, recording_end, annotation) for key, annotation in annotations.items()}


def load_dictionaries() -> None:
    """Load what judging phones needs. This takes a second, which is best spent while the model is loading."""
    from orfkit.pipeline.reading.text.respelling import neighbours

    neighbours(("AH",))


def with_vectors(
    readings: Mapping[str, Reading], layers: Iterable[Frames], start: float, shift: float
) -> dict[str, Reading]:
    """Return the readings with word vectors: each layer's mean over each spoken word and the pause after it.

    `start` is the time of the first frame's centre and `shift` is the frame shift, both in seconds.
    """
    vectors: dict[str, list[Floats]] = {key: [] for key in readings}
    for layer in layers:
        count = len(layer.values)
        for key, reading in readings.items():
            times = np.append(reading.spoken["start"], reading.spoken["end"][-1:])
            # A word often starts exactly on a frame's centre, and the 1e-6 keeps rounding from losing that frame.
            boundaries = np.ceil((times - start) / shift - 1e-6).astype(int)
            firsts = boundaries[:-1].clip(0, count - 1)
            spans = zip(firsts, boundaries[1:].clip(firsts + 1, count), strict=True)
            means = np.array(
                [layer.values[a:b].sum(axis=0, dtype=np.float32) / int(b - a) for a, b in spans], np.float32
            )
            vectors[key].append(replace(layer, values=means.reshape(-1, layer.values.shape[1])).decode())
    return {
        key: replace(reading, vectors=np.stack(vectors[key]) if vectors[key] else None)
        for key, reading in readings.items()
    }


def realign(batch: Sequence[ReadingTask], job: Job, call: Call, encoders: object) -> list[Output | Failed]:
    """Return each task's new readings, made from its stored contours and frames."""
    return [call(_realign, task) for task in batch]


def _realign(task: ReadingTask) -> Output:
    times, contours = task.stored.read()
    readings = read_all(contours, task.file.start + times["duration"], task.annotations)
    return Output(
        readings=with_vectors(readings, task.stored.layers(), times["frame_start"], times["frame_shift"])
    )
