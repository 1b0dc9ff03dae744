"""The HDF5 schema (docs/cache.md): writing and reading one immutable shard."""

import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from orfkit.cache.errors import OrfkitError
from orfkit.cache.files import checksum, publish, temporary_file
from orfkit.cache.records import (
    COPIES,
    FEATURES,
    FORMAT_VERSION,
    FRAMES,
    READINGS,
    Contour,
    Features,
    Floats,
    Frames,
    Model,
    Reading,
    Settings,
)

TIMES = ("duration", "start", "end", "frame_start", "frame_shift")
CHUNK_BYTES = 1 << 16  # A read checks whole chunks, so chunks are kept small compared with one recording.


def recipe(model: Model, settings: Settings) -> dict[str, Any]:
    """Return the format, model and settings that every shard of a cache records and must share."""
    return {"format": FORMAT_VERSION, "model": model.fingerprint, **asdict(settings)}


def write_features(cache: Path, made_with: Mapping[str, Any], recordings: Mapping[str, Features]) -> Path:
    """Write a shard of features, given by audio key, and return its path."""
    rows = list(recordings.values())
    with _creating(made_with, list(recordings)) as (file, content):
        _put(file, "times", [[getattr(row, name) for name in TIMES] for row in rows], names=TIMES)
        for layer in range(len(rows[0].mean)):
            _put(file, f"mean/{layer}", [row.mean[layer] for row in rows])
            _put(file, f"sd/{layer}", [row.sd[layer] for row in rows])
        moments = [row.aligner_moments for row in rows if row.aligner_moments is not None]
        for layer in range(moments[0].shape[1] if moments else 0):
            _put(file, f"aligner/mean/{layer}", [mean[layer] for mean, _ in moments])
            _put(file, f"aligner/sd/{layer}", [sd[layer] for _, sd in moments])
        if names := list(rows[0].functionals):
            values = np.array([list(row.functionals.values()) for row in rows], np.float32)
            _put(file, "functionals", values, names=names)
        for name in rows[0].contours:
            _put_contours(file, name, [row.contours[name] for row in rows])
    return _store(cache / FEATURES, content)


def write_copies(cache: Path, made_with: Mapping[str, Any], descriptors: Mapping[str, Contour]) -> Path:
    """Write a shard of augmented copies' eGeMAPS descriptors, given by copy key, and return its path."""
    with _creating(made_with, list(descriptors)) as (file, content):
        _put_contours(file, "egemaps", list(descriptors.values()))
    return _store(cache / COPIES, content)


def _put_contours(file: h5py.File, name: str, contours: Sequence[Contour]) -> None:
    joined = np.concatenate([contour.values for contour in contours])
    _put(file, f"contours/{name}/values", joined, names=contours[0].names, shift=contours[0].shift)
    _put(file, f"contours/{name}/offsets", np.cumsum([0, *(len(contour.values) for contour in contours)]))
    _put(file, f"contours/{name}/start", [contour.start for contour in contours])


def write_frames(
    cache: Path, made_with: Mapping[str, Any], recordings: Mapping[str, Mapping[int, Frames]]
) -> Path:
    """Write a shard of frames, given by audio key and then by layer, and return its path."""
    rows = list(recordings.values())
    with _creating(made_with, list(recordings)) as (file, content):
        _put(file, "offsets", np.cumsum([0, *(len(row[min(row)].values) for row in rows)]))
        for layer, first in rows[0].items():
            _put(file, f"layers/{layer}/values", np.concatenate([row[layer].values for row in rows]))
            if first.scale is not None:
                _put(file, f"layers/{layer}/scale", np.array([row[layer].scale for row in rows]))
                _put(file, f"layers/{layer}/offset", np.array([row[layer].offset for row in rows]))
    return _store(cache / FRAMES, content)


def write_readings(cache: Path, made_with: Mapping[str, Any], readings: Mapping[str, Reading]) -> Path:
    """Write a shard of readings and return its path. Either all of them have word vectors, or none has."""
    rows = list(readings.values())
    with _creating(made_with, list(readings)) as (file, content):
        _put(file, "problem", [row.problem for row in rows])
        _put(file, "measures", [list(row.measures.values()) for row in rows], names=list(rows[0].measures))
        groups = {"words": [row.words for row in rows], "spoken": [row.spoken for row in rows]}
        for group, tables in groups.items():
            offsets = np.cumsum([0, *(len(table["start"]) for table in tables)])
            _put(file, f"{group}/offsets", offsets, columns=list(tables[0]))
            for column in tables[0]:
                _put(file, f"{group}/{column}", np.concatenate([table[column] for table in tables]))
        word_vectors = [row.vectors for row in rows if row.vectors is not None]
        for layer, parts in enumerate(zip(*word_vectors, strict=True)):
            vectors = np.concatenate(parts)
            # Each vector is scaled, since its values could overflow float16.
            scale = np.abs(vectors).max(axis=1, keepdims=True) + np.float32(1e-30)
            _put(file, f"layers/{layer}/values", (vectors / scale).astype(np.float16))
            _put(file, f"layers/{layer}/scale", scale)
    return _store(cache / READINGS, content)


def write_rows(shard: "Shard", rows: Sequence[int]) -> Path:
    """Write a copy of `shard` that has only the recordings in these rows, and return its path."""
    names, kind = shard.datasets(), shard.path.parent.name
    made_with = shard.attribute("keys", "recipe")
    keys = shard.read("keys")[list(rows)].tolist()
    with _creating(made_with, keys) as (file, content):
        for name in sorted(set(names) - {"keys"}):
            values = shard.read(name)
            group, _, leaf = name.rpartition("/")
            offsets_name = _offsets_dataset(kind, group, leaf)
            if leaf == "offsets":
                values = np.cumsum([0, *np.diff(values)[list(rows)]])
            elif offsets_name:
                offsets = shard.read(offsets_name)
                values = np.concatenate([values[offsets[row] : offsets[row + 1]] for row in rows])
            else:
                values = values[list(rows)]
            _put(file, name, values, **{key: shard.attribute(name, key) for key in names[name]})
    return _store(shard.path.parent, content)


def _offsets_dataset(kind: str, group: str, leaf: str) -> str | None:
    """Return the dataset that gives each recording's rows of `group/leaf`, or None if each has exactly one."""
    if group.startswith("layers/") and kind == READINGS:
        return "spoken/offsets"
    if group.startswith("layers/") and leaf == "values":
        return "offsets"
    if leaf == "values" or group in ("words", "spoken"):
        return f"{group}/offsets"
    return None


@contextmanager
def _creating(made_with: Mapping[str, Any], keys: Sequence[str]) -> Iterator[tuple[h5py.File, io.BytesIO]]:
    # The file is built in memory, since HDF5 does not recover from a failed write, such as to a full disk.
    # From the 1.10 file format on, HDF5 checksums its own metadata.
    content = io.BytesIO()
    with h5py.File(content, "w", libver=("v110", "v110")) as file:
        _put(file, "keys", keys, recipe=made_with)
        yield file, content


def _put(file: h5py.File, name: str, values: ArrayLike, **attributes: object) -> None:
    array = np.asarray(values)
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8").astype(bytes)
    if array.size:
        chunks = (math.ceil(len(array) / math.ceil(array.nbytes / CHUNK_BYTES)), *array.shape[1:])
        dataset = file.create_dataset(name, data=array, chunks=chunks, fletcher32=True)
    else:
        dataset = file.create_dataset(name, data=array)
    for key, value in attributes.items():
        # Attributes are fixed-length strings. Others would go in HDF5's heap, which no checksum covers.
        dataset.attrs[key] = np.bytes_(json.dumps(value))


def _store(folder: Path, content: io.BytesIO) -> Path:
    folder.mkdir(exist_ok=True)
    with temporary_file(folder) as path:
        path.write_bytes(content.getbuffer())
        final = folder / f"{checksum(path)}.h5"
        publish(path, final)
    return final


def intact(path: Path) -> bool:
    """Return whether a shard still has the checksum that it is named after."""
    return checksum(path) == path.stem


def mark_for_check(path: Path) -> None:
    """Make the next writer check this shard, by changing its modification time. This needs no lock."""
    with suppress(OSError):
        os.utime(path)


class Shard:
    """An open shard. HDF5 checks each chunk as it is read, so damage raises an error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._datasets: dict[str, h5py.Dataset | NDArray[Any]] = {}
        self._attributes: dict[tuple[str, str], Any] = {}
        with self._reading():
            # Shards never change, so they need no lock, which network file systems may lack.
            self._file = h5py.File(path, "r", locking=False, rdcc_nbytes=0)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise OrfkitError(
                f"{self.path}: missing. Copy it back, or run `orfkit extract` to compute it again."
            ) from error
        except PermissionError:
            raise
        except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
            mark_for_check(self.path)
            raise OrfkitError(
                f"{self.path}: damaged ({error}). Restore it from a copy, or run `orfkit extract` to compute it again."
            ) from error

    def read(self, name: str, rows: int | slice = slice(None)) -> NDArray[Any]:
        """Return some rows of a dataset, or by default all of them. Byte strings are decoded to text."""
        with self._reading():
            if name not in self._datasets:
                dataset = self._file[name]
                # Any read costs a whole chunk, so a dataset that fits in one chunk is kept in memory.
                self._datasets[name] = dataset[:] if dataset.nbytes <= CHUNK_BYTES else dataset
            source = self._datasets[name]
            values = np.array(source[rows]) if isinstance(source, np.ndarray) else np.asarray(source[rows])
            return np.char.decode(values, "utf-8").astype(str) if values.dtype.kind == "S" else values

    def attribute(self, name: str, key: str) -> Any:
        """Return the attribute `key` of the dataset `name`, decoded from JSON."""
        if (name, key) not in self._attributes:
            with self._reading():
                self._attributes[name, key] = json.loads(self._file[name].attrs[key])
        return self._attributes[name, key]

    def members(self, group: str) -> list[str]:
        """Return the names in an HDF5 group, or an empty list if there is no such group."""
        with self._reading():
            return list(self._file[group]) if group in self._file else []

    def datasets(self) -> dict[str, list[str]]:
        """Return the name of every dataset, with the names of its attributes."""
        items: dict[str, Any] = {}
        with self._reading():
            self._file.visititems(items.__setitem__)
            return {name: list(item.attrs) for name, item in items.items() if isinstance(item, h5py.Dataset)}

    def contour(self, name: str, row: int, vocabulary: Sequence[str] = ()) -> Contour:
        """Return one recording's contour. A `vocabulary` replaces the stored names of the log-probabilities."""
        columns = vocabulary if name == "log_probs" else ()
        group = f"contours/{name}"
        return Contour(
            values=self._ragged(f"{group}/values", f"{group}/offsets", row),
            names=tuple(columns or self.attribute(f"{group}/values", "names")),
            start=float(self.read(f"{group}/start", row)),
            shift=self.attribute(f"{group}/values", "shift"),
        )

    def frames(self, layer: int, row: int) -> Frames:
        """Return one layer's frames for the recording in `row`."""
        group = f"layers/{layer}"
        values = self._ragged(f"{group}/values", "offsets", row)
        if values.dtype != np.uint8:
            return Frames(values)
        return Frames(values, self.read(f"{group}/scale", row), self.read(f"{group}/offset", row))

    def table(self, group: str, row: int) -> dict[str, NDArray[Any]]:
        """Return the columns of the `words` or `spoken` table for the reading in `row`."""
        rows = slice(*self.read(f"{group}/offsets", slice(row, row + 2)))
        return {
            name: self.read(f"{group}/{name}", rows) for name in self.attribute(f"{group}/offsets", "columns")
        }

    def word_vectors(self, layer: int, row: int) -> Floats:
        """Return one layer's word vectors for the reading in `row`, as (rows of `spoken`, dim)."""
        rows = slice(*self.read("spoken/offsets", slice(row, row + 2)))
        return np.asarray(
            self.read(f"layers/{layer}/values", rows) * self.read(f"layers/{layer}/scale", rows)
        )

    def _ragged(self, values: str, offsets: str, row: int) -> NDArray[Any]:
        return self.read(values, slice(*self.read(offsets, slice(row, row + 2))))
