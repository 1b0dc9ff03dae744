"""Who is to be erased, in the terms that the records, the caches and old tables each know her by."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.cache.files import checksum
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import Pupil, Register, is_same_child, pupil_called
from orfkit.pipeline.corpus.reader_names import ID_COLUMNS, NAME_COLUMNS, Reader, name_key
from orfkit.pipeline.paths import own_recording, sound_copy

Place = tuple[str, float, float]  # An audio path, with the start and end of a segment in it.


def row_names(row: Mapping[str, str]) -> set[str]:
    """Return the `name_key` of each whole name or id that a row gives its reader."""
    cells = [row.get(column, "") for column in (*NAME_COLUMNS, *ID_COLUMNS)]
    return set(map(name_key, [*cells, Reader.of(row).name])) - {""}


@dataclass
class Sought:
    """The children and recordings to erase. Only whole cells are ever compared, so "Ann" never finds "Anna"."""

    ids: set[str]  # Of rows.
    paths: set[Path]
    # Each name or id that stands for one child alone, with who she is if the records know her.
    names: dict[str, Reader | None] = field(default_factory=dict)
    pupils: list[Pupil] = field(default_factory=list)
    readings: set[int] = field(default_factory=set)
    # These came in as theirs, and are now other children's.
    once_theirs: set[int] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)  # Of their audio.
    kept_keys: set[str] = field(default_factory=set)  # Of audio that the records give to other pupils.
    # Where the records and old tables say that their audio was.
    places: set[Place] = field(default_factory=set)
    in_records: set[object] = field(default_factory=set)  # The names, ids and paths that the records know.

    def is_named_in(self, row: Mapping[str, str]) -> bool:
        """Return whether a row of a manifest or of a result names one of the children."""
        key = Reader.of(row).key
        for name in row_names(row) & self.names.keys():
            known = self.names[name]
            if known is None or all(a == b for a, b in zip(key[:3], known[:3], strict=True) if a and b):
                return True
        return bool(key.code and key.name) and any(
            key[:2] == pupil.reader.key[:2] and is_same_child(key, pupil.reader.key) for pupil in self.pupils
        )

    def look_up(self, records: Records, typed_names: Sequence[str]) -> None:
        """Add what the records know of these names, and of the ids and paths."""
        register = Register(records)
        for typed in typed_names:
            if pupil := pupil_called(records, typed):
                self.pupils.append(pupil)
                self.in_records.add(name_key(typed))
                self.names[name_key(typed)] = pupil.reader.key
                for reader in (pupil.reader, *pupil.former):
                    if reader.name and all(
                        other.id == pupil.id for other in register.find(Reader(name=reader.name))
                    ):
                        self.names[name_key(reader.name)] = reader.key
        pupils = {pupil.id for pupil in self.pupils}
        by_id: dict[str, set[tuple[int, str]]] = {}
        for row in records.rows(
            "SELECT id, audio, label, file, readings.pupil AS given, results.pupil, known, results.details "
            "FROM readings JOIN results ON reading = id "
            "JOIN (SELECT id AS pupil_id, known FROM pupils) ON pupil_id = results.pupil"
        ):
            path = Path(row["file"]).resolve() if self.paths else None
            if row["pupil"] in pupils or row["label"] in self.ids or path in self.paths:
                self.add_reading(records, row["id"])
                self.in_records |= {row["label"], path} & {*self.ids, *self.paths}
                by_id.setdefault(row["label"], set()).add((row["pupil"] * row["known"], row["file"]))
            elif row["given"] in pupils:
                # The records keep it for the other child, but the caches know it only by the erased one's name.
                self.once_theirs.add(row["id"])
                self.keys.add(row["audio"])
            elif row["known"] or self._is_a_namesake(Reader.of(json.loads(row["details"])).key):
                self.kept_keys.add(row["audio"])
        for id in self.ids & by_id.keys():
            owners, files = zip(*by_id[id], strict=True)
            if len(set(files)) > 1 and (len(set(owners)) > 1 or 0 in owners):
                raise several_recordings(id, files)

    def _is_a_namesake(self, key: Reader) -> bool:
        """Return whether the reader of a recording with no pupil has a pupil's name, but is in another class."""
        known = self.names.get(key.name)
        return known is not None and not is_same_child(key, known)

    def add_reading(self, records: Records, id: int) -> None:
        """Add a reading, with the keys that its audio has in any cache: the original's, and its copies'."""
        row = records.get("readings", id)
        self.readings.add(id)
        self.keys.add(row["audio"])
        self.places.add((row["file"], row["segment_start"], row["segment_end"]))
        for name in (sound_copy(id), own_recording(id)):
            if (path := records.folder / name).exists():
                self.keys.add(checksum(path))

    def check_one_child_each(self, tables: Iterable[Sequence[Mapping[str, str]]]) -> None:
        """Raise `OrfkitError` if a name that the records do not know is that of two children in these tables."""
        seen: dict[str, dict[Reader, Reader]] = {
            name: {} for name, known in self.names.items() if known is None
        }
        for rows in tables:
            own: dict[str, dict[Reader, Reader]] = {name: {} for name in seen}
            for row in rows:
                for name in row_names(row) & seen.keys():
                    own[name][Reader.of(row).key] = Reader.of(row)
            for name, readers in own.items():
                _check_alike(name, readers)
                # From one table to the next, a child may have moved to another class.
                seen[name] |= {key._replace(class_name=""): reader for key, reader in readers.items()}
                _check_alike(name, seen[name])


def _check_alike(name: str, readers: Mapping[Reader, Reader]) -> None:
    for one, other in combinations(readers, 2):
        differ = any(a and b and a != b for a, b in zip(one, other, strict=True))
        if differ and not is_same_child(one, other):
            raise OrfkitError(
                f"'{name}' fits both {readers[one]} and {readers[other]}, so nothing was erased. Give her id, or "
                "each of her recordings as --id or --file."
            )


def several_recordings(id: str, paths: Iterable[str]) -> OrfkitError:
    listed = "".join(f"\n  {path}" for path in sorted(set(paths)))
    return OrfkitError(
        f"--id {id}: stands for several recordings, so nothing was erased. Give --file one of:{listed}"
    )
