"""A place on disk for results that arrive in any order and are read back in input order."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from empcurate.store.database import Database

T = TypeVar("T")
_BUFFER = 256


class Spool(Generic[T]):
    """Scratch data of one run. It is never read by a later one, so pickle is safe here."""

    def __init__(self, path: Path) -> None:
        table = "CREATE TABLE items (place INTEGER PRIMARY KEY, item BLOB)"
        self._db = Database(path, [table], "run the same command again")
        self._db.run("PRAGMA synchronous = OFF")
        self._waiting: list[tuple[int, bytes]] = []

    def __setitem__(self, place: int, item: T) -> None:
        self._waiting.append((place, pickle.dumps(item)))
        if len(self._waiting) >= _BUFFER:
            self._flush()

    def __getitem__(self, place: int) -> T:
        self._flush()
        [(blob,)] = self._db.run("SELECT item FROM items WHERE place = ?", place)
        item: T = pickle.loads(blob)
        return item

    def __iter__(self) -> Iterator[tuple[int, T]]:
        self._flush()
        for place, blob in self._db.stream("SELECT place, item FROM items ORDER BY place"):
            yield place, pickle.loads(blob)

    def close(self) -> None:
        self._db.close()

    def _flush(self) -> None:
        if self._waiting:
            self._db.run_many("REPLACE INTO items VALUES (?, ?)", self._waiting)
            self._waiting.clear()
