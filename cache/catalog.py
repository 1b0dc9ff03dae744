"""Read-only queries about what a cache holds, and where."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from orfkit.cache.index import INDEX_NAME, Index
from orfkit.cache.listing import AudioFile, Listing, audio_key, copy_key
from orfkit.cache.records import COPIES, FEATURES, FRAMES, READINGS, Contour, Frames
from orfkit.cache.shards import Shard, intact, mark_for_check

Location = tuple[str, int]  # A shard's path inside the cache, and a row of that shard.


def is_cache(folder: Path) -> bool:
    """Return whether a cache has been made in this folder."""
    return (folder / INDEX_NAME).exists()


@dataclass(frozen=True)
class StoredRecording:
    """A small handle on one recording's stored arrays, which can be sent to another process to read them."""

    folder: Path
    features: Location
    frames: tuple[Location, ...]  # One for each layer. Empty if any layer is missing.
    vocabulary: tuple[str, ...]

    def read(self) -> tuple[dict[str, float], dict[str, Contour]]:
        """Return its times, as in `FeatureCache.times`, and its contours, each by name."""
        shard, row = Shard(self.folder / self.features[0]), self.features[1]
        times = dict(zip(shard.attribute("times", "names"), shard.read("times", row).tolist(), strict=True))
        return times, {name: shard.contour(name, row, self.vocabulary) for name in shard.members("contours")}

    def layers(self) -> Iterator[Frames]:
        """Yield each layer's frames in turn, so that only one is in memory."""
        shards = {name: Shard(self.folder / name) for name in {name for name, _ in self.frames}}
        for layer, (name, row) in enumerate(self.frames):
            yield shards[name].frames(layer, row)


class Catalog:
    """A read-only view of a cache's index. Take a new one after anything is written."""

    def __init__(self, folder: Path, index: Index) -> None:
        self.folder, self._index, self._absolute = folder, index, folder.absolute()
        self.model, self.settings, self.listing = index.model, index.settings, index.listing
        self.aligner, self.aligner_weights = index.aligner, index.aligner_weights
        self.vocabulary, self.float32_parts = tuple(index.vocabulary), index.float32_parts
        self.files: Sequence[AudioFile] = tuple(index.files)
        self.erased = frozenset(index.erased)
        self.unusable: Mapping[str, str] = MappingProxyType(index.unusable)
        self.problems: Mapping[str, str] = MappingProxyType(index.problems)
        self.seconds: Mapping[str, float] = MappingProxyType(index.seconds)
        self._frames: dict[int, dict[str, Location]] = {}

    @classmethod
    def load(cls, folder: Path) -> "Catalog":
        """Return the catalog of the cache in `folder`."""
        return cls(folder, Index.load(folder))

    @cached_property
    def features(self) -> Mapping[str, Location]:
        """Where each audio key's features are."""
        return self._locate(self._shards_of(FEATURES))

    @cached_property
    def readings(self) -> Mapping[str, Location]:
        """Where each reading is. One with word vectors supersedes one without."""
        return self._locate(
            sorted(self._shards_of(READINGS), key=lambda name: bool(self._index.shards[name].layers))
        )

    @cached_property
    def copies(self) -> Mapping[str, Location]:
        """Where each augmented copy is, by its `copy_key`."""
        return self._locate(self._shards_of(COPIES))

    def frames(self, layer: int) -> Mapping[str, Location]:
        """Return where each audio key's frames of one layer are. Shards that are not on disk are left out."""
        if layer not in self._frames:
            names = [name for name in self._shards_of(FRAMES) if layer in self._index.shards[name].layers]
            self._frames[layer] = self._locate(name for name in names if (self._absolute / name).exists())
        return self._frames[layer]

    def has_every_layer(self, key: str) -> bool:
        """Return whether the frames of every layer are on disk for an audio key."""
        return all(key in self.frames(layer) for layer in range(self.model.layers + 1))

    def has_word_vectors(self, reading_key: str) -> bool:
        """Return whether a reading is stored with its word vectors."""
        return reading_key in self.readings and bool(self._index.shards[self.readings[reading_key][0]].layers)

    def missing_copies(self, key: str, count: int) -> list[int]:
        """Return the numbers, from 1 to `count`, of a recording's augmented copies that are not stored."""
        return [number for number in range(1, count + 1) if copy_key(key, number) not in self.copies]

    def usable(self, listing: Listing) -> list[str]:
        """Return the listing's ids that have features, in the manifest's order."""
        stored = {key for name in self._shards_of(FEATURES) for key in self._index.shards[name].keys}
        stored -= self.erased
        return [id for id in listing.ids if listing.keys.get(id) in stored]

    def recording(self, key: str) -> StoredRecording:
        """Return a handle on the stored arrays of an audio key that has features."""
        layers = range(self.model.layers + 1) if self.has_every_layer(key) else ()
        frames = tuple(self.frames(layer)[key] for layer in layers)
        return StoredRecording(self._absolute, self.features[key], frames, self.vocabulary)

    def has_unnamed_tokens(self) -> bool:
        """Return whether any log-probabilities lack token names, because the model's vocab.json was missing."""
        unread = set() if self.vocabulary else set(map(audio_key, self.problems))
        for name in self._shards_of(FEATURES):
            if not unread.isdisjoint(self._index.shards[name].keys):
                shard = Shard(self._absolute / name)
                if "log_probs" not in shard.members("contours"):
                    return False
                if shard.attribute("contours/log_probs/values", "names")[0] == "<0>":
                    return True
        return False

    def present_shards(self) -> dict[Path, int]:
        """Return the size in bytes of each shard that is on disk."""
        sizes = {self.folder / name: entry.size for name, entry in self._index.shards.items()}
        return {path: size for path, size in sizes.items() if path.exists()}

    def missing_shards(self) -> list[Path]:
        """Return the shards that are listed but gone. Frames may be left elsewhere, so they do not count."""
        paths = [self.folder / name for name in self._index.shards if not name.startswith(FRAMES)]
        return [path for path in paths if not path.exists()]

    def set_aside_shards(self) -> list[Path]:
        """Return the damaged shards that are kept because not all of their contents could be computed again."""
        return [self.folder / name for name in self._index.damaged]

    def find_damaged_shards(self) -> list[Path]:
        """Check every shard against its checksum. Those that fail are returned, and the next writer repairs them."""
        paths = [*self.present_shards(), *filter(Path.exists, self.set_aside_shards())]
        damaged = [path for path in paths if not intact(path)]
        for path in damaged:
            mark_for_check(path)
        return damaged

    def shards_holding(self, keys: Collection[str]) -> list[Path]:
        """Return every listed shard that holds data of these audio keys, even if it is missing or damaged."""
        entries = (self._index.shards | self._index.damaged).items()
        return [
            self.folder / name for name, entry in entries if any(audio_key(k) in keys for k in entry.keys)
        ]

    def _shards_of(self, kind: str) -> list[str]:
        return [name for name in self._index.shards if name.startswith(kind)]

    def _locate(self, shards: Iterable[str]) -> dict[str, Location]:
        return {key: (name, row) for name in shards for row, key in enumerate(self._index.shards[name].keys)}
