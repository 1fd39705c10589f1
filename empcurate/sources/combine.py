"""The files at a location as one source."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from empcurate.errors import InputError
from empcurate.sources.formats.files import File
from empcurate.sources.locations import SAMPLES
from empcurate.sources.records import Broken, Source
from empcurate.store.ids import digest

T = TypeVar("T")


def combine(files: tuple[File, ...], read_file: Callable[[File], Source[T]]) -> Source[T]:
    """Read each file in its own layout. An unusable one is a reject, unless all of them are."""
    parts: list[Source[T] | Broken] = []
    for file in files:
        try:
            parts.append(read_file(file))
        except InputError as error:
            parts.append(Broken(digest(file.name), "unusable_file", str(error)))
    usable = [part for part in parts if isinstance(part, Source)]
    if not usable:
        raise InputError(next(part.detail for part in parts if isinstance(part, Broken)))

    def read() -> Iterator[T | Broken]:
        for part in parts:
            yield from [part] if isinstance(part, Broken) else part

    formats = "+".join(sorted({part.format for part in usable}))
    licence = next((part.license for part in usable if part.license), None)
    return Source(formats, "mit" if files[0].name in SAMPLES else licence, files, read)


def require_one(records: Iterable[object], file: File, noun: str) -> None:
    """Refuse a file in which no record is usable. Reading stops at the first that is."""
    first = None
    for record in records:
        if not isinstance(record, Broken):
            return
        first = first or record
    if first is None:
        raise InputError(f"{file.name} holds no {noun}; give a file that has some.")
    raise InputError(f"{first.detail}, and the file has no usable {noun}; mend it and try again.")
