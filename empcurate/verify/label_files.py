"""Labels from a file, and the sheet that asks for those that it lacks."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection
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
from empcurate.verify.labels import Batch, Item, Label, LabelStore
from empcurate.verify.tasks import Task


class FileLabeller:
    """It is consulted only for the rows that are asked about."""

    source = "file"

    def __init__(
        self, location: str, task: Task, store: LabelStore, text_column: str | None
    ) -> None:
        self._task, self._store, self._text_column = task, store, text_column
        self.basis = task.fingerprint
        self._entries: dict[str, list[tuple[str, Label]]] = defaultdict(list)
        files = locate(location)
        for file in files:
            # Labels without an annotator belong to their file only if there are several.
            self._read(file, file.name if len(files) > 1 else "")
        closed = [batch for batch in store.batches("round") if batch.closed]
        asked = [item for item in store.items(*closed) if item.source == "file"]
        self._take(asked)  # a label that was corrected in the file
        for item in store.items(*closed):
            if item.source == "file" and (new := item.decision(1)) and new.label != item.verdict:
                store.decide(item, 1)

    def label(self, batch: Batch) -> None:
        self._take(self._store.items(batch))
        if self._store.try_close(batch, verifiers=1):
            return
        lacking = [item for item in self._store.items(batch) if not item.decision(1)]
        sheet = self._write_sheet(lacking)
        choices = " or ".join(choice.value for choice in self._task.choices)
        raise RunStopped(
            f"{len(lacking):,} row(s) have no label yet, or a tie; fill in {sheet} with {choices}, "
            "then run again with --labels on that file."
        )

    def _is_header(self, names: Collection[str]) -> object:
        return pick(names, ["label"]) and (
            pick(names, ["id"]) or column_of(names, self._text_column)
        )

    def _read(self, file: File, owner: str) -> None:
        table = read_table(file, self._is_header)
        if not self._is_header(table.columns):
            raise InputError(
                f"{file.name} should have the columns label, and id or text, but has "
                f"{listing(table.columns)}; rename them."
            )
        text_column = column_of(table.columns, self._text_column)
        for row in table:
            if isinstance(row, Broken):
                raise InputError(f"{row.detail}; correct that line.")
            try:
                row_id, text, said, who = map(row.text, ("id", text_column, "label", "annotator"))
                note = row.text("note")
            except BadRecord as fault:
                raise InputError(f"{row.origin}: {fault}; correct that line.") from None
            if not said:
                continue
            if not (label := self._task.read(said)):
                allowed = ", ".join(s for c in self._task.choices for s in (c.value, *c.spellings))
                raise InputError(f"{row.origin}: '{said[:40]}' is not a label; use {allowed}.")
            # The text decides where there is one, as ids such as 1, 2, 3 may be another file's.
            key = f"text {text_id(text)}" if text else row_id.removeprefix("'")
            self._entries[key].append((owner, Label(who.casefold(), "file", label, note)))

    def _take(self, items: list[Item]) -> None:
        found = []
        for item in items:
            by_text = self._entries.get(f"text {text_id(item.content.get('text', ''))}", [])
            entries = by_text + self._entries.get(item.row_id, [])
            unnamed: Counter[str] = Counter()
            for name, label in entries:
                unnamed[name] += not label.annotator
                who = label.annotator or f"{name}#{unnamed[name]}"
                found.append((item.id, Label(who, "file", label.label, label.note)))
        self._store.add(found, correct=True)

    def _write_sheet(self, items: list[Item]) -> Path:
        """A sheet that someone may have written in is never replaced."""
        text = io.StringIO(newline="")
        header = ["id", *items[0].content, "label", "annotator"]
        rows = (
            [_kept_as_text(i.row_id), *i.content.values(), "", "tie-break" * bool(i.votes)]
            for i in items
        )
        write_sheet(text, header, rows)
        data = text.getvalue().encode(ENCODING)
        paths = (self._store.path.with_name(f"{SHEET}-{n}.csv") for n in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        path.write_bytes(data)
        return path


def _kept_as_text(row_id: str) -> str:
    """A spreadsheet would round a long id that looks like a number, and it could not come back."""
    return f"'{row_id}" if re.fullmatch(r"(?=.{15})\d+(e\d+)?", row_id) else row_id
