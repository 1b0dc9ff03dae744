"""The coordinates of the charts, which the templates draw as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orfkit.pipeline.classroom.summaries.agreement import Comparison
from orfkit.pipeline.classroom.summaries.standings import Standing

LEFT, RIGHT, TOP, BOTTOM = 46, 430, 12, 190  # The edges of the plotted area.
MAX_ROUNDS = 12  # A growth chart shows the latest rounds.
MAX_LABELS = 4
MAX_DOTS = 1500


@dataclass(frozen=True)
class Axis:
    """Maps values to positions, over a range that is widened to round numbers."""

    ticks: Sequence[float]
    first: float
    last: float

    @classmethod
    def over(cls, low: float, high: float, first: float, last: float) -> "Axis":
        rough = (high - low or 1) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        lowest = math.floor(low / step)
        numbers = range(lowest, max(lowest + 1, math.ceil(high / step)) + 1)
        return cls([round(number * step, 6) for number in numbers], first, last)

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.first + share * (self.last - self.first), 1)


def growth_chart(standings: Sequence[Standing]) -> dict[str, Any] | None:
    """Return a pupil's WCPM in each round, with its interval and the goal, or None if she has no WCPM."""
    shown = [standing for standing in standings if standing.figures.wcpm is not None][-MAX_ROUNDS:]
    if not shown:
        return None
    highest = max(max(s.figures.wcpm_high or 0, s.benchmark.goal if s.benchmark else 0) for s in shown)
    y = Axis.over(0, max(10, 1.1 * highest), BOTTOM, TOP)
    width = (RIGHT - LEFT) / len(shown)
    every = math.ceil(len(shown) / MAX_LABELS)
    points = [
        {
            "x": round(LEFT + (position + 0.5) * width, 1),
            "standing": standing,
            "labelled": (len(shown) - 1 - position) % every == 0,
        }
        for position, standing in enumerate(shown)
    ]
    return {"y": y, "points": points, "width": width}


def difference_plot(comparison: Comparison) -> dict[str, Any]:
    """Return Bland and Altman's plot of the differences or, for two scales, one figure against the other."""
    machine, person = comparison.machine, comparison.person
    overall = comparison.rows[0]
    lines = [line for line in (overall.limit_low, overall.bias, overall.limit_high) if line is not None]
    across, up = person, machine
    if comparison.same_scale:
        across, up = (machine + person) / 2, machine - person
    x = Axis.over(float(across.min()), float(across.max()), LEFT, RIGHT)
    reach = [float(up.min()), float(up.max()), *lines, 0]
    y = Axis.over(min(reach), max(reach), BOTTOM, TOP)
    sample = np.unique(np.linspace(0, len(up) - 1, MAX_DOTS).astype(int))
    dots = "".join(
        f"M{x.at(a)} {y.at(b)}h0" for a, b in zip(across[sample].tolist(), up[sample].tolist(), strict=True)
    )
    return {
        "x": x,
        "y": y,
        "dots": dots,
        "lines": lines,
        "sampled": len(sample) < len(up),
        "shown": len(sample),
    }
