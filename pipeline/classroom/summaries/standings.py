"""Where each pupil stands in each round: the median of her readings, its category, and any reason for help."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, mode
from typing import Any, NamedTuple

from orfkit.pipeline.classroom.benchmarks import Benchmark, Benchmarks
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.rounds import list_rounds, round_before
from orfkit.pipeline.classroom.summaries.selection import Selection

SLOW, INACCURATE, STOPPED, NOT_IMPROVING = "slow", "inaccurate", "stopped early", "not improving"
MIN_ACCURACY = 90  # Below this percent correct, a text is usually taken to be too hard for the child.
COLUMNS = (
    "reading, pupil, round, date, grade, season, time_limit, wcpm, wcpm_low, wcpm_high, percent_correct, score, "
    "stopped, cut_short, flagged"
)


class Counted(NamedTuple):
    """The `COLUMNS` of one reading, or their medians over several."""

    reading: int
    pupil: int
    round: str
    date: str
    grade: str
    season: str
    limit: float
    wcpm: float | None
    wcpm_low: float | None
    wcpm_high: float | None
    percent_correct: float | None
    score: float | None
    stopped: bool
    cut_short: bool
    flagged: bool


class Standing(NamedTuple):
    """One pupil in one round and group."""

    group: str
    readings: list[int]
    figures: Counted
    benchmark: Benchmark | None
    band: int | None  # The index of her category, if she has one.

    @property
    def category(self) -> str:
        return "" if self.benchmark is None or self.band is None else self.benchmark.names[self.band]

    def reasons(self, earlier_wcpm: float | None) -> list[str]:
        """Return why she may need help. `earlier_wcpm` is hers in the round before."""
        figures, benchmark = self.figures, self.benchmark
        if figures.wcpm is None:
            return []
        wcpm = round(figures.wcpm)
        reasons = []
        if benchmark and not figures.cut_short and wcpm < benchmark.slow_below:
            reasons.append(SLOW)
        if figures.percent_correct is not None and round(figures.percent_correct) < MIN_ACCURACY:
            reasons.append(INACCURATE)
        if figures.stopped:
            reasons.append(STOPPED)
        has_reached_goal = benchmark is not None and wcpm >= benchmark.goal
        if (
            earlier_wcpm is not None
            and wcpm <= round(earlier_wcpm)
            and not (has_reached_goal or figures.cut_short)
        ):
            reasons.append(NOT_IMPROVING)
        return reasons


def load_standings(
    records: Records, selection: Selection, where: str = "1", *values: object
) -> list[Standing]:
    """Return the standings of the readings that meet an SQL condition on the table `results`."""
    readings: dict[tuple[str, int, str], list[Sequence[Any]]] = defaultdict(list)
    for group, row in selection.rows(records, COLUMNS, f"results WHERE NOT excluded AND {where}", *values):
        readings[group, row[1], row[2]].append(row)
    return [_standing(key[0], rows, records.benchmarks) for key, rows in readings.items()]


def _standing(group: str, rows: Sequence[Sequence[Any]], benchmarks: Benchmarks) -> Standing:
    figures = Counted._make(rows[0]) if len(rows) == 1 else _median_of(list(map(Counted._make, rows)))
    benchmark = benchmarks.find(figures.grade, figures.season, figures.limit)
    band = None
    if benchmark and figures.wcpm is not None and not figures.cut_short:
        band = benchmark.band(figures.wcpm)
    return Standing(group, [row[0] for row in rows], figures, benchmark, band)


def _median_of(readings: list[Counted]) -> Counted:
    """Readings that were cut short are used only if she has no others."""
    timed = [reading for reading in readings if reading.wcpm is not None]
    used = [reading for reading in timed if not reading.cut_short] or timed or readings
    medians: dict[str, Any] = {
        name: _median(getattr(reading, name) for reading in used)
        for name in ("wcpm", "wcpm_low", "wcpm_high", "percent_correct", "score")
    }
    return max(used, key=lambda reading: (reading.date, reading.reading))._replace(
        **medians,
        stopped=2 * sum(reading.stopped for reading in used) >= len(used),
        flagged=any(reading.flagged for reading in readings),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def wcpm_by_pupil(records: Records, round_name: str | None) -> dict[int, float]:
    """Return each pupil's median WCPM in a round, without the readings that were cut short."""
    readings = defaultdict(list)
    for pupil, wcpm in records.tuples(
        "SELECT pupil, wcpm FROM results WHERE round = ? AND wcpm IS NOT NULL AND NOT (excluded OR cut_short)",
        round_name,
    ):
        readings[pupil].append(wcpm)
    return {pupil: median(own) for pupil, own in readings.items()}


def in_order_of_need(standings: Sequence[Standing], earlier: Mapping[int, float]) -> list[Standing]:
    """Sort those with a reason for help first, then by category, WCPM and score. Those with no result come last.

    A pupil with no category is placed by her own benchmark or, if she has none, by the class's commonest.
    """
    benchmarks = [standing.benchmark for standing in standings if standing.benchmark]
    commonest = mode(benchmarks) if benchmarks else None

    def need(standing: Standing) -> tuple[float, ...]:
        figures = standing.figures
        if figures.wcpm is None:
            return 2, figures.score is None, figures.score or 0
        band, benchmark = standing.band, standing.benchmark or commonest
        if band is None:
            band = benchmark.band(figures.wcpm) if benchmark else 0
        return not standing.reasons(earlier.get(figures.pupil)), band, figures.wcpm, figures.score or 0

    return sorted(standings, key=need)


def readings_in_order_of_need(records: Records, readings: Iterable[int]) -> list[int]:
    """Return some readings as the class pages would list them, the latest round first. Excluded ones are left out."""
    selection, rounds = Selection(readings=frozenset(readings)), list_rounds(records)
    by_round = defaultdict(list)
    for standing in load_standings(records, selection):
        by_round[standing.figures.round].append(standing)
    ordered = []
    for name in (each.name for each in reversed(rounds) if each.name in by_round):
        earlier = wcpm_by_pupil(records, round_before(rounds, name))
        for standing in in_order_of_need(by_round[name], earlier):
            ordered += standing.readings
    return ordered


@dataclass(frozen=True)
class Overview:
    """The figures of some children in one round. Each child has a WCPM, a score alone, or no score."""

    children: int
    wcpm: float | None  # The median child's.
    percent_correct: float | None
    categories: Counter[str]  # The number of children in each.
    to_listen: int
    cut_short: int
    no_score: int

    @classmethod
    def of(cls, standings: Sequence[Standing]) -> "Overview":
        figures = [standing.figures for standing in standings]
        return cls(
            children=len(figures),
            wcpm=_median([each.wcpm for each in figures]),
            percent_correct=_median([each.percent_correct for each in figures]),
            categories=Counter([standing.category for standing in standings if standing.band is not None]),
            to_listen=sum([each.flagged for each in figures]),
            cut_short=sum([each.cut_short for each in figures]),
            no_score=sum([each.wcpm is None and each.score is None for each in figures]),
        )
