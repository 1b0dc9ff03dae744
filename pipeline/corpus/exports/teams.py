"""Assignments as Microsoft Teams exports them: Submitted files/STUDENT/ASSIGNMENT/Version N/FILE."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.folders import name_files
from orfkit.pipeline.corpus.manifest import Table, default_ids

SUBMITTED, WORKING = "submitted files", "working files"
VERSION = re.compile(r"version (\d+)", re.IGNORECASE)

log = logging.getLogger(__name__)


class Submission(NamedTuple):
    team: str  # The folder that holds "Submitted files".
    student: str
    assignment: str
    version: int


def read_teams(folder: Path, files: Sequence[str]) -> Table | None:
    """Return a row for each file of the last version that a student handed in, or None if this is no such export."""
    parts = {file: (folder / file).parts for file in files}
    submissions = {file: found for file in files if (found := _submission(parts[file]))}
    drafts = [file for file in files if WORKING in map(str.casefold, parts[file][len(folder.parts) :])]
    if not submissions:
        if drafts and (folder / "Submitted files").is_dir():
            raise OrfkitError(f"{folder}: no recording was handed in. To score drafts, name 'Working files'.")
        return None
    last: dict[tuple[str, ...], int] = {}
    for submission in submissions.values():
        last[submission[:3]] = max(submission.version, last.get(submission[:3], 0))
    earlier = [file for file, found in submissions.items() if found.version < last[found[:3]]]
    if passed_over := {*earlier, *drafts}:
        log.info("%s: passed over drafts and earlier versions: %s", folder, name_files(sorted(passed_over)))
    kept = [file for file in files if file not in passed_over]
    rows = [submissions.get(file, Submission("", "", "", 0)) for file in kept]
    table = {
        "id": default_ids(kept),
        "file": kept,
        "student": [row.student for row in rows],
        "assignment": [row.assignment for row in rows],
        "info_version": [str(row.version or "") for row in rows],
    }
    if len({submission.team for submission in submissions.values()}) > 1:
        table["team"] = [row.team for row in rows]
    return table


def _submission(parts: Sequence[str]) -> Submission | None:
    folded = [part.casefold() for part in parts]
    if SUBMITTED not in folded:
        return None
    at = folded.index(SUBMITTED)
    below = parts[at + 1 : -1]
    if len(below) < 2:
        return None
    version = VERSION.fullmatch(below[2]) if len(below) > 2 else None
    return Submission(parts[at - 1], below[0], below[1], int(version[1]) if version else 1)
