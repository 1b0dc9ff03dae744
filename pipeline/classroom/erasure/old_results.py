"""The reports, tables and training runs that name a child who is being erased."""

import csv
import json
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from orfkit.cache import OrfkitError
from orfkit.cache.files import publish, temporary_file
from orfkit.heads.data.table_files import FORMULA_GUARD
from orfkit.pipeline.classroom.erasure.sought import Place, Sought
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.report import write_report
from orfkit.pipeline.corpus.sources import SEGMENT
from orfkit.pipeline.output.results import SETTINGS, Results
from orfkit.pipeline.paths import RESULTS_LIST

TABLES_WITH_NAMES = ("predictions.csv", "rerate.csv", "scores.csv", "measures.csv", "pupils.csv")


def noted_folders(cache: Path) -> list[Path]:
    """Return the result folders that were made from a cache."""
    path = cache / RESULTS_LIST
    return list(map(Path, path.read_text("utf-8").splitlines())) if path.exists() else []


def read_tables(folders: Iterable[Path]) -> dict[Path, list[dict[str, str]]]:
    """Return the rows of each table that may name children, in these folders or below them."""
    paths = {
        path.resolve()
        for folder in set(folders)
        for path in folder.rglob("*.csv")
        if path.name in TABLES_WITH_NAMES
    }
    tables = {}
    for path in sorted(paths):
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file, suppress(csv.Error):
            rows = csv.DictReader(file, restval="")
            tables[path] = [
                {name: FORMULA_GUARD.sub("", cell) for name, cell in row.items() if name} for row in rows
            ]
    return tables


def audio_place(row: dict[str, str]) -> Place:
    """Return where a row of scores.csv says that its audio was."""
    try:
        start, end = (float(row.get(name, "").replace(",", ".") or 0) for name in SEGMENT)
    except ValueError:
        start = end = 0
    return row["file"], start, end


@dataclass(frozen=True)
class RecordsReport:
    """An unedited report that was made from the records, and shows a child who is being erased."""

    results: Results  # Its settings no longer list her.
    kept_rows: list[bool]  # Which rows of scores.csv stay, if `score` wrote it.

    @staticmethod
    def shows(folder: Path, records: Records, sought: Sought) -> bool:
        """Return whether a folder holds a report from these records that has any of the children in it."""
        try:
            settings = json.loads((folder / SETTINGS).read_bytes())
        except (OSError, ValueError):
            return False
        if settings.get("records") != records.setting("identity"):
            return False
        listed = {*settings["pupils"], settings.get("pupil")}
        readings = sought.readings | sought.once_theirs
        return any(pupil.id in listed for pupil in sought.pupils) or not readings.isdisjoint(
            settings["readings"]
        )

    @classmethod
    def find(cls, folder: Path, records: Records, sought: Sought) -> "RecordsReport | None":
        if not cls.shows(folder, records, sought):
            return None
        settings: dict[str, Any] = json.loads((folder / SETTINGS).read_bytes())
        pupils = {pupil.id for pupil in sought.pupils}
        # A row of scores.csv keeps the name that it came in with.
        going = sought.readings | sought.once_theirs if settings["command"] == "score" else sought.readings
        kept_rows = [reading not in going for reading in settings["readings"]]
        if settings["command"] == "score":
            rows = read_tables([folder]).get((folder / "scores.csv").resolve(), [])
            if len(rows) != len(kept_rows) or not (folder / "words.csv").exists():
                return None
            kept_rows = [
                kept and not sought.is_named_in(row) for kept, row in zip(kept_rows, rows, strict=True)
            ]
        settings["readings"] = list(compress(settings["readings"], kept_rows))
        settings["pupils"] = [pupil for pupil in settings["pupils"] if pupil not in pupils]
        if settings.get("pupil") in pupils:
            settings["readings"] = []
        written = {*settings.pop("files"), SETTINGS}
        present = {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}
        if not settings["readings"] and present - written:
            return None  # The user has put files of her own there, so the folder is listed and not deleted.
        try:
            return cls(Results(settings["command"], folder, "", settings), kept_rows)
        except OrfkitError:
            return None  # It has been edited.

    @property
    def is_hers_alone(self) -> bool:
        return not self.results.settings["readings"]

    def write_again(self, records: Records) -> None:
        """Write the report without her, or delete it if nobody else is in it."""
        folder = self.results.path
        if self.is_hers_alone:
            shutil.rmtree(folder)
            return
        with self.results.writing() as draft:
            if self.results.settings["command"] == "score":
                scores, words = (
                    pd.read_csv(folder / name, dtype=str, keep_default_na=False)
                    for name in ("scores.csv", "words.csv")
                )
                scores = scores[self.kept_rows]
                scores.to_csv(draft / "scores.csv", index=False, lineterminator="\n")
                words[words["id"].isin(scores["id"])].to_csv(
                    draft / "words.csv", index=False, lineterminator="\n"
                )
            write_report(draft, records, self.results)


def forget_folders(caches: Sequence[Path], records: Records | None, hers_alone: Collection[Path]) -> None:
    """Stop listing the result folders that are gone or hold only her, since their names may be hers."""

    def stays(folder: Path) -> bool:
        return folder.exists() and folder not in hers_alone

    for cache in caches:
        if noted := noted_folders(cache):
            with temporary_file(cache) as path:
                path.write_text(
                    "".join(f"{folder}\n" for folder in dict.fromkeys(filter(stays, noted))), "utf-8"
                )
                publish(path, cache / RESULTS_LIST)
    if records:
        for folder in records.places("report"):
            if not stays(folder):
                records.run("DELETE FROM places WHERE path = ?", str(folder))
