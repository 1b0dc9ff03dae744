"""The one writer of a cache's index: it holds the lock, and keeps the index true to the shards on disk."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from filelock import FileLock, Timeout

from orfkit.cache import shards
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.errors import OrfkitError
from orfkit.cache.files import TEMPORARY
from orfkit.cache.index import Index, ShardEntry, audio_key
from orfkit.cache.records import FEATURES, FRAMES, KINDS, READINGS


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the cache's only writer. The system releases the lock if the process dies."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: frames reveal a child's voice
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


class CacheWriter(ShardBuffer):
    """Use inside `locked`. Opening it brings the index into line with the shards on disk."""

    def __init__(self, folder: Path, index: Index, host: Index | None = None) -> None:
        """Given a `host`, the saved index keeps that one's corpus."""
        super().__init__(folder, shards.recipe(index.model, index.settings), self.enter)
        self.index, self._host, self._earlier = index, host, host or copy(index)
        self.reconcile()

    def flush(self) -> None:
        """Store what has been added. The index changes only once its corpus has something usable."""
        super().flush()
        if self.index.usable():
            self._save()

    def announce(self) -> None:
        """Save whose files are about to be stored, so that `erase` finds their shards even after a crash."""
        if self._earlier.source:
            self.index.with_corpus_of(self._earlier).save(self.folder)

    def enter(self, path: Path) -> None:
        """Take in a whole shard, whoever wrote it."""
        shard, name = shards.Shard(path), f"{path.parent.name}/{path.name}"
        if shard.attribute("keys", "recipe") != self.recipe:
            raise OrfkitError(
                f"{path}: made with another model or other settings, which never mix in one cache. "
                "Extract with those, or use another --cache."
            )
        keys, layers, status = (
            shard.read("keys").tolist(),
            sorted(map(int, shard.members("layers"))),
            path.stat(),
        )
        self.index.shards[name] = ShardEntry(status.st_size, status.st_mtime_ns, keys, layers)
        self.index.damaged.pop(name, None)
        if path.parent.name == READINGS:
            problems = zip(keys, shard.read("problem").tolist(), strict=True)
            self.index.problems.update((key, problem) for key, problem in problems if problem)
        if path.parent.name == FEATURES:
            self.index.seconds.update(zip(keys, shard.read("times")[:, 0].tolist(), strict=True))

    def reconcile(self) -> None:
        for pattern in (TEMPORARY, *(f"{kind}/{TEMPORARY}" for kind in KINDS)):
            for leftover in self.folder.glob(pattern):
                leftover.unlink(missing_ok=True)
        index = self.index
        on_disk = {
            f"{kind}/{path.name}": path for kind in KINDS for path in (self.folder / kind).glob("[!.]*.h5")
        }
        listed, set_aside, index.damaged = index.shards, index.damaged, {}
        # Frames that were left behind stay listed, for when they are copied back.
        index.shards = {name: e for name, e in listed.items() if name in on_disk or name.startswith(FRAMES)}
        for name, path in on_disk.items():
            status, entry = path.stat(), listed.get(name)
            if entry and (entry.size, entry.modified) == (status.st_size, status.st_mtime_ns):
                continue
            if shards.intact(path):  # finished just before a crash, or copied here
                self.enter(path)
            else:
                unknown = ShardEntry(status.st_size, 0, [], [])
                index.damaged[name] = index.shards.pop(name, set_aside.get(name, unknown))
        if index.erased:
            self._purge()

    def has_unnamed_tokens(self) -> bool:
        """Whether log-probabilities were stored while the model's vocab.json was missing."""
        unread = set(map(audio_key, self.index.problems))
        for name, entry in self.index.shards.items():
            if name.startswith(FEATURES) and not unread.isdisjoint(entry.keys):
                shard = shards.Shard(self.folder / name)
                if "log_probs" not in shard.members("contours"):
                    return False
                if shard.attribute("contours/log_probs/values", "names")[0] == "<0>":
                    return True
        return False

    def discard_repaired(self) -> None:
        """Delete each damaged shard that holds nothing which is not also in a whole one."""
        index = self.index
        if not index.damaged:
            return
        whole = {
            part
            for name, e in index.shards.items()
            if (self.folder / name).exists()
            for part in _parts(name, e)
        }
        erased, wanted, stored = set(index.erased), set(index.readings.values()), index.locate()
        for name, entry in list(index.damaged.items()):
            lost = {key for kind, key, layer in _parts(name, entry) if (kind, key, layer) not in whole}
            if name.startswith(READINGS):  # that of an earlier text follows from the features
                lost = {key for key in lost if key in wanted or audio_key(key) not in stored}
            if entry.keys and set(map(audio_key, lost)) <= erased:
                (self.folder / name).unlink()
                del index.damaged[name]

    def erase(self, marks: Collection[str], ids: Collection[str]) -> None:
        """The marks are saved first. From then on no reader sees that audio, and any writer finishes the work."""
        self.index.erased = sorted({*self.index.erased, *marks})
        self._save()
        self._purge(ids)
        self._save()

    def _purge(self, ids: Collection[str] = ()) -> None:
        erased = set(self.index.erased)
        for name, entry in list(self.index.shards.items()):
            kept = [row for row, key in enumerate(entry.keys) if audio_key(key) not in erased]
            if len(kept) < len(entry.keys) and (path := self.folder / name).exists():
                if kept:
                    self.enter(shards.write_rows(shards.Shard(path), kept))
                path.unlink()
                del self.index.shards[name]
        self.discard_repaired()
        for index in filter(None, (self.index, self._host)):
            index.forget(ids)

    def _save(self) -> None:
        (self.index.with_corpus_of(self._host) if self._host else self.index).save(self.folder)


def _parts(name: str, entry: ShardEntry) -> Iterator[tuple[str, str, int]]:
    kind = name.partition("/")[0]
    return ((kind, key, layer) for key in entry.keys for layer in [-1, *entry.layers])
