"""The reading measures, which docs/measures.md defines.

Each group of measures is a module with a list of `NAMES` and a `measure` function.
"""

from orfkit.pipeline.reading.measures import accuracy, breaks, pace, recognition, room, voice
from orfkit.pipeline.reading.measures.performance import Performance

GROUPS = (accuracy, pace, breaks, voice, recognition, room)
NAMES: tuple[str, ...] = tuple(name for group in GROUPS for name in group.NAMES)


def measure(performance: Performance) -> dict[str, float]:
    """Return every measure by name. One that its group could not compute is NaN."""
    found = {name: value for group in GROUPS for name, value in group.measure(performance).items()}
    return {name: float(found.get(name, "nan")) for name in NAMES}
