"""The examples that a run uses, and the split of each."""

from collections.abc import Iterable, Iterator

from empcurate.settings import LimitOptions
from empcurate.sources.layouts.dialogues import examples
from empcurate.sources.records import Broken, Dialogue, Example
from empcurate.sources.small_talk import opening_statement
from empcurate.store.ids import digest, sample_of, split_of


class Examples:
    """All of a source's examples, its first `limit`, or a `sample`, with the rejects on the way.

    Making it reads the input once, so a bad file is met before any call.
    """

    def __init__(
        self, source: Iterable[Dialogue | Broken], options: LimitOptions, seed: int, holdout: float
    ) -> None:
        self._source, self._limit = source, options.limit
        self._seed, self._holdout = seed, holdout
        self._groups = _Groups()
        self._sample: set[str] | None = None
        self.total = 0  # with the rejects
        if options.sample is None:
            count = sum(1 for _ in self._ids())
        else:
            self._sample = sample_of(self._ids(), options.sample, seed)
            count = len(self._sample)
        self.total += count

    def __iter__(self) -> Iterator[Example | Broken]:
        for item in examples(self._source, self._limit):
            if self._sample is None or isinstance(item, Broken) or item.id in self._sample:
                yield item

    def split_of(self, dialogue_id: str) -> str:
        """Dialogues that open with the same statement get the split that the least id draws.

        So one with an opening of its own, or whose group already agreed, keeps its own draw.
        """
        return split_of(self._groups.first(dialogue_id), self._holdout, self._seed)

    def _ids(self) -> Iterator[str]:
        """Each example's id. The rejects among them are counted."""
        for item in examples(self._grouped() if self._holdout else self._source, self._limit):
            if isinstance(item, Broken):
                self.total += 1
            else:
                yield item.id

    def _grouped(self) -> Iterator[Dialogue | Broken]:
        """The source's records. Each dialogue joins the group of those that open as it does."""
        openers: dict[str, str] = {}
        for record in self._source:
            if (
                isinstance(record, Dialogue)
                and record.reply_numbers()
                and (opening := opening_statement(record.turns))
            ):
                self._groups.join(record.id, openers.setdefault(digest(opening), record.id))
            yield record


class _Groups:
    """A union-find of dialogue ids. One id can join two openings, as when two files both use it."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def first(self, key: str) -> str:
        """The least id in the key's group."""
        path = []
        while key in self._parents:
            path.append(key)
            key = self._parents[key]
        self._parents.update(dict.fromkeys(path, key))
        return key

    def join(self, one: str, other: str) -> None:
        least, greatest = sorted((self.first(one), self.first(other)))
        if least != greatest:
            self._parents[greatest] = least
