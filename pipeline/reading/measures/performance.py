"""What the measures are computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from orfkit.cache import Contour
from orfkit.cache.records import Floats
from orfkit.pipeline.reading.counting import WORD, Verdict
from orfkit.pipeline.reading.following.letters import Letters
from orfkit.pipeline.reading.following.spoken import PAUSE, Spoken
from orfkit.pipeline.reading.text.lexicon import phone_count
from orfkit.pipeline.reading.text.passage import Word


@dataclass(frozen=True)
class Performance:
    contours: Mapping[str, Contour]
    letters: Letters | None
    spoken: Sequence[Spoken]  # from the first word attempted to the last
    kinds: Sequence[str]  # of each of those
    words: Sequence[Word] = ()  # none where there is no passage to compare with
    verdicts: Sequence[Verdict] = ()

    @cached_property
    def spans(self) -> Floats:
        """(spoken, 2): start and end."""
        return np.array([(item.start, item.end) for item in self.spoken], float).reshape(-1, 2)

    @property
    def seconds(self) -> float:
        return float(self.spans[-1, 1] - self.spans[0, 0]) if self.spoken else 0.0

    @cached_property
    def pauses(self) -> Floats:
        """(spoken,): the pause after each, or 0."""
        gaps = np.append(self.spans[1:, 0] - self.spans[:-1, 1], 0)[: len(self.spoken)]
        return np.where(gaps >= PAUSE, gaps, 0)

    @cached_property
    def phones(self) -> Floats:
        """(spoken,): how many each has."""
        return np.array([phone_count(item.text) for item in self.spoken], float)

    @cached_property
    def junctures(self) -> dict[int, float]:
        """A word's index → the seconds of pause between it and the next word read, if that is a later one."""
        places = [place for place, kind in enumerate(self.kinds) if kind == WORD and self.words]
        return {
            self.spoken[a].index: float(self.pauses[a:b].sum())
            for a, b in pairwise(places)
            if self.spoken[b].index > self.spoken[a].index
        }


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else float("nan")


def mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else float("nan")


def sd(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.std()) if len(known) > 1 else float("nan")
