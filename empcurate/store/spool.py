"""A list on disk, for results that arrive in any order and are read back in input order."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from empcurate.store.database import Database

T = TypeVar("T")
_BUFFER_BYTES = 2**18


class Spool(Generic[T]):
    """Scratch data of one run. It is never read by a later one, so pickle is safe here.

    A dataclass with slots pickles several times more slowly than one without.
    """

    def __init__(self, path: Path) -> None:
        table = "CREATE TABLE items (row_index INTEGER PRIMARY KEY, item BLOB)"
        self._db = Database(path, [table], "run the same command again")
        self._db.run("PRAGMA synchronous = OFF")
        self._waiting: list[tuple[int, bytes]] = []
        self._bytes = 0

    def __setitem__(self, index: int, item: T) -> None:
        self._waiting.append((index, pickle.dumps(item)))
        self._bytes += len(self._waiting[-1][1]) + 100
        if self._bytes >= _BUFFER_BYTES:
            self._flush()

    def __getitem__(self, index: int) -> T:
        self._flush()
        [(blob,)] = self._db.run("SELECT item FROM items WHERE row_index = ?", index)
        item: T = pickle.loads(blob)
        return item

    def __iter__(self) -> Iterator[tuple[int, T]]:
        self._flush()
        for index, blob in self._db.stream("SELECT row_index, item FROM items ORDER BY row_index"):
            yield index, pickle.loads(blob)

    def values(self) -> Iterator[T]:
        return (item for _, item in self)

    def close(self) -> None:
        self._db.close()

    def _flush(self) -> None:
        if self._waiting:
            self._db.run_many("REPLACE INTO items VALUES (?, ?)", self._waiting)
            self._waiting, self._bytes = [], 0
