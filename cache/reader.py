"""Reading a cache by recording id."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from orfkit.cache.catalog import Catalog
from orfkit.cache.errors import OrfkitError
from orfkit.cache.listing import Listing, copy_key
from orfkit.cache.records import Contour, Floats
from orfkit.cache.shards import Shard

if TYPE_CHECKING:
    import pandas as pd

OPEN_SHARDS = 32


class FeatureCache:
    """Reads a cache as it was when opened. Results with a row for each recording follow the order of `ids`."""

    def __init__(self, path: str | os.PathLike[str] = "work/cache") -> None:
        self._attach(Catalog.load(Path(path).expanduser()), None)

    @classmethod
    def of(cls, catalog: Catalog, listing: Listing | None = None) -> "FeatureCache":
        """Return a reader of a catalog that is already loaded. A `listing` stands in for the cache's own corpus."""
        reader = cls.__new__(cls)
        reader._attach(catalog, listing)
        return reader

    def _attach(self, catalog: Catalog, listing: Listing | None) -> None:
        self.catalog = catalog
        self.listing = listing or catalog.listing
        self.path, self.model, self.settings = catalog.folder, catalog.model, catalog.settings
        self.ids = catalog.usable(self.listing)
        folder = self.path.absolute()
        # Handles are kept for each process, because one that is inherited across a fork can return wrong data.
        self._open = lru_cache(maxsize=OPEN_SHARDS)(lambda name, process: Shard(folder / name))

    def __reduce__(self) -> tuple[type["FeatureCache"], tuple[Path]]:
        return FeatureCache, (self.path.absolute(),)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The manifest's columns as text, indexed by id."""
        return _table(self.listing.table).set_index("id").loc[self.ids]

    def pooled(self, layer: int) -> Floats:
        """Return a layer's mean over time, as (recordings, dim)."""
        return self._gather(f"mean/{self.check_layer(layer)}", self._find)

    def pooled_sd(self, layer: int) -> Floats:
        """Return a layer's standard deviation over time, as (recordings, dim)."""
        return self._gather(f"sd/{self.check_layer(layer)}", self._find)

    @cached_property
    def aligner_layers(self) -> int:
        """The number of the aligner's last layer, if it is the listener. Otherwise none is stored, and this is 0."""
        shard = self._shard(self._find(self.ids[0])[0])
        return max(map(int, shard.members("aligner/mean")), default=0)

    def aligner_pooled(self, layer: int) -> Floats:
        """Return the mean over time of one of the listener's layers, as (recordings, dim)."""
        return self._gather(f"aligner/mean/{layer}", self._find)

    def aligner_pooled_sd(self, layer: int) -> Floats:
        return self._gather(f"aligner/sd/{layer}", self._find)

    def frames(self, id: str, layer: int) -> Floats:
        """Return one layer's frames for a recording, as (frames, dim).

        Frame `i` is centred on `frame_start + i * frame_shift`, both of which are columns of `times`.
        """
        self._find(id)
        place = self.catalog.frames(self.check_layer(layer)).get(self.listing.keys[id])
        if place is None:
            raise OrfkitError(
                f"{self.path}: holds no frames of layer {layer} for '{id}'. Copy the cache's frames/ "
                f"folder here, or store them with `orfkit extract --frames {layer}` (or `--frames all`)."
            )
        return self._shard(place[0]).frames(layer, place[1]).decode()

    def contours(self, id: str) -> list[str]:
        """Return the names of the contours that are stored for a recording."""
        return self._shard(self._find(id)[0]).members("contours")

    def contour(self, id: str, name: str) -> Contour:
        """Return a recording's `pitch`, `intensity`, `bands`, `egemaps`, `log_probs`, `phones` or `voice` contour."""
        place, row = self._find(id)
        shard = self._shard(place)
        if name not in (names := self.contours(id)):
            raise OrfkitError(
                f"{self.path}: holds no contour '{name}', only {', '.join(names)}. `log_probs` needs a "
                "checkpoint with a CTC head, and `egemaps` a cache made without --no-egemaps."
            )
        return shard.contour(name, row, self.catalog.vocabulary)

    def descriptors(self, id: str, copy: int = 0) -> Contour:
        """Return the eGeMAPS descriptors of an augmented copy, or of the original if there is no such copy.

        Copies are numbered from 1.
        """
        place = self.catalog.copies.get(copy_key(self.listing.keys.get(id, ""), copy))
        return self._shard(place[0]).contour("egemaps", place[1]) if place else self.contour(id, "egemaps")

    @cached_property
    def times(self) -> "pd.DataFrame":
        """Each recording's `duration`, trimmed `start` and `end`, `frame_start` and `frame_shift`.

        All are in seconds of the original file.
        """
        return self._named_table("times", self._find)

    def recording_end(self, id: str) -> float:
        """Return where a recording ends, in seconds of its file. For a segment, that can exceed its duration."""
        return self._segment_starts.get(self.listing.keys[id], 0) + float(self.times["duration"][id])

    @cached_property
    def _segment_starts(self) -> dict[str, float]:
        return {file.key: file.start for file in self.catalog.files}

    @cached_property
    def functionals(self) -> "pd.DataFrame":
        """The 88 eGeMAPSv02 functionals."""
        if not self.settings.egemaps:
            raise OrfkitError(f"{self.path}: made with --no-egemaps. Extract into a new cache without it.")
        return self._named_table("functionals", self._find)

    @cached_property
    def measures(self) -> "pd.DataFrame":
        """The reading measures (docs/measures.md). What could not be measured is NaN."""
        return self._named_table("measures", self._find_reading)

    @cached_property
    def problems(self) -> dict[str, str]:
        """For each id whose recording could not be compared with its text, the reason."""
        return {
            id: problem
            for id in self.ids
            if (problem := self.catalog.problems.get(self.listing.readings[id]))
        }

    def words(self, id: str) -> "pd.DataFrame":
        """Return a table with a row for each word of the passage, with its `status`, `start` and `end`."""
        name, row = self._find_reading(id)
        columns = self._shard(name).table("words", row)
        # Version 0.1.0 stored no such column.
        columns.setdefault("told", np.zeros(len(columns["word"]), bool))
        return _table(columns)

    def spoken(self, id: str) -> "pd.DataFrame":
        """Return a table with a row for each thing that the reader said, including repetitions and insertions."""
        name, row = self._find_reading(id)
        return _table(self._shard(name).table("spoken", row))

    def word_vectors(self, id: str, layer: int) -> Floats:
        """Return a layer's mean over each word and the pause after it, as (rows of `spoken`, dim)."""
        name, row = self._find_reading(id)
        self.check_layer(layer)
        if not self.catalog.has_word_vectors(self.listing.readings[id]):
            raise OrfkitError(
                f"{self.path}: '{id}' was aligned with neither its audio nor its frames at hand, so it has no "
                "word vectors. Put back one or the other, and run `orfkit extract`."
            )
        return self._shard(name).word_vectors(layer, row)

    def check_layer(self, layer: int) -> int:
        """Return `layer` if the model has a layer of that number, and otherwise raise `OrfkitError`."""
        if not isinstance(layer, int | np.integer):
            raise OrfkitError(
                f"layer={layer!r}: give a layer's number, from 0 to {self.model.layers}. For the mean or gaussian "
                "weighting of all layers, call `orfkit.heads.pooled_layers(cache, name)`."
            )
        if 0 <= layer <= self.model.layers:
            return layer
        message = (
            f"{self.path}: there is no layer {layer}. {self.model.name} has layers 1 to "
            f"{self.model.layers}, and 0 is their input."
        )
        if self.model.layers < layer <= 24:
            message += (
                " These models have 24: facebook/wav2vec2-large-960h-lv60-self, facebook/wav2vec2-large-960h,"
                " facebook/wav2vec2-large-960h-lv60 and facebook/wav2vec2-large-xlsr-53. Extract into a new"
                " --cache with one of them as --model."
            )
        raise OrfkitError(message)

    def _shard(self, name: str) -> Shard:
        return self._open(name, os.getpid())

    def _find(self, id: str) -> tuple[str, int]:
        place = self.catalog.features.get(self.listing.keys.get(id, ""))
        if place is None:
            cause = self.listing.skipped.get(id, "ids are strings; `FeatureCache.ids` lists them")
            raise OrfkitError(f"{self.path}: holds no features for {id!r} ({cause}).")
        return place

    def _find_reading(self, id: str) -> tuple[str, int]:
        self._find(id)
        if (place := self.catalog.readings.get(self.listing.readings[id])) is None:
            raise OrfkitError(
                f"{self.path}: '{id}' has not been aligned with its text yet. Run `orfkit extract`."
            )
        return place

    def _gather(self, dataset: str, find: Callable[[str], tuple[str, int]]) -> Floats:
        """Return each recording's row of a dataset, in the order of `ids`. Each shard is read once."""
        wanted = dict[str, list[tuple[int, int]]]()
        for position, (name, row) in enumerate(map(find, self.ids)):
            wanted.setdefault(name, []).append((position, row))
        gathered = np.empty(0)
        for name, pairs in wanted.items():
            values = self._shard(name).read(dataset)
            if not gathered.size:
                gathered = np.empty((len(self), values.shape[1]), values.dtype)
            positions, rows = np.array(pairs).T
            gathered[positions] = values[rows]
        return gathered

    def _named_table(self, dataset: str, find: Callable[[str], tuple[str, int]]) -> "pd.DataFrame":
        names = self._shard(find(self.ids[0])[0]).attribute(dataset, "names")
        columns = dict(zip(names, self._gather(dataset, find).T, strict=True))
        # Copying joins the columns into one block. Otherwise pandas warns whenever a column is added.
        return _table(columns).copy().set_axis(self.table.index)


def _table(columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # Importing it takes a third of a second, which `info` and `extract` need not spend.

    return pd.DataFrame(dict(columns), copy=False)
