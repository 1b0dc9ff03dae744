"""What a WCPM is set against: a programme's own cut-offs by grade and season, or else the US norms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from orfkit.cache import OrfkitError
from orfkit.cache.speakers import speaker_key
from orfkit.heads.data.ratings import MISSING, as_number
from orfkit.pipeline.classroom.norms import BANDS, band_number, grade_number, percentiles, season_number
from orfkit.pipeline.corpus.spreadsheets import read_sheet
from orfkit.pipeline.reading.counting import MINUTE

EXAMPLE = "grade,season,category,wcpm"
NAME_COLUMNS = ("category", "level", "band", "name", "label")
CUT_COLUMNS = (
    "wcpm",
    "min",
    "minimum",
    "min_wcpm",
    "wcpm_min",
    "from",
    "cut",
    "cutoff",
    "cut-off",
    "cut_off",
)


class CutOff(NamedTuple):
    """The lowest WCPM of one category. A blank grade or season stands for any."""

    grade: str
    season: str
    category: str
    wcpm: float
    is_goal: bool


@dataclass(frozen=True)
class Benchmark:
    """The categories of one grade and season."""

    names: tuple[str, ...]  # From the lowest up.
    cuts: tuple[float, ...]  # The lowest WCPM of each category but the first.
    goal: float  # The WCPM that a child should reach. In the US norms it is the median.
    slow_below: float

    def band(self, wcpm: float) -> int:
        """Return the index of a WCPM's category."""
        return band_number(wcpm, self.cuts)


class Benchmarks:
    """Finds the benchmark of any grade and season. With no cut-offs it gives the US norms."""

    def __init__(self, cut_offs: Sequence[CutOff] = ()) -> None:
        self.own = bool(cut_offs)
        self._rows: dict[tuple[str, str], list[CutOff]] = {}
        for cut_off in cut_offs:
            self._rows.setdefault(_key(cut_off.grade, cut_off.season), []).append(cut_off)
        self.find = cache(self._find)

    def _find(self, grade: str, season: str, limit: float) -> Benchmark | None:
        """Return the benchmark for readings timed over `limit` seconds, or None if there is none."""
        if not self.own:
            cuts = percentiles(grade, season)
            return Benchmark(BANDS, cuts, cuts[2], cuts[1]) if cuts and limit == MINUTE else None
        grade, season = _key(grade, season)
        for key in ((grade, season), (grade, ""), ("", season), ("", "")):
            if key in self._rows:
                return _benchmark(self._rows[key])
        return None

    @property
    def names(self) -> list[str]:
        """Every category's name, from the lowest up."""
        if not self.own:
            return list(BANDS)
        longest_first = sorted(
            (_benchmark(rows).names for rows in self._rows.values()), key=len, reverse=True
        )
        return list(dict.fromkeys(name for names in longest_first for name in names))


def _key(grade: str, season: str) -> tuple[str, str]:
    year, term = grade_number(grade), season_number(season)
    return speaker_key(grade) if year is None else str(year), speaker_key(
        season
    ) if term is None else f"#{term}"


def _benchmark(rows: Sequence[CutOff]) -> Benchmark:
    rising = sorted(rows, key=lambda row: row.wcpm)
    if rising[0].wcpm > 0:
        rising.insert(0, CutOff("", "", f"below {rising[0].category}", 0, False))
    goal = next((row for row in rising if row.is_goal), rising[len(rising) // 2]).wcpm
    return Benchmark(tuple(row.category for row in rising), tuple(row.wcpm for row in rising[1:]), goal, goal)


def read_benchmarks(path: Path) -> list[CutOff]:
    """Read cut-offs from a table with a row for each category, or with a column for each."""
    sheet = read_sheet(path, ("grade", "season", "category"), EXAMPLE)
    name_column = next((name for name in NAME_COLUMNS if name in sheet.header), None)
    cut_column = next((name for name in CUT_COLUMNS if name in sheet.header), None)
    if name_column and not cut_column:
        raise OrfkitError(
            f"{path}: has no column 'wcpm' for each category's lowest WCPM. Use the columns {EXAMPLE}."
        )
    cut_offs = []
    seen: set[object] = set()
    for number, cells in sheet.rows.items():
        row = dict(zip(sheet.header, cells, strict=False))
        grade, season = row.get("grade", ""), row.get("season", "")
        if name_column and cut_column:
            given = [(row.get(name_column, ""), row.get(cut_column) or "0")]
        else:
            given = [
                (typed, row[name])
                for name, typed in zip(sheet.header, sheet.typed_header, strict=True)
                if name not in ("", "grade", "season", "goal") and row.get(name, "").lower() not in MISSING
            ]
        for category, cell in given:
            wcpm = as_number(cell.removesuffix("+"))
            if not category or wcpm is None or wcpm < 0:
                raise OrfkitError(
                    f"{path}, row {number}: '{category}' from '{cell}' is no cut-off. Give each category a name, and "
                    "its lowest WCPM as one number."
                )
            marks = {(_key(grade, season), category.casefold()), (_key(grade, season), wcpm)}
            if marks & seen:
                raise OrfkitError(
                    f"{path}, row {number}: this grade and season already have '{category}' or a category from "
                    f"{wcpm:g} WCPM. Remove or correct one."
                )
            seen |= marks
            is_goal = row.get("goal", "").casefold() in ("yes", "y", "x", "1", "true", category.casefold())
            cut_offs.append(CutOff(grade, season, category, wcpm, is_goal))
    if not cut_offs:
        raise OrfkitError(
            f"{path}: has no cut-offs. Add a row for each category, under the columns {EXAMPLE}."
        )
    return cut_offs
