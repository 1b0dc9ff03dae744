"""The input to the reading measures, and statistics that tolerate missing values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from orfkit.cache import Contour
from orfkit.cache.records import Floats
from orfkit.pipeline.reading.counting import WORD, Verdict
from orfkit.pipeline.reading.following.recognition import Recognition
from orfkit.pipeline.reading.following.spoken import PAUSE, Spoken
from orfkit.pipeline.reading.text.lexicon import phone_count
from orfkit.pipeline.reading.text.passage import Word


@dataclass(frozen=True)
class Performance:
    """One reading: its acoustic contours, what was said, and the verdict on each passage word."""

    contours: Mapping[str, Contour]
    heard: Recognition | None
    spoken: Sequence[Spoken]  # Everything said from the first word attempted to the last.
    kinds: Sequence[str]  # The kind of each spoken item, such as `WORD`.
    words: Sequence[Word] = ()  # This is empty if there is no passage to compare with.
    verdicts: Sequence[Verdict] = ()
    others: Sequence[Spoken] = ()  # What other voices said.

    @cached_property
    def spans(self) -> Floats:
        """The start and end of each spoken item in seconds, with shape (items, 2)."""
        return np.array([(item.start, item.end) for item in self.spoken], float).reshape(-1, 2)

    @property
    def seconds(self) -> float:
        """The time from the start of the first spoken item to the end of the last."""
        return float(self.spans[-1, 1] - self.spans[0, 0]) if self.spoken else 0.0

    @cached_property
    def pauses(self) -> Floats:
        """The pause after each spoken item in seconds, or 0 if the silence is shorter than `PAUSE`."""
        gaps = np.append(self.spans[1:, 0] - self.spans[:-1, 1], 0)[: len(self.spoken)]
        return np.where(gaps >= PAUSE, gaps, 0)

    @cached_property
    def phones(self) -> Floats:
        """The number of phones in each spoken item."""
        return np.array([phone_count(item.text) for item in self.spoken], float)

    @cached_property
    def pause_after_word(self) -> dict[int, float]:
        """The seconds of pause after each passage word, by index, where the next word read is a later one."""
        places = [place for place, kind in enumerate(self.kinds) if kind == WORD and self.words]
        return {
            self.spoken[a].index: float(self.pauses[a:b].sum())
            for a, b in pairwise(places)
            if self.spoken[b].index > self.spoken[a].index
        }


def ratio(numerator: float, denominator: float) -> float:
    """Return the quotient, or NaN if the denominator is zero."""
    return numerator / denominator if denominator else float("nan")


def mean(values: Floats) -> float:
    """Return the mean of the finite values, or NaN if there are none."""
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else float("nan")


def sd(values: Floats) -> float:
    """Return the standard deviation of the finite values, or NaN if there are fewer than two."""
    known = values[np.isfinite(values)]
    return float(known.std()) if len(known) > 1 else float("nan")
