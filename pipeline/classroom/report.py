"""`orfkit report`: the records' pages as files, with corrections, to print or send."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from orfkit.heads.data.table_files import write_csv
from orfkit.pipeline.classroom.benchmarks import read_benchmarks
from orfkit.pipeline.classroom.pages.files import FIRST_PAGE, PageFiles
from orfkit.pipeline.classroom.pages.tables import agreement_table, pupil_table, reading_table
from orfkit.pipeline.classroom.records.database import NotFound, Records
from orfkit.pipeline.classroom.records.pupils import pupil_called
from orfkit.pipeline.classroom.records.rounds import list_rounds
from orfkit.pipeline.classroom.summaries.agreement import Comparison
from orfkit.pipeline.classroom.summaries.selection import Selection, parse_grouping
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import DEFAULT_RECORDS, PathLike

MAX_NAMED = 30


@dataclass(frozen=True)
class Report:
    """What a report holds. `score` writes one too."""

    path: Path
    pupils: pd.DataFrame  # The table of pupils.csv.
    agreement: list[Comparison]

    def summary(self) -> list[str]:
        """Return lines on the absent pupils and on agreement with people, where there is any to give."""
        lines = []
        for name, absent in self.pupils[self.pupils["readings"] == 0].groupby("round", sort=False):
            names = [name or code for code, name in zip(absent["pupil_id"], absent["name"], strict=True)]
            more = (
                f" and {len(names) - MAX_NAMED:,} more, who are in pupils.csv"
                if len(names) > MAX_NAMED
                else ""
            )
            lines.append(f"Absent in round {name}: {'; '.join(names[:MAX_NAMED])}{more}.")
        if self.agreement:
            rows: list[Sequence[object]] = [
                ["against people", "readings", "bias", "mean error", "limits", "", "r", "% same category"]
            ]
            for comparison in self.agreement:
                _, count, *figures = comparison.rows[0]
                cells = [None if value is None else f"{value:.2f}" for value in figures]
                rows.append([f"{comparison.measure}, {comparison.source}", count, *cells])
            lines += ["", aligned(rows), ""]
        return lines

    def __str__(self) -> str:
        counts = self.pupils[self.pupils["readings"] > 0].groupby("round", sort=False).size()
        rounds = [f"Round {name}: {counted(count, 'pupil')}." for name, count in counts.items()]
        return "\n".join([*rounds, *self.summary(), f"Open {self.path / FIRST_PAGE}"])


def report(
    *,
    records: PathLike = DEFAULT_RECORDS,
    by: str | Sequence[str] | None = None,
    pupil: str | None = None,
    round: str | None = None,
    benchmarks: PathLike | None = None,
    audio: bool = True,
    out: PathLike | None = None,
) -> Report:
    """Write the records as pages and tables, with a sheet for each parent.

    Args:
        records: The folder of the records.
        by: One or more columns to group by, such as "school". Rounds are always kept apart.
        pupil: A pupil's name or id. The report then holds nothing of any other child.
        round: The one round to report. By default all are.
        benchmarks: A table of the programme's own cut-offs, which the records keep.
        audio: Whether to include copies of the children's voices.
        out: The folder to write. By default it is under `work/report`.

    Returns:
        The folder that was written, the table of pupils.csv, and the agreement with people.
    """
    with Records(records) as opened:
        if benchmarks is not None:
            opened.set_benchmarks(read_benchmarks(Path(benchmarks).expanduser()))
        rounds = [each.name for each in list_rounds(opened)]
        if round is not None and round not in rounds:
            raise NotFound(f"{records}: has no round '{round}'. Give --round one of: {', '.join(rounds)}.")
        chosen = None
        if pupil is not None:
            if not (found := pupil_called(opened, pupil)):
                raise NotFound(
                    f"{records}: has no pupil '{pupil}'. Give the name or id as the class page shows it."
                )
            chosen = found.id
        settings = {
            "records": opened.setting("identity"),
            "by": parse_grouping(opened, by),
            "pupil": chosen,
            "round": round,
            "audio": audio,
        }
        results = Results("report", out, "class" if chosen is None else "pupil", settings)
        in_round = "(?1 IS NULL OR pupil = ?1) AND (?2 IS NULL OR round = ?2)"
        readings = opened.column(f"SELECT reading FROM results WHERE {in_round}", chosen, round)
        pupils = opened.column(f"SELECT DISTINCT pupil FROM enrolments WHERE {in_round}", chosen, round)
        results.settings |= {"readings": readings, "pupils": pupils}
        with results.writing() as draft:
            return write_report(draft, opened, results)


def write_report(folder: Path, records: Records, results: Results) -> Report:
    """Write the pages and tables of the readings that `results.settings` lists, into its draft folder.

    The settings say all that the report is made of, so that `erase` can write it again without one child.
    """
    settings = results.settings
    selection = Selection(
        tuple(settings["by"]), frozenset(settings["readings"]), frozenset(settings["pupils"])
    )
    without = set() if settings["audio"] else {"sound"}
    first: dict[str, Any] = {"kind": "summary" if selection.by else "class"}
    if settings.get("pupil"):
        without |= {"class", "summary", "agreement"}
        first = {"kind": "pupil", "id": settings["pupil"]}
    if settings["command"] == "score":
        without.add("parent")
    title = Path(settings["source"]).stem if "source" in settings else ""
    files = PageFiles(folder, records, selection, title, without)
    files.write(**first)
    pupils = pupil_table(files.site)
    write_csv(folder / "pupils.csv", pupils)
    if settings["command"] == "report":
        write_csv(folder / "readings.csv", reading_table(files.site))
    if files.comparisons:
        write_csv(folder / "agreement.csv", agreement_table(files.comparisons))
    records.note_place(results.path, "report")
    return Report(results.path, pupils, files.comparisons)
