"""The SQLite catalogue: its schema, its format version, and transactions on it."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vedute.errors import VeduteError

FORMAT_VERSION = 1
_PATIENCE_S = 900  # a writer waits out a long export before it commits, and new readers wait behind it

# A content is the bytes of a file, known by 63 bits of their hash. Paths are blobs, since they need not be text.
_SCHEMA = f"""
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE sources (source INTEGER PRIMARY KEY, location BLOB NOT NULL UNIQUE, exclude TEXT NOT NULL);
CREATE TABLE files (
    file INTEGER PRIMARY KEY, source INTEGER NOT NULL, relative BLOB NOT NULL,
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, sidecars TEXT NOT NULL, sidecar_stamp TEXT NOT NULL,
    content INTEGER, problem TEXT, is_fatal INTEGER NOT NULL DEFAULT 0, metadata TEXT, warnings TEXT,
    UNIQUE (source, relative));
CREATE INDEX files_by_content ON files (content);
CREATE TABLE annotations (
    document BLOB NOT NULL, file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, metadata TEXT NOT NULL,
    PRIMARY KEY (file, document)) WITHOUT ROWID;
CREATE TABLE contents (
    content INTEGER PRIMARY KEY, size INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
    is_lossless INTEGER NOT NULL, is_raw INTEGER NOT NULL, metadata TEXT NOT NULL,
    is_compared INTEGER NOT NULL DEFAULT 0, is_searched INTEGER NOT NULL DEFAULT 0, mask TEXT NOT NULL DEFAULT '');
CREATE TABLE holdings (
    channel TEXT NOT NULL, content INTEGER NOT NULL, shard TEXT, slot INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (channel, content)) WITHOUT ROWID;
CREATE TABLE lookalikes (a INTEGER NOT NULL, b INTEGER NOT NULL, is_copy INTEGER, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE TABLE pairs (
    a INTEGER NOT NULL, b INTEGER NOT NULL, is_tried INTEGER NOT NULL, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE INDEX pairs_waiting ON pairs (a, b) WHERE NOT is_tried;
CREATE TABLE edges (
    a INTEGER NOT NULL, b INTEGER NOT NULL, inliers INTEGER NOT NULL, similarity REAL NOT NULL,
    extent INTEGER NOT NULL, round INTEGER NOT NULL, likeness REAL NOT NULL, features BLOB NOT NULL, UNIQUE (a, b));
CREATE INDEX edges_by_b ON edges (b);
CREATE INDEX edges_in_doubt ON edges (extent) WHERE extent > 0;
CREATE TABLE photos (
    number INTEGER PRIMARY KEY, photo TEXT NOT NULL UNIQUE, path BLOB NOT NULL, content INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, lat REAL, lon REAL, taken TEXT, taken_utc TEXT,
    owner TEXT, title TEXT, camera TEXT, tags TEXT NOT NULL, scene INTEGER, duplicate_of TEXT);
CREATE INDEX photos_by_content ON photos (content);
CREATE TABLE marks (content INTEGER PRIMARY KEY, photo TEXT NOT NULL, mark TEXT NOT NULL, turn INTEGER NOT NULL);
CREATE TABLE forgotten (content INTEGER PRIMARY KEY);
PRAGMA user_version = {FORMAT_VERSION};
"""


AMONG = "IN (SELECT value FROM json_each(?))"  # takes `listed`, which has no limit on its length


def listed(numbers: Iterable[int]) -> str:
    return json.dumps([int(number) for number in numbers])


def empty_catalogue() -> bytes:
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        return database.serialize()


class Catalogue:
    """Each thread gets its own connection. The journal is the default one: WAL fails on network and read-only disks."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        [(version,)] = self.rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise VeduteError(
                f"{path.parent} has format version {version}, and this vedute reads up to version {FORMAT_VERSION}; "
                "upgrade vedute to open it"
            )
        if version < 1:
            raise VeduteError(f"{path} is not a vedute catalogue")

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            if not hasattr(self._local, "database"):
                self._local.database = sqlite3.connect(self._path, _PATIENCE_S, isolation_level=None)
                self._local.database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            yield self._local.database
        except sqlite3.DatabaseError as error:
            raise VeduteError(f"cannot use {self._path}: {error}") from error

    def close(self) -> None:
        if database := self._local.__dict__.pop("database", None):
            database.close()

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._database() as database:
            return database.execute(query, values).fetchall()

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def array(self, query: str, dtype: DTypeLike) -> NDArray[Any]:
        """The rows as an array, without holding them all as Python objects."""
        with self._database() as database:
            return np.fromiter(database.execute(query), dtype)

    def each(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._database() as database:
            database.executemany(statement, rows)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """See one state of the collection, whatever a writer does meanwhile."""
        with self._transaction("DEFERRED"):
            yield

    @contextlib.contextmanager
    def writing(self, *, outdates: bool = True) -> Iterator[None]:
        """Change all or nothing. If anything does change, what was published is marked as out of date."""
        with self._transaction("IMMEDIATE") as database:
            before = database.total_changes
            yield
            if outdates and database.total_changes != before:
                self.put("is_published", False)

    @contextlib.contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        with self._database() as database:
            if database.in_transaction:
                yield database
                return
            database.execute(f"BEGIN {kind}")
            with database:
                yield database

    def get(self, name: str, default: Any = None) -> Any:
        found = self.column("SELECT value FROM state WHERE name = ?", name)
        return json.loads(found[0]) if found else default

    def put(self, name: str, value: Any) -> None:
        self.rows(
            "INSERT INTO state VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value != excluded.value",
            name,
            json.dumps(value),
        )
