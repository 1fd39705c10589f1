"""One input file as bytes or as text, and the limits on a record in it."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, cast

from empcurate.errors import InputError

MAX_RECORD = 4_000_000  # characters in a line, a row or a JSON record
MAX_DEPTH = 64  # levels of lists and objects
TOO_LARGE = f"the record is longer than {MAX_RECORD:,} characters"
TOO_DEEP = f"the record is nested more than {MAX_DEPTH} levels deep"
BLOCK = 1 << 16
TEXT_SUFFIXES = {".txt", ".md", ".markdown"}
TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}


def suffix_of(name: str) -> str:
    """A name's ending in lower case, looking through `.gz`."""
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class File:
    """`name` is what messages call it: its path inside the input, never an absolute one."""

    path: Path
    name: str
    data: bytes | None = field(default=None, repr=False)  # of a table in memory, which has no path

    def raw(self) -> io.BufferedReader:
        return (
            self.path.open("rb") if self.data is None else io.BufferedReader(io.BytesIO(self.data))
        )

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unpacked if it is gzip."""
        try:
            with self.raw() as stream:
                packed = stream.peek(2)[:2] == b"\x1f\x8b"
                yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if packed else stream
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"{self.name} cannot be read ({cause}); check that it is whole and readable."
            ) from error

    @cached_property
    def encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self.open() as stream:
            sample = _sample(stream)
        matches = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
        # Windows-1252 fits almost any bytes, and can outrank UTF-8 on a short text with a symbol.
        match = min(matches, key=lambda found: found.encoding == "cp1252", default=None)
        if match is None or str(match).count("\0", 0, 200) > 2:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx; "
                "save it as one of those."
            )
        return "utf_8_sig" if match.encoding == "utf_8" else match.encoding

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The file as text, with every kind of line end read as a newline."""
        with self.open() as raw, io.TextIOWrapper(raw, self.encoding, errors="replace") as stream:
            yield stream

    def lines(self) -> Iterator[tuple[int, str | None]]:
        """Numbered lines, with None for one that is over the limit."""
        with self.text() as stream:
            number = 0
            while line := stream.readline(MAX_RECORD + 1):
                number += 1
                if len(line) <= MAX_RECORD or line.endswith("\n"):
                    yield number, line.removeprefix("\ufeff")
                    continue
                yield number, None
                while line and not line.endswith("\n"):
                    line = stream.readline(BLOCK)


def _sample(stream: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, ending on a whole character."""
    first = block = stream.read(BLOCK)
    while block and block.isascii():
        block = stream.read(BLOCK)
    sample = bytearray(block)
    while not sample[-2:].isascii() and (more := stream.read(2)):
        sample += more
    return bytes(sample) or first


def checksum(files: Sequence[File]) -> str:
    """The SHA-256 of one file's bytes, or of several files' names and hashes."""
    hashes = []
    for file in files:
        with file.raw() as stream:
            hashes.append((file.name, hashlib.file_digest(stream, "sha256").hexdigest()))
    return hashes[0][1] if len(hashes) == 1 else hashlib.sha256(repr(hashes).encode()).hexdigest()
