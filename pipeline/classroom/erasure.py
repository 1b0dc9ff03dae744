"""`orfkit erase`: take a child's recordings out of the caches."""

import csv
import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog, is_cache
from orfkit.cache.speakers import speaker_key
from orfkit.cache.writer import CacheWriter, locked
from orfkit.pipeline.classroom.pupil_lookup import CacheRows, check_one_child
from orfkit.pipeline.classroom.score_cache import discard_if_damaged
from orfkit.pipeline.extraction.audio_identity import location_checksum
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import DEFAULT_CACHE, RESULTS_LIST, SCORE_CACHES, PathLike

TABLES_WITH_NAMES = ("predictions.csv", "rerate.csv", "scores.csv", "measures.csv")
ADVICE = {
    "results": "These runs and reports still name them, and a report holds their voice. Delete them:",
    "shards": "These shards, elsewhere or damaged, still hold them. Delete them, or bring them back and extract:",
    "recordings": "orfkit never deletes your own files. These recordings are still there:",
}
NO_SPEAKER_HINT = "Some recordings have no speaker. If any is this child's, give it as --id or --file."


@dataclass(frozen=True)
class Erasure:
    """What `erase` removed, and what the user still has to delete."""

    erased: dict[Path, list[str]]  # The ids that were erased, by cache folder.
    results: list[Path]  # Runs and reports that still name the children.
    shards: list[Path]  # Shards that still hold them, being stored elsewhere or damaged.
    recordings: list[Path]  # Their audio files, which are never deleted.
    has_unnamed_recordings: bool  # Whether a speaker was asked for while some recordings have no speaker.

    def __str__(self) -> str:
        lines = [
            f"Erased {counted(len(ids), 'recording')} from {cache}." for cache, ids in self.erased.items()
        ]
        if self.has_unnamed_recordings:
            lines.append(NO_SPEAKER_HINT)
        for kind, heading in ADVICE.items():
            if paths := getattr(self, kind):
                lines += ["", heading, *(f"  {path}" for path in paths)]
        return "\n".join(
            [*lines, "", "Remove their rows from your manifest too, and train any scorer again."]
        )


def erase(
    *,
    speaker: str | Sequence[str] = (),
    id: str | Sequence[str] = (),
    file: PathLike | Sequence[PathLike] = (),
    cache: PathLike | None = None,
) -> Erasure:
    """Erase every version of some recordings from a cache and from the caches of `score`.

    Args:
        speaker: One or more speakers, all of whose recordings are erased.
        id: One or more recording ids.
        file: One or more paths of audio files. The files themselves are not deleted.
        cache: The main cache's folder, `work/cache` by default.

    Returns:
        The ids erased from each cache, and the results, shards and audio files that the user must delete.
    """
    speakers = set(map(speaker_key, _as_strings(speaker))) - {""}
    ids = set(_as_strings(id))
    paths = {Path(path).expanduser().resolve() for path in _as_strings(file)}
    if not (speakers or ids or paths):
        raise OrfkitError("Say whom to erase, with --speaker NAME, --id ID or --file AUDIO.")
    folders = _caches(cache)
    with ExitStack() as stack:
        for folder in filter(Path.is_dir, folders):
            stack.enter_context(locked(folder))
        cache_rows = [CacheRows(Catalog.load(folder)) for folder in folders]
        has_unnamed_recordings = bool(speakers) and not all(
            names for rows in cache_rows for names in rows.names.values()
        )
        _check_known(
            folders[0], cache_rows, speakers, ids, paths, NO_SPEAKER_HINT if has_unnamed_recordings else ""
        )
        matches = [rows.match(speakers, ids, paths) for rows in cache_rows]
        keys = {version.key for match in matches for version in match.files}
        erased = {}
        recordings: set[Path] = set()
        shards: list[Path] = []
        # The main cache is erased last, so that an interrupted command can be run again with the same names.
        for folder, rows, match in list(zip(folders, cache_rows, matches, strict=True))[::-1]:
            files = [version for version in rows.catalog.files if version.key in keys]
            if match.ids or files:
                places = match.places | {version.place for version in files}
                writer = CacheWriter(folder)
                writer.clear_speaker(rows.mislabelled(speakers, keys))
                writer.erase([*keys, *map(location_checksum, places)], match.ids)
                erased[folder] = sorted(match.ids | {version.id for version in files})
                recordings |= {Path(version.path) for version in files}
                shards += writer.catalog.shards_holding(keys)
    if not erased:
        raise OrfkitError(
            f"{folders[0]}: their recordings are now listed as other speakers', so nothing was erased."
        )
    named = _results_naming({id for erased_ids in erased.values() for id in erased_ids}, speakers, folders)
    return Erasure(erased, named, shards, sorted(filter(Path.exists, recordings)), has_unnamed_recordings)


def _as_strings(given: PathLike | Sequence[PathLike]) -> list[str]:
    return [os.fspath(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)]


def _caches(given: PathLike | None) -> list[Path]:
    """Return the cache folders to erase from, the main cache first. A user who only runs `score` has no main cache."""
    main = Path(given or DEFAULT_CACHE).expanduser()
    for folder in Path(SCORE_CACHES).glob("*"):
        discard_if_damaged(folder)
    others = list(filter(is_cache, sorted(Path(SCORE_CACHES).glob("*"))))
    if others and not given and not is_cache(main):
        return others
    return [main, *(other for other in others if other.resolve() != main.resolve())]


def _check_known(
    folder: Path,
    cache_rows: Sequence[CacheRows],
    speakers: set[str],
    ids: set[str],
    paths: set[Path],
    hint: str,
) -> None:
    """Raise `OrfkitError` if a speaker, id or path is in no cache, or if an id stands for several children."""
    files = [file for rows in cache_rows for file in rows.catalog.files]
    unknown: dict[str, Collection[object]] = {
        "speaker": {name for name in speakers if not any(rows.knows(name) for rows in cache_rows)},
        "id": ids - {file.id for file in files} - {id for rows in cache_rows for id in rows.names},
        "file": paths and paths - {Path(file.path).resolve() for file in files},
    }
    for kind, names in unknown.items():
        if names:
            raise OrfkitError(
                f"{folder}: has no {kind} '{min(map(str, names))}', so nothing was erased. Check the spelling against "
                f"your manifest, unless it was erased before. {hint}".strip()
            )
    for id in ids:
        check_one_child(id, [file for file in files if file.id == id])


def _results_naming(ids: Collection[str], speakers: Collection[str], caches: Sequence[Path]) -> list[Path]:
    """Return the result folders that name these ids or speakers, under work/ or wherever a cache has noted one."""
    lists = [cache / RESULTS_LIST for cache in caches if (cache / RESULTS_LIST).exists()]
    folders = {
        Path("work").absolute(),
        *(Path(line) for f in lists for line in f.read_text("utf-8").splitlines()),
    }
    found = set()
    for table in {
        path for folder in folders for path in folder.rglob("*.csv") if path.name in TABLES_WITH_NAMES
    }:
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for row in csv.DictReader(file):
                cells = [(row.get(column) or "").removeprefix("'") for column in ("id", "speaker")]
                if cells[0] in ids or speaker_key(cells[1]) in speakers:
                    found.add(table.parent.resolve())
                    break
    return sorted(found)
