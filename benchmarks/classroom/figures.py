"""The benchmark's tables, from a row for each case and a row for each of its words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.classroom.cases import CLEAN, CONDUCT, MISCUES
from benchmarks.classroom.readers import ACCENTED, CHILD, NATIVE
from orfkit.pipeline.output.formatting import aligned


def with_errors(cases: pd.DataFrame) -> pd.DataFrame:
    """Add each case's error and flags. A reading that got no WCPM counts as 0, and as flagged."""
    wcpm = cases["wcpm"].fillna(0)
    error = (wcpm - cases["true_wcpm"]).abs()
    flagged = (cases["listen"] != "") | (cases["problem"] != "")
    plain = cases[(cases["part"] == CLEAN) & ~cases["planted"]].set_index("reader")
    return cases.assign(
        error=error,
        close=error <= np.maximum(5, 0.05 * cases["true_wcpm"]),
        flagged=flagged,
        unflagged_miss=(error > np.maximum(10, 0.1 * cases["true_wcpm"])) & ~flagged,
        covered=cases["true_wcpm"].round(1).between(cases["wcpm_low"], cases["wcpm_high"]),
        width=cases["wcpm_high"] - cases["wcpm_low"],
        moved=(wcpm - cases["reader"].map(plain["wcpm"]))
        .abs()
        .where(~cases["planted"] & (cases["part"] != CONDUCT)),
        # The bundled scorer learned from the children, so only the archive's readers show how far it moves.
        fluency_moved=(cases["fluency"] - cases["reader"].map(plain["fluency"]))
        .abs()
        .where(~cases["planted"] & (cases["part"] != CONDUCT) & (cases["group"] != CHILD)),
    )


def by_condition(cases: pd.DataFrame) -> str:
    rows: list[Sequence[object]] = [
        (
            "",
            "cases",
            "WCPM error",
            "moved",
            "within 5 or 5%",
            "far off, no flag",
            "flagged",
            "covered",
            "width",
            "fluency moved",
        )
    ]
    groups = [
        *cases.groupby("part", sort=False),
        *cases[cases["part"] == CONDUCT].groupby("scene", sort=False),
    ]
    for name, group in groups:
        shares = (
            f"{group[column].mean():.0%}" for column in ("close", "unflagged_miss", "flagged", "covered")
        )
        errors = (f"{group[column].mean():.1f}" for column in ("error", "moved"))
        rows.append(
            (
                name,
                len(group),
                *errors,
                *shares,
                f"{group['width'].median():.1f}",
                f"{group['fluency_moved'].mean():.2f}",
            )
        )
    return aligned(rows)


def by_miscue(words: pd.DataFrame) -> str:
    """Show the share of planted miscues that were caught, and of the words of unchanged texts that were correct."""
    rows: list[Sequence[object]] = [
        (
            "",
            *(f"{kind} caught" for kind in MISCUES),
            *(f"{name} correct" for name in (NATIVE, ACCENTED, CHILD)),
        )
    ]
    for part, group in words[words["part"] != CONDUCT].groupby("part", sort=False):
        caught = (~group["marked_right"][group["miscue"] == kind] for kind in MISCUES)
        unchanged = group[~group["planted"] & group["truly_right"]]
        correct = (
            unchanged["marked_right"][unchanged["group"] == name] for name in (NATIVE, ACCENTED, CHILD)
        )
        rows.append((part, *(f"{marks.mean():.1%} of {len(marks)}" for marks in (*caught, *correct))))
    return aligned(rows)


def against_the_script(cases: pd.DataFrame) -> str:
    both = cases.assign(script=(cases["script_wcpm"] - cases["true_wcpm"]).abs()).dropna(subset="script")
    rows: list[Sequence[object]] = [("WCPM error", "cases", "orfkit", "Whisper script")]
    for part, group in [*both.groupby("part", sort=False), ("all", both)]:
        rows.append((part, len(group), f"{group['error'].mean():.1f}", f"{group['script'].mean():.1f}"))
    return aligned(rows)
