"""How well the machine agrees with people on these very children."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orfkit.cache.records import Floats
from orfkit.pipeline.classroom.benchmarks import Benchmarks
from orfkit.pipeline.classroom.records.changes import list_scales
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.results import RATED
from orfkit.pipeline.classroom.summaries.selection import Selection
from orfkit.pipeline.corpus.groups import natural_sort_key

Z = 1.96  # Bland and Altman's limits of agreement hold 95% of the differences.
MIN_PAIRS = 3  # Fewer pairs give no limits and no correlation.
COLUMNS = "reading, measure, source, machine, person, machine_low, machine_high, grade, season, time_limit, cut_short"


class Agreement(NamedTuple):
    """The figures of one group. A difference is the machine's figure less the person's."""

    group: str
    readings: int
    bias: float | None
    mean_error: float | None
    limit_low: float | None
    limit_high: float | None
    correlation: float | None
    same_category: float | None  # The percentage of readings that both put in one category.


@dataclass(frozen=True)
class Comparison:
    """One of the machine's measures against one source of people's figures."""

    measure: str
    source: str
    same_scale: bool  # If not, only the correlation means anything.
    machine: Floats
    person: Floats
    rows: list[Agreement]  # All the readings, and then each group.


def compare_with_people(records: Records, selection: Selection) -> list[Comparison]:
    """Return a comparison for each measure that people have counted, corrected or rated, with WCPM first."""
    pairs: dict[tuple[str, str], list[tuple[str, Sequence[Any]]]] = defaultdict(list)
    for group, row in selection.rows(records, COLUMNS, "comparisons JOIN results USING (reading)"):
        pairs[row[1], row[2]].append((group, row))
    own_scales = {scale.name: (scale.low, scale.high) for scale in list_scales(records)}
    comparisons = []
    for (measure, source), own in sorted(pairs.items(), key=lambda item: (item[0][0] != "wcpm", item[0])):
        machine, person = np.array([row[3:5] for _, row in own], float).T
        same_category = np.full(len(own), np.nan)
        if measure == "wcpm":
            same_scale = True
            same_category = np.array([_same_category(row, records.benchmarks) for _, row in own])
        else:
            # Ratings that came with the recordings state no scale, so it is judged by how far they reach.
            low, high = own[0][1][5:7]
            top = own_scales[measure][1] if source == RATED and measure in own_scales else person.max()
            same_scale = bool(
                low < high
                and max(high / 2, np.median(machine) - (high - low) / 5) < top <= high + (high - low) / 4
            )
        groups: dict[str, list[int]] = defaultdict(list)
        for position, (group, _) in enumerate(own):
            groups[group].append(position)
        parts = [("All", list(range(len(own))))]
        if selection.by:
            parts += [(name, groups[name]) for name in sorted(groups, key=natural_sort_key)]
        rows = [agreement(name, machine[at], person[at], same_category[at], same_scale) for name, at in parts]
        comparisons.append(Comparison(measure, source, same_scale, machine, person, rows))
    return comparisons


def _same_category(row: Sequence[Any], benchmarks: Benchmarks) -> float:
    _, _, _, machine, person, _, _, grade, season, limit, cut_short = row
    benchmark = benchmarks.find(grade, season, limit)
    if benchmark is None or cut_short:
        return np.nan
    return benchmark.band(machine) == benchmark.band(person)


def agreement(
    group: str, machine: Floats, person: Floats, same_category: Floats, same_scale: bool
) -> Agreement:
    """Return the figures of some pairs. `same_category` is 1 or 0 for each, or NaN where there are no categories."""
    difference = machine - person
    bias = error = low = high = correlation = None
    if same_scale:
        bias, error = float(difference.mean()), float(np.abs(difference).mean())
        if len(difference) >= MIN_PAIRS:
            reach = Z * float(difference.std(ddof=1))
            low, high = bias - reach, bias + reach
    if len(difference) >= MIN_PAIRS and np.ptp(machine) and np.ptp(person):
        correlation = float(np.corrcoef(machine, person)[0, 1])
    known = same_category[~np.isnan(same_category)]
    return Agreement(
        group,
        len(difference),
        bias,
        error,
        low,
        high,
        correlation,
        100 * float(known.mean()) if len(known) else None,
    )
