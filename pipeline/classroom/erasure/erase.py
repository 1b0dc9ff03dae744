"""`orfkit erase`: take a child out of the records, the caches and the reports."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog, is_cache
from orfkit.cache.writer import CacheWriter, locked
from orfkit.pipeline.classroom.erasure.cache_lookup import CacheRows, Match, check_one_child
from orfkit.pipeline.classroom.erasure.old_results import (
    RecordsReport,
    audio_place,
    forget_folders,
    noted_folders,
    read_tables,
)
from orfkit.pipeline.classroom.erasure.sought import Sought, row_names
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.removal import detach_other_readings, remove
from orfkit.pipeline.classroom.score_cache import discard_if_damaged
from orfkit.pipeline.corpus.exports.records import is_records
from orfkit.pipeline.corpus.reader_names import name_key
from orfkit.pipeline.extraction.audio_identity import location_checksum
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import DEFAULT_CACHE, DEFAULT_RECORDS, SCORE_CACHES, PathLike

ADVICE = {
    "rewritten": "These reports were written again without them, or deleted if they held nobody else:",
    "results": "These runs and reports still name them, and a report holds their voice. Delete them:",
    "shards": "These shards, elsewhere or damaged, still hold them. Delete them, or bring them back and extract:",
    "recordings": "orfkit never deletes your own files. These recordings are still there:",
}
NO_SPEAKER_HINT = "Some recordings have no speaker. If any is this child's, give it as --id or --file."


@dataclass(frozen=True)
class Erasure:
    """What `erase` removed, and what the user still has to delete."""

    plan: str  # What was to go, in the words that `confirm` was shown.
    # The ids that were erased, by cache or records.
    erased: dict[Path, list[str]] = field(default_factory=dict)
    rewritten: list[Path] = field(default_factory=list)  # Reports that were made from the records.
    results: list[Path] = field(default_factory=list)  # Runs and reports that still name the children.
    # Shards that still hold them, being elsewhere or damaged.
    shards: list[Path] = field(default_factory=list)
    recordings: list[Path] = field(default_factory=list)  # Their audio files, which are never deleted.
    # Whether a child was asked for while some recordings have no speaker.
    has_unnamed_recordings: bool = False

    def __str__(self) -> str:
        if not self.erased:
            return "Nothing was erased."
        lines = [
            f"Erased {counted(len(ids), 'recording')} from {place}." for place, ids in self.erased.items()
        ]
        if self.has_unnamed_recordings:
            lines.append(NO_SPEAKER_HINT)
        for kind, heading in ADVICE.items():
            if paths := getattr(self, kind):
                lines += ["", heading, *(f"  {path}" for path in paths)]
        return "\n".join(
            [*lines, "", "Remove their rows from your manifest and roster too, and train any scorer again."]
        )


def erase(
    *,
    pupil: str | Sequence[str] = (),
    speaker: str | Sequence[str] = (),
    id: str | Sequence[str] = (),
    file: PathLike | Sequence[PathLike] = (),
    cache: PathLike | None = None,
    records: PathLike | None = None,
    confirm: Callable[[str], bool] | None = None,
) -> Erasure:
    """Erase some children or recordings from the records and the caches, and write their reports again.

    Args:
        pupil: One or more children, each by her whole name or id. Every round of hers is erased.
        speaker: The same, in a researcher's word.
        id: One or more recording ids.
        file: One or more paths of audio files. The files themselves are not deleted.
        cache: A cache's folder. By default every cache under `work` is searched, and those of `score` always are.
        records: The folder of the records, `work/classroom` by default.
        confirm: A function that is shown what will go, and returns whether to go on.

    Returns:
        The ids erased from each place, and the results, shards and audio files that the user must delete.
    """
    typed = [name for name in [*_as_strings(pupil), *_as_strings(speaker)] if name.strip()]
    paths = {Path(path).expanduser().resolve() for path in _as_strings(file)}
    sought = Sought(set(_as_strings(id)), paths, dict.fromkeys(map(name_key, typed)))
    if not (typed or sought.ids or paths):
        raise OrfkitError("Say whom to erase, with --pupil NAME, --id ID or --file AUDIO.")
    with ExitStack() as stack:
        opened = None
        if records is not None or is_records(Path(DEFAULT_RECORDS)):
            opened = stack.enter_context(Records(records or DEFAULT_RECORDS))
            sought.look_up(opened, typed)
        folders = _caches(cache, opened)
        for folder in filter(Path.is_dir, folders):
            stack.enter_context(locked(folder))
        removal = _Removal(sought, typed, opened, folders)
        if confirm and not confirm(removal.plan):
            return Erasure(removal.plan)
        return removal.carry_out()


class _Removal:
    """Everything that holds the sought children. Making one only looks, and `carry_out` erases."""

    def __init__(
        self, sought: Sought, typed: Sequence[str], records: Records | None, folders: Sequence[Path]
    ) -> None:
        """`typed` has the names as the user gave them, and `folders` the caches, which must be locked."""
        self.sought, self.records = sought, records
        self.caches = {folder: CacheRows(Catalog.load(folder)) for folder in folders}
        self.report_folders = records.places("report") if records else []
        noted = [path for folder in folders for path in noted_folders(folder)]
        self.tables = read_tables([Path("work"), *self.report_folders, *noted])
        self.has_unnamed_recordings = bool(typed) and any(
            rows.has_unnamed_recordings(sought.keys | sought.kept_keys) for rows in self.caches.values()
        )
        self.matches = self._match(typed, records.folder if records else folders[0])
        self.ids = {
            folder: sorted(match.ids | {version.id for version in match.files})
            for folder, match in self.matches.items()
        }
        self.reports: list[RecordsReport] = []
        if records:
            for folder in sorted({*self.report_folders, *(path.parent for path in self.tables)}):
                if report := RecordsReport.find(folder, records, sought):
                    self.reports.append(report)
            if sought.pupils or sought.readings:
                self.ids[records.folder] = sorted(
                    records.get("readings", id)["label"] for id in sought.readings
                )
        self.rewritten = [report.results.path for report in self.reports]
        self.plan = _describe(sought, self.ids, self.rewritten)

    def _match(self, typed: Sequence[str], place: Path) -> dict[Path, Match]:
        """Return what each cache holds of them. Raise `OrfkitError` if a name is unknown or could be two children's."""
        sought, caches, tables = self.sought, self.caches.values(), self.tables.values()
        # A cache of version 0.1.0 forgets the names of earlier rounds, but their scores.csv files have them.
        named_rows = [row for rows in tables for row in rows if row.get("file") and sought.is_named_in(row)]
        sought.places |= set(map(audio_place, named_rows))
        known = {name for row in named_rows for name in row_names(row)} | sought.in_records
        _check_known(place, caches, sought, typed, known, self.has_unnamed_recordings)
        sought.check_one_child_each([*(list(rows.rows.values()) for rows in caches), *tables])
        matches = _match_everywhere(self.caches, sought, self.records)
        if not (matches or sought.pupils or sought.readings):
            raise OrfkitError(
                "Their recordings were erased before, or are now listed as other speakers', so nothing was erased."
            )
        return matches

    def carry_out(self) -> Erasure:
        sought, records = self.sought, self.records
        all_ids = {id for own in self.ids.values() for id in own}
        theirs = {
            path: [row.get("id") in all_ids or sought.is_named_in(row) for row in rows]
            for path, rows in self.tables.items()
        }
        naming_them = {path.parent for path, rows in theirs.items() if any(rows)}
        originals = {Path(version.path) for match in self.matches.values() for version in match.files}
        if records:
            naming_them |= {
                folder for folder in self.report_folders if RecordsReport.shows(folder, records, sought)
            }
            originals |= {Path(records.get("readings", id)["file"]) for id in sought.readings}
        # The records go last, and the main cache just before, so that an interrupted command can be run again.
        shards = []
        for folder, match in reversed(self.matches.items()):
            shards += _erase_from(folder, self.caches[folder], match, sought)
        if records:
            for pupil in sought.pupils:
                detach_other_readings(records, pupil.id)
            for report in self.reports:
                report.write_again(records)
        theirs_alone = {path.parent for path, rows in theirs.items() if rows and all(rows)}
        forget_folders(list(self.caches), records, theirs_alone)
        if records:
            remove(records, sought.pupils, sought.readings, sought.keys)
        return Erasure(
            self.plan,
            self.ids,
            self.rewritten,
            sorted(naming_them - set(self.rewritten)),
            shards,
            sorted(filter(Path.is_file, originals)),
            self.has_unnamed_recordings,
        )


def _as_strings(given: PathLike | Sequence[PathLike]) -> list[str]:
    return [os.fspath(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)]


def _caches(given: PathLike | None, records: Records | None) -> list[Path]:
    """Return the cache folders to erase from, the main cache first. A user who only runs `score` has no main cache."""
    main = Path(given or DEFAULT_CACHE).expanduser()
    others = sorted(Path(SCORE_CACHES).glob("*"))
    for folder in others:
        discard_if_damaged(folder)
    if not given:
        others += sorted(lock.parent for lock in Path("work").rglob(".lock"))
    others = list(filter(is_cache, [*others, *(records.places("cache") if records else [])]))
    if given or is_cache(main) or not (others or records):
        others.insert(0, main)
    distinct: dict[Path, Path] = {}
    for folder in others:
        distinct.setdefault(folder.resolve(), folder)
    return list(distinct.values())


def _check_known(
    place: Path,
    caches: Collection[CacheRows],
    sought: Sought,
    typed: Sequence[str],
    known: set[object],
    unnamed: bool,
) -> None:
    """Raise `OrfkitError` if a name, id or path is nowhere, or if an id stands for several children."""
    files = [file for rows in caches for file in rows.catalog.files]
    unknown: dict[str, set[Any]] = {
        "speaker": {name for name in map(name_key, typed) if not any(rows.knows(name) for rows in caches)},
        "id": sought.ids - {file.id for file in files} - {id for rows in caches for id in rows.rows},
        "file": sought.paths and sought.paths - {Path(file.path).resolve() for file in files},
    }
    hint = NO_SPEAKER_HINT if unnamed else ""
    for kind, names in unknown.items():
        if names - known:
            raise OrfkitError(
                f"{place}: has no {kind} '{min(map(str, names - known))}', so nothing was erased. Check the spelling "
                f"against your roster or manifest, unless it was erased before. {hint}".strip()
            )
    for id in sought.ids:
        check_one_child(id, [file for file in files if file.id == id])


def _match_everywhere(
    caches: dict[Path, CacheRows], sought: Sought, records: Records | None
) -> dict[Path, Match]:
    """Return what each cache holds of them. Audio that any one cache knows as theirs is theirs everywhere."""
    found = {file.key for rows in caches.values() for file in rows.match(sought).files}
    sought.keys |= found
    if records:
        for key in found:
            for id in records.column("SELECT id FROM readings WHERE audio = ?", key):
                if id not in sought.once_theirs:
                    sought.add_reading(records, id)
    matches = {folder: rows.match(sought) for folder, rows in caches.items()}
    return {
        folder: match
        for folder, match in matches.items()
        if match.ids or match.files or (sought.pupils and caches[folder].mislabelled(sought.names, ()))
    }


def _describe(sought: Sought, ids: dict[Path, list[str]], reports: Sequence[Path]) -> str:
    lines = ["This will erase, for good:"]
    lines += [
        f"  the pupil {pupil.reader}, with the name, sound, corrections and ratings of every round"
        for pupil in sought.pupils
    ]
    lines += [f"  {counted(len(own), 'recording')} in {place}" for place, own in ids.items()]
    lines += [f"  their part of the report {folder}" for folder in reports]
    return "\n".join(lines)


def _erase_from(folder: Path, rows: CacheRows, match: Match, sought: Sought) -> list[Path]:
    """Erase a match from one cache, and return the shards that could not be rewritten."""
    keys = {version.key for version in match.files}
    places = match.places | {version.place for version in match.files}
    writer = CacheWriter(folder)
    writer.clear_speaker(rows.mislabelled(sought.names, keys))
    writer.erase([*keys, *map(location_checksum, places)], match.ids)
    return writer.catalog.shards_holding(keys)
