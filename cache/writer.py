"""The only writer of a cache's index. It holds the lock, and keeps the index in step with the shards on disk."""

import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from orfkit.cache import shards
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.catalog import Catalog
from orfkit.cache.errors import OrfkitError
from orfkit.cache.files import TEMPORARY
from orfkit.cache.index import INDEX_NAME, Index, ShardEntry
from orfkit.cache.listing import AudioFile, Listing, audio_key
from orfkit.cache.records import FEATURES, FRAMES, KINDS, READINGS, Model, Settings

# The index grows with the corpus, so a long run saves it less and less often, to spend only this share of its time.
SAVING_SHARE = 0.02


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the cache's write lock, or raise `OrfkitError` if it is taken. It is released if the process dies."""
    # The folder is private, because frames reveal a child's voice.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OrfkitError(
            f"{folder}: another orfkit is writing to this cache. Wait for it, or use another --cache."
        ) from None
    try:
        yield
    finally:
        lock.release()


def empty_cache(folder: Path) -> None:
    """Delete a cache's index and shards, whatever state they are in."""
    with locked(folder):
        for kind in KINDS:
            shutil.rmtree(folder / kind, ignore_errors=True)
        (folder / INDEX_NAME).unlink(missing_ok=True)


def update_table(folder: Path, seen: Listing, table: dict[str, list[str]]) -> None:
    """Store edited ratings or speakers, unless the cache's corpus has changed since it was `seen`."""
    with locked(folder):
        index = Index.load(folder)
        if (index.listing.source, index.listing.table) == (seen.source, seen.table):
            index.listing = replace(index.listing, table=table)
            index.save(folder)


class CacheWriter(ShardBuffer):
    """Adds to a cache and erases from it. Use it inside `locked`.

    Opening it brings the index into line with the shards on disk.
    """

    def __init__(self, folder: Path, new: tuple[Model, Settings] | None = None) -> None:
        """Open the cache in `folder` or, given a model and its settings as `new`, start one there."""
        self._index = Index(*new) if new else Index.load(folder)
        self._proposed: Listing | None = None
        self._next_save = 0.0
        super().__init__(folder, shards.recipe(self._index.model, self._index.settings), self.add_shard)
        self.reconcile()

    @property
    def catalog(self) -> Catalog:
        """What has been written so far. Call `flush` first, so that it includes what was just added."""
        return Catalog(self.folder, self._index)

    def flush(self) -> None:
        """Store what has been added, and save the index. A new cache has no index until a recording is usable."""
        super().flush()
        if self._proposed and self.catalog.usable(self._proposed):
            self._index.listing, self._proposed = self._proposed, None
        if self._index.damaged:
            self._discard_repaired()
        if self._index.listing.table:
            began = time.monotonic()
            self._index.save(self.folder)
            self._next_save = began + (time.monotonic() - began) / SAVING_SHARE

    def _flush_on_the_way(self) -> None:
        """Write the shards, and the index only if it is due. After a crash, `reconcile` finds those that it lacks."""
        if time.monotonic() >= self._next_save:
            self.flush()
        else:
            super().flush()

    def set_listing(self, listing: Listing) -> None:
        """Make this the cache's corpus as soon as any of it is usable, so that a failed run changes nothing."""
        self._proposed = listing

    def note_files(self, files: Sequence[AudioFile]) -> None:
        """Record whose audio these files hold.

        Flush before storing their arrays, so that `erase` finds them even after a crash.
        """
        current = {file._replace(stamp="") for file in files}
        earlier = [file for file in self._index.files if file._replace(stamp="") not in current]
        self._index.files = [*earlier, *files]

    def note_unusable(self, key: str, cause: str) -> None:
        """Record that these bytes can never give features, so that they are not tried again."""
        self._index.unusable[key] = cause

    def note_model(self, model: Model) -> None:
        """Record where the model's weights are now. The fingerprint is kept, since the shards record it."""
        self._index.model = replace(model, fingerprint=self._index.model.fingerprint)

    def note_aligner(self, model: Model) -> None:
        """Record where the aligner's weights are now."""
        self._index.aligner, self._index.aligner_weights = model.name, model.weights

    def name_tokens(self, vocabulary: Sequence[str]) -> None:
        """Give names to log-probabilities that were stored without any."""
        self._index.vocabulary = list(vocabulary)

    def keep_in_float32(self, parts: list[list[int]]) -> None:
        """Record which parts of each encoder need float32, so that every later run makes the same choice."""
        self._index.float32_parts = parts

    def clear_speaker(self, files: Collection[AudioFile]) -> None:
        """Forget which speaker these files were listed under, and all about them if their audio is listed again."""
        listed_again = {file.key for file in self._index.files if file not in files}
        kept = [file for file in self._index.files if not (file in files and file.key in listed_again)]
        self._index.files = [file._replace(speaker="") if file in files else file for file in kept]

    def add_shard(self, path: Path) -> None:
        """Add a finished shard to the index, whichever process wrote it."""
        shard, name = shards.Shard(path), f"{path.parent.name}/{path.name}"
        if shard.attribute("keys", "recipe") != self.recipe:
            raise OrfkitError(
                f"{path}: made with another model or other settings, which never mix in one cache. "
                "Extract with those, or use another --cache."
            )
        keys = shard.read("keys").tolist()
        layers = sorted(map(int, shard.members("layers")))
        status = path.stat()
        self._index.shards[name] = ShardEntry(status.st_size, status.st_mtime_ns, keys, layers)
        self._index.damaged.pop(name, None)
        if path.parent.name == READINGS:
            problems = zip(keys, shard.read("problem").tolist(), strict=True)
            self._index.problems.update((key, problem) for key, problem in problems if problem)
        if path.parent.name == FEATURES:
            self._index.seconds.update(zip(keys, shard.read("times")[:, 0].tolist(), strict=True))

    def reconcile(self) -> None:
        """Match the index to the shards on disk, delete temporary files, and finish any interrupted erasure."""
        for pattern in (TEMPORARY, *(f"{kind}/{TEMPORARY}" for kind in KINDS)):
            for leftover in self.folder.glob(pattern):
                leftover.unlink(missing_ok=True)
        index = self._index
        on_disk = {
            f"{kind}/{path.name}": path for kind in KINDS for path in (self.folder / kind).glob("[!.]*.h5")
        }
        listed, set_aside = index.shards, index.damaged
        index.damaged = {}
        # Missing frame shards stay listed, since the user may copy them back later.
        index.shards = {name: e for name, e in listed.items() if name in on_disk or name.startswith(FRAMES)}
        for name, path in on_disk.items():
            status, entry = path.stat(), listed.get(name)
            if entry and (entry.size, entry.modified) == (status.st_size, status.st_mtime_ns):
                continue
            if shards.intact(path):  # It was finished just before a crash, or was copied here.
                self.add_shard(path)
            else:
                unknown = ShardEntry(status.st_size, 0, [], [])
                index.damaged[name] = index.shards.pop(name, set_aside.get(name, unknown))
        if index.erased:
            self._purge()

    def _discard_repaired(self) -> None:
        """Delete each damaged shard whose contents are all in intact shards too."""
        index = self._index
        if not index.damaged:
            return
        whole = {
            part
            for name, e in index.shards.items()
            if (self.folder / name).exists()
            for part in _parts(name, e)
        }
        erased = set(index.erased)
        wanted = set((self._proposed or index.listing).readings.values())
        stored = self.catalog.features
        for name, entry in list(index.damaged.items()):
            lost = {key for kind, key, layer in _parts(name, entry) if (kind, key, layer) not in whole}
            # The reading of an earlier text is no loss, since it can be computed again from the features.
            if name.startswith(READINGS):
                lost = {key for key in lost if key in wanted or audio_key(key) not in stored}
            if entry.keys and set(map(audio_key, lost)) <= erased:
                (self.folder / name).unlink()
                del index.damaged[name]

    def erase(self, marks: Collection[str], ids: Collection[str]) -> None:
        """Erase audio and the rows with these ids. `marks` are audio keys, and checksums of their files' places.

        The marks are saved first. From then on no reader sees that audio, and after a crash the next writer finishes
        the work.
        """
        self._index.erased = sorted({*self._index.erased, *marks})
        self._index.save(self.folder)
        self._purge(ids)
        self._index.save(self.folder)

    def _purge(self, ids: Collection[str] = ()) -> None:
        """Rewrite the shards that hold erased audio without it, and remove it from the index."""
        erased = set(self._index.erased)
        for name, entry in list(self._index.shards.items()):
            kept = [row for row, key in enumerate(entry.keys) if audio_key(key) not in erased]
            if len(kept) == len(entry.keys):
                continue
            path = self.folder / name
            if path.exists():
                if kept:
                    self.add_shard(shards.write_rows(shards.Shard(path), kept))
                path.unlink()
                del self._index.shards[name]
        self._discard_repaired()
        self._index.forget_erased(ids)


def _parts(name: str, entry: ShardEntry) -> Iterator[tuple[str, str, int]]:
    """Yield (kind, key, layer) for each thing that a shard holds. Layer -1 stands for the key itself."""
    kind = name.partition("/")[0]
    return ((kind, key, layer) for key in entry.keys for layer in [-1, *entry.layers])
