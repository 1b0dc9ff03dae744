"""Finding a target's columns in a table, and reading them as numbers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from orfkit.cache import OrfkitError
from orfkit.cache.errors import RowError
from orfkit.cache.records import Floats

Table = Mapping[str, Sequence[str]]

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "."}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?")
STRUCTURE = {"id", "file", "speaker", "text", "passage", "transcript", "words", "split", "fold"}
# These columns describe a recording rather than rate it. The user can still choose one as a target by name.
DESCRIPTIVE = {
    *("age", "grade", "season", "year", "term", "date", "gender", "sex", "school", "class", "teacher"),
    *("student", "group", "rater", "duration", "index", "row", "segment", "recording", "info"),
    *("round", "assignment", "pupil", "category"),
}
# `fluency_sd` is about the ratings, not one more rater.
NOT_A_RATER = {"mean", "avg", "average", "median", "sd", "std", "min", "max", "n", "count", "id"}
NOT_A_RATER |= {"note", "notes", "comment", "comments", "date", "predicted", "low", "high"}
# `reading_rate` and `reading_accuracy` are two targets, not two raters.
QUANTITIES = {
    "rate",
    "accuracy",
    "time",
    "total",
    "score",
    "speed",
    "level",
    "errors",
    "wcpm",
    "fluency",
    "prosody",
}
# `fluency_fall` and `fluency_spring` are two occasions, and so two targets.
OCCASION = re.compile(
    r"(fall|winter|spring|pre|post|mid|pretest|posttest|retest|before|after|baseline|midline|endline|followup"
    r"|start|end|initial|final|boy|moy|eoy|sept?|oct|nov|dec|feb|mar|apr|jun|jul|aug"
    r"|january|february|march|july|september|october|november|december)\d*"
    r"|(t|q|y|time|term|wave|round|week|wk|month|day|year|grade|semester|session|visit|test)\d+"
    r"|(19|20)\d\d([-/]\d+)*"
)
NUMBERED_OCCASION = re.compile(
    r".+_(time|term|wave|round|week|month|day|year|grade|semester|session|visit)_\d+"
)
NAME_OR_OCCASION = {"jan", "april", "may", "june", "august", "summer", "autumn"}
# `orfkit score` writes these columns beside each target's T, T_low and T_high.
COUNT_COLUMNS = (
    *(
        "wcpm",
        "wcpm_low",
        "wcpm_high",
        "percent_correct",
        "words_correct",
        "words_attempted",
        "misread",
        "omitted",
    ),
    *("self_corrections", "repetitions", "insertions", "seconds", "time_remaining"),
)
REMARK_COLUMNS = ("finished", "norm_band", "category", "listen", "problem")
MAX_SCALE_RATIO = 4  # One rater's highest rating may be at most this many times another's.


@dataclass(frozen=True)
class Ratings:
    """One target's ratings, with a column for each rater."""

    target: str
    columns: tuple[str, ...]  # One for each rater.
    values: Floats  # (recordings, raters), with NaN where a rater gave no rating.


def scored_columns(table: Table) -> set[str]:
    """Return the columns that orfkit filled, if the table is a scores.csv, so that none is taken for a rating."""
    predicted = [name for name in table if f"{name}_low" in table and f"{name}_high" in table]
    if not (predicted and {"wcpm", "problem"} & set(table)):
        return set()
    return {
        *(name + end for name in predicted for end in ("", "_low", "_high")),
        *COUNT_COLUMNS,
        *REMARK_COLUMNS,
    }


def find_targets(table: Table) -> list[str]:
    """Return the names that look like targets: `T` for numbers in a column `T`, or in `T_1`, `T_anna` and so on."""
    others = STRUCTURE | scored_columns(table)
    numeric = [name for name in table if name not in others and _holds_numbers(table[name])]
    names: dict[str, None] = {}
    for column in numeric:
        stem, _, suffix = column.rpartition("_")
        if suffix in NOT_A_RATER or column.split("_")[0] in DESCRIPTIVE | STRUCTURE:
            continue
        siblings = [other for other in numeric if other.rpartition("_")[0] == stem]
        is_rater = stem and _may_be_rater(column, table) and (len(siblings) > 1 or suffix.isdecimal())
        names[stem if is_rater else column] = None
    return list(names)


def rater_columns(table: Table, target: str) -> list[str]:
    """Return the columns that hold ratings of `target`."""
    return [
        name
        for name in table
        if (name == target or (name.rpartition("_")[0] == target and _may_be_rater(name, table)))
        and name not in STRUCTURE | scored_columns(table)
        and any(as_number(cell) is not None for cell in table[name])
    ]


def _may_be_rater(column: str, table: Table) -> bool:
    """Return whether a column's suffix may name a rater, rather than a statistic, quantity or occasion."""
    stem, _, suffix = column.rpartition("_")
    if (
        suffix in NOT_A_RATER | QUANTITIES
        or OCCASION.fullmatch(suffix)
        or NUMBERED_OCCASION.fullmatch(column)
    ):
        return False
    if suffix not in NAME_OR_OCCASION:
        return True
    # "April" is a rater next to a column for Ben, but an occasion next to one for June or December.
    others = [name.rpartition("_")[2] for name in table if name.rpartition("_")[0] == stem and name != column]
    return not any(other in NAME_OR_OCCASION or OCCASION.fullmatch(other) for other in others)


def read_ratings(table: Table, target: str | None, source: str) -> Ratings:
    """Return every row's ratings of `target`. If `target` is None, the table must have exactly one."""
    targets = find_targets(table)
    if target is None and len(targets) > 1:
        raise OrfkitError(f"{source}: has several targets. Choose one with --target: {', '.join(targets)}.")
    name = "_".join(target.lower().split()) if target else "".join(targets)
    columns = rater_columns(table, name) if name else []
    if not columns:
        if targets:
            remedy = f"Give --target one of: {', '.join(targets)}."
        elif scored_columns(table):
            remedy = "Its scores are predictions. Add a column for each rater, such as `fluency_1`."
        else:
            remedy = "Add a column of numbers, such as `fluency`, or one for each rater (`fluency_1`, `fluency_2`)."
        for_target = f" for {name!r}" if name else ""
        raise OrfkitError(f"{source}: has no ratings{for_target}. {remedy}")
    if name in columns and len(columns) > 1:
        raise OrfkitError(
            f"{source}: '{name}' is a column, and also has a column for each rater ({', '.join(columns)}). "
            f"Rename '{name}' to '{name}_mean' if it sums up the others, or to '{name}_NAME' if it is a rater."
        )
    values = read_numbers(table, columns, source)
    highest = np.nanmax(np.abs(values), axis=0)
    if highest.max() > MAX_SCALE_RATIO * max(highest.min(), 2.5):
        raise OrfkitError(
            f"{source}: '{columns[highest.argmax()]}' goes up to {highest.max():g} and '{columns[highest.argmin()]}' "
            f"to {highest.min():g}, so they are not on one scale. Correct the ratings, or rename a column that "
            f"is not a rater of '{name}'."
        )
    return Ratings(name, tuple(columns), values)


def read_numbers(table: Table, columns: Sequence[str], source: object) -> Floats:
    """Return these columns as (rows, columns), with NaN for a blank. Any other text raises `RowError`."""
    values = np.full((len(table["id"]), len(columns)), np.nan)
    for j, column in enumerate(columns):
        for i, cell in enumerate(table[column]):
            if (number := as_number(cell)) is not None:
                values[i, j] = number
            elif cell.lower() not in MISSING:
                raise RowError(
                    source,
                    table["id"][i],
                    f"has {cell!r} in column '{column}', which is not a number. Correct it, or leave it blank if "
                    f"there is no rating. If the column holds no ratings, call it 'info_{column}'.",
                )
    return values


def as_number(cell: str) -> float | None:
    """Read a number as it is typed, with a decimal comma, a true minus sign or full-width digits too."""
    plain = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").replace("–", "-")
    return float(plain.replace(",", ".")) if NUMBER.fullmatch(plain) else None


def _holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell.lower() for cell in cells if cell.lower() not in MISSING]
    return bool(filled) and 2 * sum(as_number(cell) is not None for cell in filled) >= len(filled)
