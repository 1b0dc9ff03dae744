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
from orfkit.pipeline.extraction.audio_identity import place_mark
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import DEFAULT_CACHE, RESULTS_LIST, SCORE_CACHES, PathLike

NAMING_TABLES = ("predictions.csv", "rerate.csv", "scores.csv", "measures.csv")
ADVICE = {
    "results": "These runs and reports still name them, and a report holds their voice. Delete them:",
    "shards": "These shards, elsewhere or damaged, still hold them. Delete them, or bring them back and extract:",
    "recordings": "orfkit never deletes your own files. These recordings are still there:",
}
NAMELESS = "Some recordings have no speaker. If any is hers, give it as --id or --file."


@dataclass(frozen=True)
class Erasure:
    erased: dict[Path, list[str]]  # cache → ids
    results: list[Path]
    shards: list[Path]
    recordings: list[Path]
    nameless: bool  # whether a speaker was asked for, and some recordings have none

    def __str__(self) -> str:
        lines = [
            f"Erased {counted(len(ids), 'recording')} from {cache}." for cache, ids in self.erased.items()
        ]
        lines += [NAMELESS] * self.nameless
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
    """Erase speakers or recordings, in every version, from a cache and from the caches of `score`."""
    speakers, ids = set(map(speaker_key, _each(speaker))) - {""}, set(_each(id))
    paths = {Path(path).expanduser().resolve() for path in _each(file)}
    if not (speakers or ids or paths):
        raise OrfkitError("Say whom to erase, with --speaker NAME, --id ID or --file AUDIO.")
    folders = _caches(cache)
    with ExitStack() as stack:
        for folder in filter(Path.is_dir, folders):
            stack.enter_context(locked(folder))
        held = [CacheRows(Catalog.load(folder)) for folder in folders]
        nameless = bool(speakers) and not all(own for one in held for own in one.names.values())
        _check_known(folders[0], held, speakers, ids, paths, NAMELESS * nameless)
        claims = [one.claim(speakers, ids, paths) for one in held]
        keys = {version.key for claim in claims for version in claim.files}
        erased, recordings, shards = {}, set[Path](), list[Path]()
        # The main cache is last: while it names them, the same command can be run again.
        for folder, one, claim in list(zip(folders, held, claims, strict=True))[::-1]:
            files = [version for version in one.catalog.files if version.key in keys]
            if claim.ids or files:
                places = claim.places | {version.place for version in files}
                writer = CacheWriter(folder)
                writer.clear_speaker(one.mislabelled(speakers, keys))
                writer.erase([*keys, *map(place_mark, places)], claim.ids)
                erased[folder] = sorted(claim.ids | {version.id for version in files})
                recordings |= {Path(version.path) for version in files}
                shards += writer.catalog.shards_holding(keys)
    if not erased:
        raise OrfkitError(
            f"{folders[0]}: their recordings are now listed as other speakers', so nothing was erased."
        )
    named = _results_naming({id for own in erased.values() for id in own}, speakers, folders)
    return Erasure(erased, named, shards, sorted(filter(Path.exists, recordings)), nameless)


def _each(given: PathLike | Sequence[PathLike]) -> list[str]:
    return [os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)]


def _caches(given: PathLike | None) -> list[Path]:
    """The main one first. Someone who only scores has none."""
    main = Path(given or DEFAULT_CACHE).expanduser()
    for folder in Path(SCORE_CACHES).glob("*"):
        discard_if_damaged(folder)
    others = list(filter(is_cache, sorted(Path(SCORE_CACHES).glob("*"))))
    if others and not given and not is_cache(main):
        return others
    return [main, *(other for other in others if other.resolve() != main.resolve())]


def _check_known(
    folder: Path, held: Sequence[CacheRows], speakers: set[str], ids: set[str], paths: set[Path], hint: str
) -> None:
    files = [file for one in held for file in one.catalog.files]
    unknown: dict[str, Collection[object]] = {
        "speaker": {name for name in speakers if not any(one.knows(name) for one in held)},
        "id": ids - {file.id for file in files} - {id for one in held for id in one.names},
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
    """Of the results under work/, and of those that a cache has noted elsewhere."""
    lists = [cache / RESULTS_LIST for cache in caches if (cache / RESULTS_LIST).exists()]
    folders = {
        Path("work").absolute(),
        *(Path(line) for f in lists for line in f.read_text("utf-8").splitlines()),
    }
    found = set()
    for table in {path for folder in folders for path in folder.rglob("*.csv") if path.name in NAMING_TABLES}:
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            for row in csv.DictReader(file):
                cells = [(row.get(column) or "").removeprefix("'") for column in ("id", "speaker")]
                if cells[0] in ids or speaker_key(cells[1]) in speakers:
                    found.add(table.parent.resolve())
                    break
    return sorted(found)
