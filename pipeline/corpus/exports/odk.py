"""Submissions as ODK exports them: a CSV whose cells hold bare file names, beside a folder called media."""

import logging
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.file_finder import AUDIO_EXTENSIONS
from orfkit.pipeline.corpus.manifest import Table, default_ids, table_of
from orfkit.pipeline.corpus.reader_names import READER_COLUMNS
from orfkit.pipeline.corpus.spreadsheets import read_sheet
from orfkit.pipeline.output.formatting import counted

MEDIA = "media"
HEADER_MARKS = (
    "key",
    "submissiondate",
    "meta-instanceid",
    "instanceid",
    "_uuid",
    "id",
    "file",
    *READER_COLUMNS,
)
# In these groups, `name` and `id` are not the child's.
NOT_THE_CHILD = (
    "school",
    "class",
    "teacher",
    "assessor",
    "enumerator",
    "examiner",
    "district",
    "passage",
    "parent",
)
DATE_COLUMNS = ("date", "today", "start", "submissiondate", "_submission_time")

log = logging.getLogger(__name__)


def read_odk(source: Path) -> tuple[Path, Table] | None:
    """Return the export's CSV and a row for each recording, or None if this file or folder is no such export."""
    folder = source if source.is_dir() else source.parent
    if not (folder / MEDIA).is_dir():
        return None
    media = {path.name for path in (folder / MEDIA).iterdir()}
    tables = {}
    for path in sorted(folder.glob("[!.]*.csv")) if source.is_dir() else [source]:
        try:
            header, rows, _ = read_sheet(path, HEADER_MARKS)
        except OrfkitError:
            continue
        names = _without_groups(header)
        cells = [dict(zip(names, row, strict=False)) for row in rows.values()]
        audio = {
            column: None
            for row in cells
            for column, cell in row.items()
            if cell in media and _names_audio(cell) and not (folder / cell).exists()
        }
        if audio:
            tables[path] = cells, list(audio)
    if len(tables) > 1:
        raise OrfkitError(f"{source}: {' and '.join(p.name for p in tables)} each list recordings. Name one.")
    for path, (cells, columns) in tables.items():
        return path, _recordings(path, cells, columns)
    return None


def _names_audio(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in AUDIO_EXTENSIONS


def _without_groups(header: list[str]) -> list[str]:
    """Return the column names without their groups, as "name" for "pupil-name", unless two would then be alike."""
    bare = []
    for name in header:
        *groups, short = re.split("[-/:]", name)
        group = groups[-1].partition("_")[0] if groups else ""
        if group in NOT_THE_CHILD and short in ("id", "name"):
            short = group if short == "name" else f"{group}_id"
        bare.append(short)
    counts = Counter(bare)
    return [
        short if counts[short] == 1 else re.sub("[-/:]", "_", name)
        for name, short in zip(header, bare, strict=True)
    ]


def _recordings(path: Path, submissions: list[dict[str, str]], audio_columns: list[str]) -> Table:
    rows = []
    unused = 0
    for submission in submissions:
        files = [submission[column] for column in audio_columns if submission.get(column)]
        if not files or submission.get("reviewstate") == "rejected":
            unused += 1
            continue
        row = {name: cell for name, cell in submission.items() if name and name not in audio_columns}
        # A form's own `id` is the child's, since the submission has `KEY`.
        if "id" in row:
            row.setdefault("pupil_id", row.pop("id"))
        row["date"] = next((row[column] for column in DATE_COLUMNS if row.get(column)), "")
        rows += [{"file": f"{MEDIA}/{file}"} | row for file in files]
    if unused:
        log.info("%s: passed over %s with no recording, or rejected.", path, counted(unused, "submission"))
    rows = list({row["file"]: row for row in rows}.values())  # A later row replaces one with the same file.
    if not rows:
        raise OrfkitError(
            f"{path}: every submission with a recording was rejected. Export the approved ones."
        )
    table = table_of(rows)
    return {"id": default_ids([file.removeprefix(f"{MEDIA}/") for file in table["file"]]), **table}
