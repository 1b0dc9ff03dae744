"""`orfkit info`: what a cache holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.index import Index
from orfkit.cache.records import FRAMES
from orfkit.cache.shards import intact, suspect
from orfkit.heads.folds import same_bytes
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.corpus import SAMPLE
from orfkit.pipeline.corpus.groups import group_rows, parse_columns
from orfkit.pipeline.wording import aligned, counted, duration, size

NAMED = 5  # of the recordings with one problem; `export` lists them all
SAMPLE_NOTE = "the bundled sample (synthetic speech; its ratings come from a script, not from people)"


@dataclass(frozen=True)
class Contents:
    path: Path
    index: Index
    by: str | None = None
    groups: dict[str, list[int]] = field(default_factory=dict)
    verified: bool = False

    @property
    def skipped(self) -> dict[str, str]:
        """Id → cause."""
        return self.index.skipped

    def __str__(self) -> str:
        index, ids = self.index, self.index.usable()
        here = {name: entry for name, entry in index.shards.items() if (self.path / name).exists()}
        switches = {"--no-trim": index.settings.trim, "--no-egemaps": index.settings.egemaps}
        rows = [
            ("cache", f"{self.path} ({size(sum(entry.size for entry in here.values()))})"),
            ("corpus", SAMPLE_NOTE if is_sample(index) else index.source),
            ("model", index.model),
            *([("aligner", index.aligner)] if index.aligner else []),
            (
                "settings",
                " ".join(
                    [f"--precision {index.settings.precision}", *(s for s in switches if not switches[s])]
                ),
            ),
            ("recordings", ", ".join(self._amount(ids))),
            ("frames", self._frames(set(here), ids)),
            *([("augmented", f"{index.copies} × each recording's descriptors")] if index.copies else []),
            ("columns", ", ".join(index.table)),
        ]
        if waiting := len(index.table["id"]) - len(ids) - len(index.skipped):
            rows.append(("unfinished", f"{counted(waiting, 'recording')}: run `orfkit extract`"))
        if lost := [name for name in index.shards if name not in here and not name.startswith(FRAMES)]:
            rows.append(("missing", f"{counted(len(lost), 'shard')}: copy back, or run `orfkit extract`"))
        if index.damaged:
            rows.append(
                ("damaged", f"{counted(len(index.damaged), 'shard')}, set aside: see `orfkit info --verify`")
            )
        if self.verified:
            rows.append(("verified", f"{counted(len(here), 'shard')}, all intact"))
        parts = [aligned(rows)]
        if self.by:
            parts.append(self._groups(ids))
        if problems := self._problems(ids):
            parts.append(problems)
        speakers = dict(zip(index.table["id"], index.table.get("speaker", []), strict=False))
        if twins := same_bytes(ids, index.keys, speakers):
            pairs = "".join(f"\n  {a} ({speakers[a]}) and {b} ({speakers[b]})" for a, b in twins)
            parts.append(
                f"The same audio under two speakers. Correct or remove one row before you train:{pairs}"
            )
        if index.skipped:
            parts.append(list_skipped(index))
        return "\n\n".join(parts)

    def _amount(self, ids: list[str]) -> list[str]:
        table = self.index.table
        speaker = dict(zip(table["id"], table.get("speaker", []), strict=False))
        speakers = {speaker.get(id, "") for id in ids} - {""}
        seconds = sum(self.index.seconds[self.index.keys[id]] for id in ids)
        return [f"{len(ids):,}", duration(seconds), counted(len(speakers), "speaker")]

    def _frames(self, here: set[str], ids: list[str]) -> str:
        wanted = {self.index.keys[id] for id in ids}
        stored: dict[int, set[str]] = defaultdict(set)
        for entry in (self.index.shards[name] for name in here if name.startswith(FRAMES)):
            for layer in entry.layers:
                stored[layer] |= wanted.intersection(entry.keys)
        whole = sorted(layer for layer, keys in stored.items() if keys == wanted)
        if len(whole) > self.index.model.layers:
            return f"layers 0 to {self.index.model.layers}"
        partly = " (others for some recordings only)" if sum(map(bool, stored.values())) > len(whole) else ""
        return (f"layers {', '.join(map(str, whole))}" if whole else "none") + partly

    def _problems(self, ids: list[str]) -> str:
        by_problem: dict[str, list[str]] = defaultdict(list)
        for id in ids:
            if problem := self.index.problems.get(self.index.readings[id]):
                by_problem[problem].append(id)
        return "\n".join(
            f"{counted(len(own), 'recording')} ({', '.join(own[:NAMED])}{', …' * (len(own) > NAMED)}): {problem}"
            for problem, own in by_problem.items()
        )

    def _groups(self, ids: list[str]) -> str:
        rows = ((name, *self._amount([ids[i] for i in own])) for name, own in self.groups.items())
        return aligned([(self.by, "recordings", "audio"), *rows])


def info(
    *, cache: PathLike = DEFAULT_CACHE, by: str | Sequence[str] | None = None, verify: bool = False
) -> Contents:
    """Describe a cache, in groups of the columns `by`. `verify` checks every shard against its checksum."""
    folder = Path(cache).expanduser()
    index = Index.load(folder)
    columns = parse_columns(by, index.table, index.source)
    groups = group_rows(index.table, columns, index.usable()) if columns else {}
    if verify:
        _verify(folder, index)
    return Contents(folder, index, ", ".join(columns), groups, verify)


def _verify(folder: Path, index: Index) -> None:
    faults = []
    for name in [*index.shards, *index.damaged]:
        if not (path := folder / name).exists():
            faults += [f"{path}: missing"] * (name in index.shards and not name.startswith(FRAMES))
        elif not intact(path):
            suspect(path)
            kept = "; kept, since not all of it could be recomputed (delete it to give that up)"
            faults.append(f"{path}: damaged{kept * (name in index.damaged)}")
    if faults:
        raise OrfkitError(
            f"{folder}: {counted(len(faults), 'shard')} damaged or missing. Run `orfkit extract --cache {folder}` to "
            "compute again what has its audio, or restore from a copy:\n  " + "\n  ".join(faults)
        )


def is_sample(index: Index) -> bool:
    return Path(index.source).parts[-3:] == SAMPLE.parts[-3:]


def list_skipped(index: Index) -> str:
    files = zip(index.table["id"], index.table["file"], strict=True)
    lines = [f"  {file or id}: {index.skipped[id]}" for id, file in files if id in index.skipped]
    return "\n".join([f"Skipped {counted(len(lines), 'recording')}:", *lines])
