"""The records as tables for a spreadsheet, with corrections."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from orfkit.pipeline.classroom.pages.class_pages import absent_by_group, earlier_wcpm
from orfkit.pipeline.classroom.pages.site import Site
from orfkit.pipeline.classroom.records.pupils import Pupil
from orfkit.pipeline.classroom.records.results import COUNTS
from orfkit.pipeline.classroom.summaries.agreement import Comparison
from orfkit.pipeline.classroom.summaries.standings import load_standings

WHO = ("pupil_id", "name", "school", "class", "round")
FIGURES = ("date", "grade", "season", "wcpm", "wcpm_low", "wcpm_high", "percent_correct")


def _who(pupil: Pupil, details: Any, round_name: str) -> dict[str, object]:
    cells = (pupil.code, pupil.name, details.get("school", ""), details.get("class", ""), round_name)
    return dict(zip(WHO, cells, strict=True))


def _pupils(site: Site) -> dict[int, Pupil]:
    return site.remember(
        "pupils", lambda: {row["id"]: Pupil.of(row) for row in site.records.rows("SELECT * FROM pupils")}
    )


def pupil_table(site: Site) -> pd.DataFrame:
    """Return a row for each pupil in each round. An absent pupil has 0 readings."""
    pupils = _pupils(site)
    details = {
        row["reading"]: row["details"] for row in site.records.rows("SELECT reading, details FROM results")
    }
    rows = []
    for name, _ in site.rounds:
        for standing in load_standings(site.records, replace(site.selection, by=()), "round = ?", name):
            figures = standing.figures
            row = _who(pupils[figures.pupil], json.loads(details[figures.reading]), name)
            row |= {column: getattr(figures, column) for column in FIGURES}
            reasons = standing.reasons(earlier_wcpm(site, name).get(figures.pupil))
            rows.append(
                row
                | {
                    "readings": len(standing.readings),
                    "category": standing.category,
                    "needs_help": "; ".join(reasons),
                }
            )
        for absent in absent_by_group(site, name).values():
            rows += [_who(pupil, pupil.details, name) | {"readings": 0} for pupil in absent]
    return pd.DataFrame(rows, columns=[*WHO, *FIGURES, "readings", "category", "needs_help"])


def reading_table(site: Site) -> pd.DataFrame:
    """Return a row for each reading that counts, with EGRA's words attempted, words correct and time remaining."""
    pupils = _pupils(site)
    rows = []
    for result in site.records.rows("SELECT * FROM results WHERE NOT excluded"):
        if site.selection.readings is None or result["reading"] in site.selection.readings:
            details = json.loads(result["details"])
            row = _who(pupils[result["pupil"]], details, result["round"]) | {
                "passage": details.get("passage", "")
            }
            row |= {column: result[column] for column in ("date", "grade", "season", *COUNTS)}
            row |= {name: score[0] for name, score in json.loads(result["scores"]).items()}
            rows.append(row | {"listen": result["listen"], "problem": result["problem"]})
    return pd.DataFrame(rows, columns=None if rows else list(WHO))


def agreement_table(comparisons: list[Comparison]) -> pd.DataFrame:
    return pd.DataFrame(
        {"measure": comparison.measure, "source": comparison.source, **row._asdict()}
        for comparison in comparisons
        for row in comparison.rows
    )
