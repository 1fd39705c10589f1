"""Labels from files, and the sheets that ask for those that they lack."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from empcurate.curate.duplicates import text_id
from empcurate.errors import InputError, RunStopped
from empcurate.sources.cells import BadRecord, listing, pick
from empcurate.sources.files import File
from empcurate.sources.locations import locate
from empcurate.sources.records import Broken
from empcurate.sources.statements import column_of
from empcurate.sources.tables import read_table
from empcurate.store.sheets import ENCODING, write_sheet
from empcurate.store.step import SHEET
from empcurate.verify.labels import TIE_BREAK, Batch, Item, Label, LabelStore
from empcurate.verify.tasks import Task


@dataclass(frozen=True, slots=True)
class _Entry:
    owner: str  # of a label without an annotator
    label: Label
    item: str  # the item that a sheet asked about


class FileLabeller:
    """It is consulted only for the rows that are asked about."""

    source = "file"

    def __init__(
        self,
        locations: Collection[str],
        folder: Path,
        task: Task,
        store: LabelStore,
        text_column: str | None,
    ) -> None:
        self._task, self._store, self._text_column = task, store, text_column
        self._folder, self.basis = folder, task.fingerprint
        self._stem = SHEET if task.name == "empathy" else f"{SHEET}-{task.name}"
        self._entries: dict[str, list[_Entry]] = defaultdict(list)
        for file, owner in self._files(locations):
            self._read(file, owner)
        self._keys = {str(item.id): _keys(item) for item in store.items(*store.batches())}
        closed = [batch for batch in store.batches("round") if batch.closed]
        asked = [item for item in store.items(*closed) if item.source == "file"]
        self._take(asked)  # a label that was corrected in the file
        for item in store.items(*closed):
            if item.source == "file" and (new := item.decision(1)) and new.label != item.verdict:
                store.decide(item, 1)

    def label(self, batch: Batch) -> None:
        self._keys |= {str(item.id): _keys(item) for item in self._store.items(batch)}
        self._take(self._store.items(batch))
        if self._store.try_close(batch, verifiers=1):
            return
        lacking = [item for item in self._store.items(batch) if not item.decision(1)]
        sheet = self._write_sheet(lacking)
        choices = " or ".join(choice.value for choice in self._task.choices)
        raise RunStopped(
            f"{len(lacking):,} row(s) have no label yet, or a tie; fill in {sheet} with {choices}, "
            "save it there, and run the same command again."
        )

    def _files(self, locations: Collection[str]) -> Collection[tuple[File, str]]:
        """Those that were named, then the folder's own sheets, each once and with its owner."""
        found: dict[Path, tuple[File, str]] = {}
        for files in map(locate, locations):
            for file in files:
                # Labels without an annotator belong to their file only in a folder of several.
                found.setdefault(file.path.resolve(), (file, file.name if len(files) > 1 else ""))
        for path in sorted(self._folder.glob(f"{self._stem}-[0-9]*")):
            if path.suffix.lower() in (".csv", ".xlsx"):
                found.setdefault(path.resolve(), (File(path, path.name), ""))
        return found.values()

    def _text_in(self, names: Collection[str]) -> str | None:
        """--text-column names the pool's column, which a file of labels need not share."""
        return column_of(names, self._text_column) or column_of(names)

    def _is_header(self, names: Collection[str]) -> object:
        return pick(names, ["label"]) and (pick(names, ["id"]) or self._text_in(names))

    def _read(self, file: File, owner: str) -> None:
        table = read_table(file, self._is_header)
        if not self._is_header(table.columns):
            raise InputError(
                f"{file.name} should have the columns label, and id or text, but has "
                f"{listing(table.columns)}; rename them."
            )
        columns = "id", self._text_in(table.columns), "label", "annotator", "note", "item"
        for row in table:
            if isinstance(row, Broken):
                raise InputError(f"{row.detail}; correct that line.")
            try:
                row_id, text, said, who, note, item = map(row.text, columns)
            except BadRecord as fault:
                raise InputError(f"{row.origin}: {fault}; correct that line.") from None
            if not said:
                continue
            if not (label := self._task.read(said)):
                allowed = ", ".join(s for c in self._task.choices for s in (c.value, *c.spellings))
                raise InputError(f"{row.origin}: '{said[:40]}' is not a label; use {allowed}.")
            # The text decides where there is one, as ids such as 1, 2, 3 may be another file's.
            key = f"text {text_id(text)}" if text else row_id.removeprefix("'")
            found = Label(who.casefold(), "file", label, note)
            self._entries[key].append(_Entry(owner, found, item.removesuffix(".0")))

    def _take(self, items: list[Item]) -> None:
        found = []
        for item in items:
            unnamed: Counter[str] = Counter()
            for entry in self._about(item):
                unnamed[entry.owner] += not entry.label.annotator
                who = entry.label.annotator or f"{entry.owner}#{unnamed[entry.owner]}"
                found.append((item.id, replace(entry.label, annotator=who)))
        self._store.add(found, correct=True)

    def _about(self, item: Item) -> Iterator[_Entry]:
        """A sheet's answer is for the item that it asked about, so a row that comes up in both a
        round and the audit is asked twice. In another folder, the answer is for the row."""
        for key in _keys(item):
            for entry in self._entries.get(key, []):
                if entry.item == str(item.id) or key not in self._keys.get(entry.item, ()):
                    yield entry

    def _write_sheet(self, items: list[Item]) -> Path:
        """A sheet that someone may have written in is never replaced."""
        text = io.StringIO(newline="")
        header = ["id", *items[0].content, "label", "annotator", "item"]
        rows = (
            [_kept_as_text(i.row_id), *i.content.values(), "", TIE_BREAK * bool(i.votes), i.id]
            for i in items
        )
        write_sheet(text, header, rows)
        data = text.getvalue().encode(ENCODING)
        paths = (self._folder / f"{self._stem}-{n}.csv" for n in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        path.write_bytes(data)
        return path


def _keys(item: Item) -> tuple[str, str]:
    return f"text {text_id(item.content.get('text', ''))}", item.row_id


def _kept_as_text(row_id: str) -> str:
    """A spreadsheet would round a long id that looks like a number, and it could not come back."""
    return f"'{row_id}" if re.fullmatch(r"(?=.{15})\d+(e\d+)?", row_id) else row_id
