"""The one writer of a cache: it holds the lock, gathers recordings into shards and keeps the index true."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orfkit.cache import shards
from orfkit.cache.errors import OrfkitError
from orfkit.cache.files import TEMPORARY
from orfkit.cache.index import Index, ShardEntry
from orfkit.cache.records import FEATURES, FRAMES, KINDS, READINGS, Contour, Features, Frames, Reading

SHARD_BYTES = 128 << 20
SHARD_SECONDS = 30  # about the most work that a crash can cost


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


class CacheWriter:
    """Use inside `locked`. Opening it brings the index into line with the shards on disk."""

    def __init__(self, folder: Path, index: Index, host: Index | None = None) -> None:
        """Given a `host`, the saved index keeps that one's corpus."""
        self.folder, self.index, self._host = folder, index, host
        self._recipe = shards.recipe(index.model, index.settings)
        self._features: dict[str, Features] = {}
        self._frames: dict[tuple[int, ...], dict[str, Mapping[int, Frames]]] = {}
        self._readings: dict[bool, dict[str, tuple[str, Reading]]] = {}
        self._copies: dict[str, Contour] = {}
        self._bytes, self._flushed = 0, time.monotonic()
        self._reconcile()

    def add(
        self,
        key: str,
        features: Features | None,
        frames: Mapping[int, Frames],
        readings: Mapping[str, Reading],
    ) -> None:
        for name, reading in readings.items():
            self._readings.setdefault(reading.vectors is None, {})[name] = key, reading
            self._bytes += 0 if reading.vectors is None else reading.vectors.nbytes
        if features is not None:
            self._features[key] = features
            self._bytes += features.mean.nbytes + features.sd.nbytes
            self._bytes += sum(contour.values.nbytes for contour in features.contours.values())
        if frames:
            self._frames.setdefault(tuple(frames), {})[key] = frames
            self._bytes += sum(layer.values.nbytes for layer in frames.values())
        self._flush_if_due()

    def add_copies(self, descriptors: Mapping[str, Contour]) -> None:
        self._copies |= descriptors
        self._bytes += sum(contour.values.nbytes for contour in descriptors.values())
        self._flush_if_due()

    def _flush_if_due(self) -> None:
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._flushed >= SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Store what has been added. The index changes only once its corpus has something usable."""
        features, self._features = self._features, {}
        frames, self._frames = self._frames, {}
        readings, self._readings = self._readings, {}
        copies, self._copies = self._copies, {}
        self._bytes, self._flushed = 0, time.monotonic()
        for recordings in frames.values():
            self._enter(shards.write_frames(self.folder, self._recipe, recordings))
        for group in readings.values():
            self._enter(shards.write_readings(self.folder, self._recipe, group))
        if copies:
            self._enter(shards.write_copies(self.folder, self._recipe, copies))
        if features:  # last, since they are what makes a recording usable
            self._enter(shards.write_features(self.folder, self._recipe, features))
        if self.index.usable():
            (self.index.with_corpus_of(self._host) if self._host else self.index).save(self.folder)

    def _reconcile(self) -> None:
        for pattern in (TEMPORARY, *(f"{kind}/{TEMPORARY}" for kind in KINDS)):
            for leftover in self.folder.glob(pattern):
                leftover.unlink()
        on_disk = {
            f"{kind}/{path.name}": path for kind in KINDS for path in (self.folder / kind).glob("*.h5")
        }
        self.index.shards = {
            name: entry
            for name, entry in self.index.shards.items()
            # Frames that were left behind stay listed, for when they are copied back.
            if (on_disk[name].stat().st_size == entry.size if name in on_disk else name.startswith(FRAMES))
        }
        for name, path in on_disk.items():
            # Finished just before a crash, or copied back from elsewhere.
            if name not in self.index.shards and shards.intact(path):
                self._enter(path)

    def _enter(self, path: Path) -> None:
        shard = shards.Shard(path)
        if shard.attribute("keys", "recipe") != self._recipe:
            raise OrfkitError(
                f"{path}: made with another model or other settings, which never mix in one cache. "
                "Extract with those, or use another --cache."
            )
        keys = shard.read("keys").tolist()
        layers = sorted(map(int, shard.members("layers")))
        self.index.shards[f"{path.parent.name}/{path.name}"] = ShardEntry(path.stat().st_size, keys, layers)
        if path.parent.name == READINGS:
            problems = zip(keys, shard.read("problem").tolist(), strict=True)
            merged = self.index.problems | dict(problems)
            self.index.problems = {key: problem for key, problem in merged.items() if problem}
        if path.parent.name == FEATURES:
            self.index.seconds.update(zip(keys, shard.read("times")[:, 0].tolist(), strict=True))
