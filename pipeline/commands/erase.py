"""`orfkit erase`: take a child's recordings out of the caches."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.files import digest
from orfkit.cache.index import INDEX_NAME, AudioFile, Index, audio_key
from orfkit.cache.writer import CacheWriter, locked
from orfkit.heads.folds import person
from orfkit.pipeline.commands import DEFAULT_CACHE, RESULTS_LIST, SCORE_CACHES, PathLike
from orfkit.pipeline.wording import counted

NAMING_TABLES = ("predictions.csv", "rerate.csv", "scores.csv", "measures.csv")


@dataclass(frozen=True)
class Erasure:
    erased: dict[Path, list[str]]  # cache → ids
    recordings: list[Path]  # the audio files that are still there
    shards: list[Path]  # that hold them, but are elsewhere or damaged
    results: list[Path]  # that still name them

    def __str__(self) -> str:
        lines = [
            f"Erased {counted(len(ids), 'recording')} from {cache}." for cache, ids in self.erased.items()
        ]
        for heading, paths in (
            ("These runs and reports still name them. Delete them, or make them again:", self.results),
            (
                "These shards are elsewhere or damaged, and still hold them. Delete them, or bring them back and run "
                "`orfkit extract`:",
                self.shards,
            ),
            ("orfkit never deletes your own files. These recordings are still there:", self.recordings),
        ):
            lines += ["", heading, *(f"  {path}" for path in paths)] * bool(paths)
        return "\n".join(
            [*lines, "", "Remove their rows from your manifest too, and train any scorer again."]
        )


def erase(
    *, speaker: str | Sequence[str] = (), id: str | Sequence[str] = (), cache: PathLike | None = None
) -> Erasure:
    """Erase speakers or recordings, in every version, from a cache and from the caches of `score`."""
    speakers = set(map(person, [speaker] if isinstance(speaker, str) else speaker)) - {""}
    ids = {id} if isinstance(id, str) else set(id)
    if not (speakers or ids):
        raise OrfkitError("Say whom to erase, with --speaker NAME or --id ID.")
    folders = [Path(cache or DEFAULT_CACHE).expanduser(), *sorted(Path(SCORE_CACHES).glob("*"))]
    folders = [f for i, f in enumerate(folders) if (f / INDEX_NAME).exists() or (cache and not i)] or folders[
        :1
    ]
    folders = list({folder.resolve(): folder for folder in folders}.values())
    indexes = [Index.load(folder) for folder in folders]
    _check_known(folders[0], indexes, speakers, ids)
    keys = {file.key for index in indexes for file in _matches(index, speakers, ids)[1]}
    erased, recordings, shards = {}, set[Path](), list[Path]()
    for folder in reversed(
        folders
    ):  # the main one last: while it names them, the same command can be run again
        with locked(folder):
            index = Index.load(folder)
            rows, own = _matches(index, speakers, ids)
            keys |= {file.key for file in own}
            files = [file for file in index.files if file.key in keys]
            if not (rows or files):
                continue
            CacheWriter(folder, index).erase([*keys, *(digest(file.place) for file in files)], rows)
        erased[folder] = sorted(rows | {file.id for file in files})
        recordings |= {Path(file.path) for file in files}
        left = (index.shards | index.damaged).items()
        shards += [folder / name for name, entry in left if keys & set(map(audio_key, entry.keys))]
    named = _results_naming({id for own in erased.values() for id in own}, speakers, folders)
    return Erasure(erased, sorted(filter(Path.exists, recordings)), shards, named)


def _check_known(folder: Path, indexes: Sequence[Index], speakers: set[str], ids: set[str]) -> None:
    for kind, wanted in (("speaker", speakers), ("id", ids)):
        known = {
            name for i in indexes for name in (*i.table.get(kind, ()), *(getattr(f, kind) for f in i.files))
        }
        if unknown := wanted - (set(map(person, known)) if kind == "speaker" else known):
            raise OrfkitError(
                f"{folder}: has no {kind} '{min(unknown)}', so nothing was erased. It may be erased already; "
                f"`orfkit info --by {kind}` lists the others."
            )


def _matches(index: Index, speakers: set[str], ids: set[str]) -> tuple[set[str], list[AudioFile]]:
    """The ids of their rows, and every version of their files."""
    listed = dict(
        zip(index.table["id"], index.table.get("speaker") or [""] * len(index.table["id"]), strict=True)
    )
    rows = {id for id, speaker in listed.items() if id in ids or person(speaker) in speakers}
    current = {index.keys[id] for id in rows & index.keys.keys()}
    places = {file.place for file in index.files if file.key in current}
    others = set(index.keys.values()) - current  # a corrected row is no longer hers

    def is_hers(file: AudioFile) -> bool:
        # An earlier corpus may have used the same id for another child.
        same_id = file.id in ids | rows and person(file.speaker) in (
            "",
            person(listed.get(file.id, file.speaker)),
        )
        return same_id or person(file.speaker) in speakers or (file.id in rows and file.place in places)

    return rows, [
        file for file in index.files if file.key in current or (is_hers(file) and file.key not in others)
    ]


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
                if cells[0] in ids or person(cells[1]) in speakers:
                    found.add(table.parent.resolve())
                    break
    return sorted(found)
