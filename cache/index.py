"""index.json: which recordings make the corpus, and which shard holds each."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from orfkit.cache.errors import DamagedIndex, OrfkitError
from orfkit.cache.files import publish, temporary_file
from orfkit.cache.records import COPIES, FEATURES, FORMAT_VERSION, FRAMES, READINGS, Model, Settings

INDEX_NAME = "index.json"
# The fields that describe the corpus. The others describe what is stored.
CORPUS = ("frames", "copies", "source", "table", "keys", "timed", "reading_version", "readings", "skipped")


def copy_key(audio: str, number: int) -> str:
    return f"{audio}-{number}"


def audio_key(key: str) -> str:
    """The key of a copy or a reading starts with its audio's."""
    return key.partition("-")[0]


class AudioFile(NamedTuple):
    """One version of one recording's file."""

    id: str
    speaker: str
    path: str
    stamp: str  # size and times of change: while they hold, the file is not read again
    key: str  # checksum of its bytes, and of the segment if it is one
    start: float = 0  # of a segment, in seconds
    end: float = 0

    @property
    def place(self) -> tuple[str, float, float]:
        return self.path, self.start, self.end


class ShardEntry(NamedTuple):
    size: int  # bytes
    modified: int  # while this time holds, the shard is not checked again
    keys: list[str]  # in the order of the shard's rows
    layers: list[int]  # whose frames or word vectors it holds


@dataclass
class Index:
    model: Model
    settings: Settings
    frames: list[int]  # the layers whose frames `extract` was last asked to store
    aligner: str = ""  # the name of `settings.aligner`
    aligner_weights: str = ""  # its `Model.weights`
    vocabulary: list[str] = field(default_factory=list)  # the CTC tokens, if the shards may lack their names
    copies: int = 0  # augmented copies of each recording that training uses
    source: str = ""  # the manifest, folder or audio file last extracted
    table: dict[str, list[str]] = field(default_factory=dict)  # its columns, as text
    keys: dict[str, str] = field(default_factory=dict)  # id → audio key
    timed: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)  # id → its `words` file
    reading_version: str = ""  # of the measures and the word judge
    readings: dict[str, str] = field(default_factory=dict)  # id → reading key
    problems: dict[str, str] = field(default_factory=dict)  # reading key → why it has no passage measures
    skipped: dict[str, str] = field(default_factory=dict)  # id → cause
    unusable: dict[str, str] = field(default_factory=dict)  # audio key → cause
    seconds: dict[str, float] = field(default_factory=dict)  # audio key → duration
    files: list[AudioFile] = field(default_factory=list)  # every version ever seen, the newest last
    shards: dict[str, ShardEntry] = field(default_factory=dict)  # by path inside the cache
    damaged: dict[str, ShardEntry] = field(
        default_factory=dict
    )  # set aside until all they held is recomputed
    erased: list[str] = field(default_factory=list)  # audio keys, and checksums of their files' places

    @property
    def reading_recipe(self) -> str:
        """What a reading depends on, besides its audio and its text."""
        return self.reading_version + "".join(self.vocabulary)

    def locate(self) -> dict[str, tuple[str, int]]:
        """Audio key → the shard and row of its features."""
        return self._places(name for name in self.shards if name.startswith(FEATURES))

    def locate_frames(self, folder: Path, layer: int) -> dict[str, tuple[str, int]]:
        """The same for one layer's frames, in the shards that are here: they may have been left behind."""
        names = [
            name for name, entry in self.shards.items() if name.startswith(FRAMES) and layer in entry.layers
        ]
        return self._places(name for name in names if (folder / name).exists())

    def locate_readings(self) -> dict[str, tuple[str, int]]:
        """Reading key → shard and row. One with word vectors supersedes one without."""
        names = [name for name in self.shards if name.startswith(READINGS)]
        return self._places(sorted(names, key=lambda name: bool(self.shards[name].layers)))

    def locate_copies(self) -> dict[str, tuple[str, int]]:
        """`copy_key` → shard and row."""
        return self._places(name for name in self.shards if name.startswith(COPIES))

    def _places(self, shards: Iterable[str]) -> dict[str, tuple[str, int]]:
        return {key: (name, row) for name in shards for row, key in enumerate(self.shards[name].keys)}

    def usable(self) -> list[str]:
        """The ids that have features, in manifest order."""
        stored = {
            key for name, entry in self.shards.items() if name.startswith(FEATURES) for key in entry.keys
        }
        stored.difference_update(self.erased)
        return [id for id in self.table["id"] if self.keys.get(id) in stored]

    def forget(self, ids: Collection[str] = ()) -> None:
        """Drop all that is said of erased audio, and of these rows."""
        erased = set(self.erased)
        gone = {*ids, *(id for id, key in self.keys.items() if key in erased)}
        rows = [row for row, id in enumerate(self.table.get("id", ())) if id not in gone]
        self.table = {name: [cells[row] for row in rows] for name, cells in self.table.items()}
        if any(file.path == self.source for file in self.files if file.key in erased):
            self.source = ""  # a lone recording, which may bear her name
        self.files = [file for file in self.files if file.key not in erased]
        for name in ("keys", "timed", "readings", "skipped"):
            setattr(self, name, {id: value for id, value in getattr(self, name).items() if id not in gone})
        for name in ("problems", "unusable", "seconds"):
            setattr(
                self,
                name,
                {k: value for k, value in getattr(self, name).items() if audio_key(k) not in erased},
            )

    def with_corpus_of(self, other: "Index") -> "Index":
        return replace(self, **{name: getattr(other, name) for name in CORPUS})

    def save(self, folder: Path) -> None:
        content = vars(self) | {"model": asdict(self.model), "settings": asdict(self.settings)}
        with temporary_file(folder) as path:
            path.write_text(json.dumps({"format": FORMAT_VERSION, **content}), encoding="utf-8")
            publish(path, folder / INDEX_NAME)

    @classmethod
    def load(cls, folder: Path) -> "Index":
        path = folder / INDEX_NAME
        if not path.is_file():
            raise OrfkitError(
                f"{folder}: no cache here. Run `orfkit extract DATA` first, or name another with --cache."
            )
        try:
            content = json.loads(path.read_bytes())
            if (version := content.pop("format")) > FORMAT_VERSION:
                raise OrfkitError(
                    f"{folder}: this cache has format {version}, and this orfkit reads up to "
                    f"{FORMAT_VERSION}. Upgrade orfkit."
                )
            content["model"] = Model(**content["model"])
            content["settings"] = Settings(**content["settings"])
            content["files"] = [AudioFile(*row) for row in content["files"]]
            for kind in ("shards", "damaged"):
                content[kind] = {name: ShardEntry(*row) for name, row in content[kind].items()}
            return cls(**content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedIndex(
                f"{path}: damaged, or not an orfkit index ({error}). Move it away and run `orfkit extract` "
                "with the same DATA and options: the index is rebuilt from the shards."
            ) from error
