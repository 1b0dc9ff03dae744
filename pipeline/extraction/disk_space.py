"""Refusing an extraction that the disk cannot hold, before it starts."""

import shutil
from collections.abc import Sequence

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.pipeline.extraction.plan import EncodeTask
from orfkit.pipeline.output.formatting import size

FRAMES_PER_SECOND = 50
# There are 31 contours at 100 Hz, and about 32 CTC tokens for each frame, all in float32.
CONTOUR_BYTES_PER_SECOND = 4 * (100 * 31 + FRAMES_PER_SECOND * 32)
COPY_BYTES_PER_SECOND = 4 * 100 * 25  # An augmented copy has 25 eGeMAPS descriptors at 100 Hz.
WORDS_PER_SECOND = 2.5
HEADROOM = 1.05


def check_disk(catalog: Catalog, tasks: Sequence[EncodeTask], copies: int) -> None:
    """Raise `OrfkitError`, with the size of each choice of --frames, if the tasks' output would not fit."""
    model = catalog.model
    layers = model.layers + 1
    two_vectors = 2 * 4 * model.dim  # The bytes of a mean and an SD, or of a scale and an offset.

    def layer_bytes(task: EncodeTask) -> float:
        values = task.seconds * FRAMES_PER_SECOND * model.dim
        return 4 * values if catalog.settings.precision == "exact" else values + two_vectors

    new = [task for task in tasks if task.features]
    words = WORDS_PER_SECOND * sum(task.seconds * len(task.annotations) for task in tasks)
    contour_bytes_per_second = CONTOUR_BYTES_PER_SECOND + copies * COPY_BYTES_PER_SECOND
    without_frames = sum(task.seconds for task in new) * contour_bytes_per_second
    without_frames += len(new) * layers * two_vectors + words * layers * model.dim * 2
    needed = HEADROOM * (without_frames + sum(layer_bytes(task) * len(task.frames) for task in tasks))
    free = shutil.disk_usage(catalog.folder).free
    if needed > free:
        one_layer = sum(map(layer_bytes, tasks))
        choices = {"all": layers, f"{model.layers * 17 // 24} (any one layer)": 1, "none": 0}
        sizes = [
            f"  --frames {choice}: {size(HEADROOM * (without_frames + count * one_layer))}"
            for choice, count in choices.items()
        ]
        raise OrfkitError(
            f"{catalog.folder}: this needs {size(needed)}, and the disk has {size(free)} free. Make room, put "
            "--cache on another disk, or store fewer frames, which only frame stacks read:\n"
            + "\n".join(sizes)
        )
