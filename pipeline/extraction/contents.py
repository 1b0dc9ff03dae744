"""`orfkit info`: what a cache holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.cache.listing import Listing
from orfkit.cache.speakers import same_audio_under_two_speakers
from orfkit.pipeline.corpus.groups import group_rows, parse_columns
from orfkit.pipeline.output.formatting import aligned, counted, duration, size
from orfkit.pipeline.paths import DEFAULT_CACHE, SAMPLE, PathLike

MAX_NAMED = 5  # At most this many recordings are named for each problem. `export` lists them all.
SAMPLE_NOTE = "the bundled sample (synthetic speech; its ratings come from a script, not from people)"


@dataclass(frozen=True)
class Contents:
    """A description of a cache. Printing it gives what `orfkit info` prints."""

    catalog: Catalog
    by: str | None = None
    groups: dict[str, list[int]] = field(default_factory=dict)
    verified: bool = False

    @property
    def skipped(self) -> dict[str, str]:
        """A map from the id of each skipped recording to the reason why it has no features."""
        return self.catalog.listing.skipped

    def __str__(self) -> str:
        listing = self.catalog.listing
        ids = self.catalog.usable(listing)
        parts = [aligned(self._summary(ids))]
        if self.by:
            parts.append(self._groups(ids))
        if problems := self._problems(ids):
            parts.append(problems)
        speakers = listing.column("speaker")
        if duplicates := same_audio_under_two_speakers(ids, listing.keys, speakers):
            pairs = "".join(f"\n  {a} ({speakers[a]}) and {b} ({speakers[b]})" for a, b in duplicates)
            parts.append(
                f"The same audio under two speakers. Correct or remove one row before you train:{pairs}"
            )
        if listing.skipped:
            parts.append(list_skipped(listing))
        return "\n\n".join(parts)

    def _summary(self, ids: list[str]) -> list[tuple[str, object]]:
        catalog = self.catalog
        listing = catalog.listing
        shards = catalog.present_shards()
        settings = [f"--precision {catalog.settings.precision}"]
        if not catalog.settings.trim:
            settings.append("--no-trim")
        if not catalog.settings.egemaps:
            settings.append("--no-egemaps")
        rows: list[tuple[str, object]] = [
            ("cache", f"{catalog.folder} ({size(sum(shards.values()))})"),
            ("corpus", SAMPLE_NOTE if is_sample(listing) else listing.source),
            ("model", catalog.model),
        ]
        if catalog.aligner:
            rows.append(("aligner", catalog.aligner))
        rows.append(("settings", " ".join(settings)))
        if catalog.float32_parts and catalog.float32_parts[0]:
            rows.append(("in float32", f"layers {', '.join(map(str, catalog.float32_parts[0]))}"))
        rows += [("recordings", ", ".join(self._totals(ids))), ("frames", self._frames(ids))]
        if listing.copies:
            rows.append(("augmented", f"{listing.copies} × each recording's descriptors"))
        rows.append(("columns", ", ".join(listing.table)))
        if waiting := len(listing.ids) - len(ids) - len(listing.skipped):
            rows.append(("unfinished", f"{counted(waiting, 'recording')}: run `orfkit extract`"))
        if lost := catalog.missing_shards():
            rows.append(("missing", f"{counted(len(lost), 'shard')}: copy back, or run `orfkit extract`"))
        if damaged := catalog.set_aside_shards():
            rows.append(
                ("damaged", f"{counted(len(damaged), 'shard')}, set aside: see `orfkit info --verify`")
            )
        if self.verified:
            rows.append(("verified", f"{counted(len(shards), 'shard')}, all intact"))
        return rows

    @cached_property
    def _speaker_of(self) -> dict[str, str]:
        return self.catalog.listing.column("speaker")

    def _totals(self, ids: list[str]) -> list[str]:
        speakers = {self._speaker_of.get(id, "") for id in ids} - {""}
        seconds = sum(self.catalog.seconds[self.catalog.listing.keys[id]] for id in ids)
        return [f"{len(ids):,}", duration(seconds), counted(len(speakers), "speaker")]

    def _frames(self, ids: list[str]) -> str:
        depth = self.catalog.model.layers
        wanted = {self.catalog.listing.keys[id] for id in ids}
        stored = [len(wanted & self.catalog.frames(layer).keys()) for layer in range(depth + 1)]
        complete = [layer for layer, count in enumerate(stored) if count == len(wanted) > 0]
        if len(complete) > depth:
            return f"layers 0 to {depth}"
        text = f"layers {', '.join(map(str, complete))}" if complete else "none"
        if any(0 < count < len(wanted) for count in stored):
            text += " (others for some recordings only)"
        return text

    def _problems(self, ids: list[str]) -> str:
        by_problem: dict[str, list[str]] = defaultdict(list)
        for id in ids:
            if problem := self.catalog.problems.get(self.catalog.listing.readings[id]):
                by_problem[problem].append(id)
        lines = []
        for problem, affected in by_problem.items():
            named = affected if len(affected) <= MAX_NAMED else [*affected[:MAX_NAMED], "…"]
            lines.append(f"{counted(len(affected), 'recording')} ({', '.join(named)}): {problem}")
        return "\n".join(lines)

    def _groups(self, ids: list[str]) -> str:
        rows = ((name, *self._totals([ids[i] for i in positions])) for name, positions in self.groups.items())
        return aligned([(self.by, "recordings", "audio"), *rows])


def info(
    *, cache: PathLike = DEFAULT_CACHE, by: str | Sequence[str] | None = None, verify: bool = False
) -> Contents:
    """Describe what a cache holds, and which recordings were skipped and why.

    Args:
        cache: The cache's folder.
        by: One or more columns, or "folder". The recordings are also counted for each group of their values.
        verify: Whether to check every shard against its checksum. A damaged or missing one raises `OrfkitError`.

    Returns:
        A description of the cache, which prints as the output of `orfkit info`.
    """
    catalog = Catalog.load(Path(cache).expanduser())
    listing = catalog.listing
    columns = parse_columns(by, listing.table, listing.source)
    groups = group_rows(listing.table, columns, catalog.usable(listing)) if columns else {}
    if verify:
        _verify(catalog)
    return Contents(catalog, ", ".join(columns), groups, verify)


def _verify(catalog: Catalog) -> None:
    faults = [f"{path}: missing" for path in catalog.missing_shards()]
    for path in catalog.find_damaged_shards():
        if path in catalog.set_aside_shards():
            faults.append(
                f"{path}: damaged; kept, since not all of it could be recomputed (delete it to give that up)"
            )
        else:
            faults.append(f"{path}: damaged")
    if faults:
        folder = catalog.folder
        raise OrfkitError(
            f"{folder}: {counted(len(faults), 'shard')} damaged or missing. Run `orfkit extract --cache {folder}` to "
            "compute again what has its audio, or restore from a copy:\n  " + "\n  ".join(faults)
        )


def is_sample(listing: Listing) -> bool:
    """Return whether the corpus is the bundled sample, from this installation of orfkit or another."""
    return Path(listing.source).parts[-3:] == SAMPLE.parts[-3:]


def list_skipped(listing: Listing) -> str:
    """Return a line for each skipped recording, with its file and the cause."""
    files = listing.column("file").items()
    lines = [f"  {file or id}: {listing.skipped[id]}" for id, file in files if id in listing.skipped]
    return "\n".join([f"Skipped {counted(len(lines), 'recording')}:", *lines])
