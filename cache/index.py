"""The contents of index.json.

Only this package uses them directly. Other code reads through a `Catalog` and writes through a `CacheWriter`.
"""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple

from orfkit.cache.errors import DamagedIndex, OrfkitError
from orfkit.cache.files import publish, temporary_file
from orfkit.cache.listing import AudioFile, Listing, audio_key
from orfkit.cache.records import FORMAT_VERSION, Model, Settings

INDEX_NAME = "index.json"


class ShardEntry(NamedTuple):
    """What the index records about one shard."""

    size: int  # In bytes.
    modified: int  # While the modification time stays the same, the shard is not checked again.
    keys: list[str]  # In the order of the shard's rows.
    layers: list[int]  # The layers whose frames or word vectors it holds.


@dataclass
class Index:
    """A cache's model, settings, corpus and shards, as index.json holds them."""

    model: Model
    settings: Settings
    listing: Listing = field(default_factory=Listing)
    aligner: str = ""  # The name of the checkpoint whose fingerprint is `settings.aligner`.
    aligner_weights: str = ""  # That checkpoint's `Model.weights`.
    vocabulary: list[str] = field(default_factory=list)  # The CTC tokens, if some shards lack their names.
    # For the model and then any aligner, the parts that `fast` keeps in float32. None means not yet chosen.
    float32_parts: list[list[int]] | None = None
    problems: dict[str, str] = field(default_factory=dict)  # By reading key, why it has no passage measures.
    unusable: dict[str, str] = field(default_factory=dict)  # By audio key, why it can have no features.
    seconds: dict[str, float] = field(default_factory=dict)  # By audio key, its duration.
    files: list[AudioFile] = field(default_factory=list)  # Every version ever seen, with the newest last.
    shards: dict[str, ShardEntry] = field(default_factory=dict)  # By path inside the cache.
    damaged: dict[str, ShardEntry] = field(default_factory=dict)  # Set aside until they are computed again.
    erased: list[str] = field(default_factory=list)  # Audio keys, and checksums of their files' places.

    def forget_erased(self, ids: Collection[str] = ()) -> None:
        """Remove everything that the index says about erased audio, and about the rows with these ids."""
        erased = set(self.erased)
        listing = self.listing.without(
            {*ids, *(id for id, key in self.listing.keys.items() if key in erased)}
        )
        is_lone_file = any(file.path == listing.source for file in self.files if file.key in erased)
        if is_lone_file or (self.listing.ids and not listing.ids):
            listing = replace(listing, source="")  # A file or folder of one child's alone may bear her name.
        self.listing = listing
        self.files = [file for file in self.files if file.key not in erased]
        self.problems = {key: why for key, why in self.problems.items() if audio_key(key) not in erased}
        self.unusable = {key: why for key, why in self.unusable.items() if key not in erased}
        self.seconds = {key: seconds for key, seconds in self.seconds.items() if key not in erased}

    def save(self, folder: Path) -> None:
        """Replace the folder's index.json atomically. The listing's fields are stored at its top level."""
        content = {"format": FORMAT_VERSION, **vars(self), **vars(self.listing)}
        content |= {"model": asdict(self.model), "settings": asdict(self.settings)}
        del content["listing"]
        with temporary_file(folder) as path:
            path.write_text(json.dumps(content), encoding="utf-8")
            publish(path, folder / INDEX_NAME)

    @classmethod
    def load(cls, folder: Path) -> "Index":
        """Read a folder's index.json. Raise `OrfkitError` if it is missing, damaged or of a newer format."""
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
            content["listing"] = Listing(**{each.name: content.pop(each.name) for each in fields(Listing)})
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
