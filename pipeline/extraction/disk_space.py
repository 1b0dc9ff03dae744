"""Refusing an extraction that the disk cannot hold, before it starts."""

import shutil
from collections.abc import Sequence

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.pipeline.extraction.plan import EncodeTask
from orfkit.pipeline.output.formatting import size

FRAMES_A_SECOND = 50
CONTOUR_BYTES_A_SECOND = 4 * (
    100 * 31 + FRAMES_A_SECOND * 32
)  # There are 31 contours and about 32 CTC tokens.
COPY_BYTES_A_SECOND = 4 * 100 * 25
WORDS_A_SECOND = 2.5
HEADROOM = 1.05


def check_disk(catalog: Catalog, tasks: Sequence[EncodeTask], copies: int) -> None:
    """Raise `OrfkitError`, with the size of each choice of --frames, if the tasks' output would not fit."""
    model, layers = catalog.model, catalog.model.layers + 1
    two_vectors = 2 * 4 * model.dim  # The bytes of a mean and an SD, or of a scale and an offset.

    def layer_bytes(task: EncodeTask) -> float:
        values = task.seconds * FRAMES_A_SECOND * model.dim
        return 4 * values if catalog.settings.precision == "exact" else values + two_vectors

    new = [task for task in tasks if task.features]
    words = WORDS_A_SECOND * sum(task.seconds * len(task.annotations) for task in tasks)
    without_frames = sum(task.seconds for task in new) * (
        CONTOUR_BYTES_A_SECOND + copies * COPY_BYTES_A_SECOND
    )
    without_frames += len(new) * layers * two_vectors + words * layers * model.dim * 2
    needed = HEADROOM * (without_frames + sum(layer_bytes(task) * len(task.frames) for task in tasks))
    free = shutil.disk_usage(catalog.folder).free
    if needed > free:
        one_layer = sum(map(layer_bytes, tasks))
        choices = {"all": layers, f"{model.layers * 17 // 24} (any one layer)": 1, "none": 0}
        sizes = [
            f"  --frames {c}: {size(HEADROOM * (without_frames + n * one_layer))}" for c, n in choices.items()
        ]
        raise OrfkitError(
            f"{catalog.folder}: this needs {size(needed)}, and the disk has {size(free)} free. Make room, put "
            "--cache on another disk, or store fewer frames, which only frame stacks read:\n"
            + "\n".join(sizes)
        )
