"""The reading measures. docs/measures.md defines each. A module is a group: its NAMES, and `measure`."""

from orfkit.pipeline.reading.measures import accuracy, breaks, pace, recognition, voice
from orfkit.pipeline.reading.measures.performance import Performance

GROUPS = (accuracy, pace, breaks, voice, recognition)
NAMES: tuple[str, ...] = tuple(name for group in GROUPS for name in group.NAMES)


def measure(performance: Performance) -> dict[str, float]:
    """Every measure. What a group leaves out could not be measured, and is NaN."""
    found = {name: value for group in GROUPS for name, value in group.measure(performance).items()}
    return {name: float(found.get(name, "nan")) for name in NAMES}
