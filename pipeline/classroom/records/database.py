"""Opening the records, and reading and writing them in transactions."""

import errno
import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.benchmarks import Benchmarks, CutOff
from orfkit.pipeline.paths import RECORDS_FILE, PathLike, is_hidden

RECORDS_FORMAT = 1
WAIT_SECONDS = 60  # How long a writer waits for another one.


class NotFound(OrfkitError):
    """The records hold no such pupil, reading or page."""


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Records:
    """One connection to the records in a folder. Each thread needs its own, and any number may be open."""

    def __init__(self, folder: PathLike, create: bool = False) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.path = self.folder / RECORDS_FILE
        if not self.path.exists():
            if not create:
                raise OrfkitError(
                    f"{folder}: no records here. Run `orfkit score` or `orfkit serve` first, or name another folder "
                    "with --records."
                )
            self._make_folder()
        with self._errors_explained():
            self._connection = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            # A change is on the disk before it is reported as saved, and deleted text is overwritten.
            self._connection.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            )
        version = self.value("PRAGMA user_version")
        if version == 0:
            self._make_tables()
        elif version > RECORDS_FORMAT:
            raise OrfkitError(f"{self.path}: a newer orfkit wrote these records. Upgrade orfkit.")

    def _make_folder(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(not is_hidden(path.name) for path in self.folder.iterdir()) and not self.path.exists():
            raise OrfkitError(
                f"{self.folder}: holds other files and no records. Give --records a new or empty folder."
            )
        self.folder.chmod(0o700)
        self.path.touch(0o600)

    def _make_tables(self) -> None:
        self.run("PRAGMA journal_mode = WAL")  # Readers then never wait for a writer.
        with self.transaction():
            if self.value("PRAGMA user_version") == 0:
                for statement in Path(__file__).with_name("schema.sql").read_text("utf-8").split(";\n"):
                    self.run(statement)
                for name in ("identity", "salt", "secret"):
                    self.set_setting(name, secrets.token_urlsafe(18))
                self.run(f"PRAGMA user_version = {RECORDS_FORMAT}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise OSError(
                    errno.ENOSPC, "the disk is full, or cannot be written", str(self.path)
                ) from error
            if kind.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise OSError(errno.EACCES, "cannot be opened for writing", str(self.path)) from error
            if kind.startswith("SQLITE_BUSY"):
                raise OrfkitError(
                    f"{self.path}: another program keeps it locked. Close that, and try again."
                ) from error
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise OrfkitError(
                    f"{self.path}: damaged ({error}). Put back a copy of its folder."
                ) from error
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Save everything that is written inside, or nothing. An inner transaction is part of the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def run(self, sql: str, *values: object) -> int:
        """Run a statement, and return the number of the last row that was inserted."""
        with self._errors_explained():
            return self._connection.execute(sql, values).lastrowid or 0

    def insert(self, table: str, **cells: object) -> int:
        """Add a row, and return its number."""
        return self.run(
            f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({', '.join('?' * len(cells))})",
            *cells.values(),
        )

    def update(self, table: str, id: int, **cells: object) -> None:
        self.run(
            f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in cells)} WHERE id = ?",
            *cells.values(),
            id,
        )

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._errors_explained():
            return self._connection.execute(sql, values).fetchall()

    def tuples(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Return rows without their column names, which is quicker for a whole programme's."""
        with self._errors_explained():
            cursor = self._connection.cursor()
            cursor.row_factory = None
            return cursor.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        """Return the first cell of a query's first row, or None if there are no rows."""
        return next(iter(self.column(sql, *values)), None)

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def get(self, table: str, id: int) -> sqlite3.Row:
        """Return the row with this number, or raise `NotFound`."""
        row = self.row(f"SELECT * FROM {table} WHERE id = ?", id) if abs(id) < 2**63 else None
        if row is None:
            raise NotFound(
                f"These records have no {table.removesuffix('s')} number {id}. It may have been erased."
            )
        return row

    def setting(self, name: str, default: object = None) -> Any:
        stored = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if stored is None else json.loads(stored)

    def set_setting(self, name: str, value: object) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", name, as_json(value))

    @cached_property
    def benchmarks(self) -> Benchmarks:
        return Benchmarks([CutOff(*row) for row in self.setting("benchmarks", [])])

    def set_benchmarks(self, cut_offs: list[CutOff]) -> None:
        self.set_setting("benchmarks", cut_offs)
        self.benchmarks = Benchmarks(cut_offs)

    def note_place(self, path: Path, kind: str) -> None:
        """Remember a "report" or a "cache" that holds these pupils."""
        self.run("REPLACE INTO places VALUES (?, ?)", str(path.resolve()), kind)

    def places(self, kind: str) -> list[Path]:
        return [Path(path) for path in self.column("SELECT path FROM places WHERE kind = ?", kind)]

    def wipe_deleted(self) -> None:
        """Rewrite the file and empty its journal, so that no byte of a deleted row is left."""
        self.run("VACUUM")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise OrfkitError(
                f"{self.path}: another program is reading it, so its journal still holds erased text. Close it."
            )
