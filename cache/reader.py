"""Reading a cache by recording id."""

import os
from collections.abc import Callable, Mapping
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from orfkit.cache.errors import OrfkitError
from orfkit.cache.index import Index, copy_key
from orfkit.cache.records import Contour, Floats
from orfkit.cache.shards import Shard

if TYPE_CHECKING:
    import pandas as pd

OPEN_SHARDS = 32


class FeatureCache:
    """A cache as it was when opened. Whatever has a row for each recording follows the order of `ids`."""

    def __init__(self, path: str | os.PathLike[str] = "work/cache", index: Index | None = None) -> None:
        self.path = Path(path).expanduser()
        self.index = index or Index.load(self.path)
        self.model, self.settings = self.index.model, self.index.settings
        self.ids = self.index.usable()
        folder = self.path.absolute()
        self._frame_places = cache(partial(self.index.locate_frames, folder))
        # Keyed by process too: a handle inherited across a fork can return wrong data.
        self._open = lru_cache(maxsize=OPEN_SHARDS)(lambda name, process: Shard(folder / name))

    @cached_property
    def _places(self) -> dict[str, tuple[str, int]]:
        return self.index.locate()

    @cached_property
    def _reading_places(self) -> dict[str, tuple[str, int]]:
        return self.index.locate_readings()

    @cached_property
    def _copy_places(self) -> dict[str, tuple[str, int]]:
        return self.index.locate_copies()

    def __reduce__(self) -> tuple[type["FeatureCache"], tuple[Path]]:
        return FeatureCache, (self.path.absolute(),)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The manifest's columns as text, indexed by id."""
        return _table(self.index.table).set_index("id").loc[self.ids]

    def pooled(self, layer: int) -> Floats:
        """(recordings, dim): a layer's mean over time."""
        return self._gather(f"mean/{self.check_layer(layer)}", self._find)

    def pooled_sd(self, layer: int) -> Floats:
        """(recordings, dim): a layer's standard deviation over time."""
        return self._gather(f"sd/{self.check_layer(layer)}", self._find)

    def frames(self, id: str, layer: int) -> Floats:
        """(frames, dim). Frame `i` is centred on `frame_start + i * frame_shift` of `times`."""
        self._find(id)
        place = self._frame_places(self.check_layer(layer)).get(self.index.keys[id])
        if place is None:
            raise OrfkitError(
                f"{self.path}: holds no frames of layer {layer} for '{id}'. Copy the cache's frames/ "
                f"folder here, or store them with `orfkit extract --frames {layer}` (or `--frames all`)."
            )
        return self._shard(place[0]).frames(layer, place[1]).decode()

    def contours(self, id: str) -> list[str]:
        """The names of those stored."""
        return self._shard(self._find(id)[0]).members("contours")

    def contour(self, id: str, name: str) -> Contour:
        """One of `pitch`, `intensity`, `bands`, `egemaps` and `log_probs`."""
        place, row = self._find(id)
        shard = self._shard(place)
        if name not in (names := self.contours(id)):
            raise OrfkitError(
                f"{self.path}: holds no contour '{name}', only {', '.join(names)}. `log_probs` needs a "
                "checkpoint with a CTC head, and `egemaps` a cache made without --no-egemaps."
            )
        return shard.contour(name, row, self.index.vocabulary if name == "log_probs" else ())

    def descriptors(self, id: str, copy: int = 0) -> Contour:
        """The eGeMAPS descriptors of an augmented copy, from 1, or of the original if there is no such copy."""
        place = self._copy_places.get(copy_key(self.index.keys.get(id, ""), copy))
        return self._shard(place[0]).contour("egemaps", place[1]) if place else self.contour(id, "egemaps")

    @cached_property
    def times(self) -> "pd.DataFrame":
        """In seconds of the original file: its `duration`, the `start` and `end` kept, and the frame grid."""
        return self._named("times", self._find)

    def recording_end(self, id: str) -> float:
        """Where the recording ends, in seconds of its file. For a segment, that is later than its duration."""
        return self._segment_starts.get(self.index.keys[id], 0) + float(self.times["duration"][id])

    @cached_property
    def _segment_starts(self) -> dict[str, float]:
        return {file.key: file.start for file in self.index.files}

    @cached_property
    def functionals(self) -> "pd.DataFrame":
        """The 88 eGeMAPSv02 functionals."""
        if not self.settings.egemaps:
            raise OrfkitError(f"{self.path}: made with --no-egemaps. Extract into a new cache without it.")
        return self._named("functionals", self._find)

    @cached_property
    def measures(self) -> "pd.DataFrame":
        """The reading measures (docs/measures.md). What could not be measured is NaN."""
        return self._named("measures", self._find_reading)

    @cached_property
    def problems(self) -> dict[str, str]:
        """Id → why that recording could not be compared with its text."""
        return {
            id: problem for id in self.ids if (problem := self.index.problems.get(self.index.readings[id]))
        }

    def words(self, id: str) -> "pd.DataFrame":
        """A row for each word of the passage, with its `status`, `start` and `end`."""
        name, row = self._find_reading(id)
        return _table(self._shard(name).table("words", row))

    def spoken(self, id: str) -> "pd.DataFrame":
        """A row for each thing said during the reading, repeats and insertions too."""
        name, row = self._find_reading(id)
        return _table(self._shard(name).table("spoken", row))

    def word_vectors(self, id: str, layer: int) -> Floats:
        """(rows of `spoken`, dim): a layer's mean over each word and the pause after it."""
        name, row = self._find_reading(id)
        if self.check_layer(layer) not in self.index.shards[name].layers:
            raise OrfkitError(
                f"{self.path}: '{id}' was aligned with neither its audio nor its frames at hand, so it has no "
                "word vectors. Put back one or the other, and run `orfkit extract`."
            )
        return self._shard(name).word_vectors(layer, row)

    def check_layer(self, layer: int) -> int:
        if not isinstance(layer, int | np.integer):
            raise OrfkitError(
                f"layer={layer!r}: give a layer's number, from 0 to {self.model.layers}. For the mean or gaussian "
                "mix of all layers, call `orfkit.heads.pooled_mix(cache, name)`."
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
        place = self._places.get(self.index.keys.get(id, ""))
        if place is None:
            cause = self.index.skipped.get(id, "ids are strings; `FeatureCache.ids` lists them")
            raise OrfkitError(f"{self.path}: holds no features for {id!r} ({cause}).")
        return place

    def _find_reading(self, id: str) -> tuple[str, int]:
        self._find(id)
        if (place := self._reading_places.get(self.index.readings[id])) is None:
            raise OrfkitError(
                f"{self.path}: '{id}' has not been aligned with its text yet. Run `orfkit extract`."
            )
        return place

    def _gather(self, dataset: str, find: Callable[[str], tuple[str, int]]) -> Floats:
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

    def _named(self, dataset: str, find: Callable[[str], tuple[str, int]]) -> "pd.DataFrame":
        names = self._shard(find(self.ids[0])[0]).attribute(dataset, "names")
        return _table(dict(zip(names, self._gather(dataset, find).T, strict=True))).set_axis(self.table.index)


def _table(columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd  # a third of a second, which `info` and `extract` need not spend

    return pd.DataFrame(dict(columns), copy=False)
