"""`edit`: take corrections, drops and restorations from a table's exported CSV."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from empcurate.errors import InputError
from empcurate.review.commands import EditSettings
from empcurate.review.editor import Editor, Found
from empcurate.sources.formats.cells import normal_name, text_of
from empcurate.sources.formats.tables import read_table
from empcurate.sources.locations import locate
from empcurate.sources.records import Broken
from empcurate.store.edits import Edit, record
from empcurate.store.folder import Folder
from empcurate.store.result import Result
from empcurate.store.sheets import as_typed
from empcurate.tables import Row, declared

ACTIONS = "drop", "restore", "undo"
_YES, _NO = ("yes", "y", "x", "1", "true"), ("", "no", "n", "0", "false", "keep")
_AT_ONCE = 20_000  # rows of the file


def edit(settings: EditSettings) -> Result:
    folder = Folder(settings.dataset)
    folder.check_fresh(settings.table)
    sheet = _Sheet(Editor(folder.path), settings.table)
    rows = _rows(settings)
    while batch := list(islice(rows, _AT_ONCE)):
        sheet.compare(batch)
    if not sheet.splits:
        raise InputError(
            f"No id in the file is one of the table '{settings.table}'; check --table, and start "
            "from `empcurate export --format csv`."
        )
    batches = folder.batches(settings.table, columns=["id"], size=65536)
    ids = (key for split, b in batches if split in sheet.splits for key in b["id"].to_pylist())
    missing = [key for key in ids if key not in sheet.seen]
    if settings.drop_missing and settings.table != "rejects":
        for found in sheet.editor.find(settings.table, missing).values():
            sheet.add("dropped", [found.edit("drop", {})])
        missing = []
    if not settings.dry_run:
        record(folder.path, sheet.actions, sheet.undone)
        folder = Folder(folder.path)  # which writes them into the shards
    counts = {name: sheet.counts[name] for name in ("corrected", "dropped", "restored", "undone")}
    return Result(
        folder.path,
        {
            **({"dry_run": True} if settings.dry_run else {}),
            "table": settings.table,
            **counts,
            "skipped": sheet.skipped,
            "not_in_file": len(missing),
            "rows": folder.count(settings.table),
        },
    )


def _rows(settings: EditSettings) -> Iterator[dict[str, str]]:
    for file in locate(settings.from_, settings.encoding):
        table = read_table(file, lambda names: "id" in map(normal_name, names))
        if "id" not in map(normal_name, table.columns):
            raise InputError(f"{file.name} has no column id; keep that of the exported CSV.")
        for row in table:
            if isinstance(row, Broken):
                raise InputError(f"A row cannot be read ({row.detail}); correct it.")
            yield {normal_name(name): _text(cell) for name, cell in row.cells.items()}


def _text(cell: object) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell)
    return as_typed(text_of(cell)).replace("\r\n", "\n")


class _Sheet:
    """What a file asks for. Nothing is recorded until all of it has been read."""

    def __init__(self, editor: Editor, table: str) -> None:
        self.editor, self._table = editor, table
        self._editable = editor.editable(table)
        self.actions: list[list[Edit]] = []
        self.undone: list[int] = []
        self.counts: Counter[str] = Counter()
        self.skipped: dict[str, str] = {}  # why, by id
        self.seen: set[str] = set()
        self.splits: set[str] = set()

    def add(self, outcome: str, edits: list[Edit]) -> None:
        self.actions.append(edits)
        self.counts[outcome] += 1

    def compare(self, rows: list[dict[str, str]]) -> None:
        found = self.editor.find(self._table, [cells.get("id", "") for cells in rows])
        changes = {}
        for cells in rows:
            key, action = cells.get("id", ""), self._action(cells)
            if key in self.seen and self._table != "rejects":
                raise InputError(f"The id {key} is in the file twice; keep one of its rows.")
            self.seen.add(key)
            self.splits.update([found[key].split] if key in found else [])
            earlier = self.editor.actions_on(self._table, key)
            if action == "undo":
                self.undone += earlier
                self.counts["undone"] += bool(earlier)
            elif key not in found:
                self.skipped[key] = "the table has no such row"
            elif self._table == "rejects":
                if action == "restore" and not earlier:
                    self.add("restored", [self.editor.restoration(found[key])])
            elif not found[key].now.is_dropped:
                differing = self._differing(found[key], cells)
                if built := differing.keys() & declared(self._table).built.keys():
                    self.skipped[key] = (
                        f"its {min(built)} differs: either the row has changed since the export, "
                        "or that column was edited, which is built from the others"
                    )
                elif action == "drop":
                    self.add("dropped", [found[key].edit("drop", {})])
                elif differing:
                    changes[key] = differing
        for edits in self.editor.corrections(self._table, changes):
            self.add("corrected", edits)

    def _action(self, cells: dict[str, str]) -> str | None:
        """From a column `action`, or from a mark in one that has an action's name."""
        own = {normal_name(name) for name in self._editable}
        marks = {k: cells.get(k, "").lower() for k in ("action", *ACTIONS) if k not in own}
        said = {name if mark in _YES else mark for name, mark in marks.items() if mark not in _NO}
        allowed = ("restore", "undo") if self._table == "rejects" else ("drop", "undo")
        if len(said) > 1 or said - {*allowed}:
            raise InputError(
                f"Row {cells.get('id')}: an action is {' or '.join(allowed)}; correct it."
            )
        return next(iter(said), None)

    def _differing(self, found: Found, cells: dict[str, str]) -> Row:
        """A cell that is as the step wrote it changes nothing, so an old export undoes no edit."""
        differing = {}
        for each in self.editor.schema(self._table):
            if (cell := cells.get(normal_name(each.name))) is not None:
                known = found.written.get(each.name), (found.now.row or {}).get(each.name)
                value = _value(cell, each.type)
                if not any(_same(value, old) or cell == str(old) for old in known):
                    differing[each.name] = value
        return differing


def _value(cell: str, kind: pa.DataType) -> Any:
    if not cell or pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return cell or None
    try:
        return json.loads(cell if pa.types.is_nested(kind) else cell.lower().replace(",", "."))
    except ValueError:
        return cell


def _same(new: Any, old: Any) -> bool:
    """But for what a spreadsheet does by itself: it rounds numbers, and trims texts."""
    if isinstance(new, int | float) and isinstance(old, float):
        return math.isclose(new, old, rel_tol=1e-4, abs_tol=1e-6)
    if isinstance(old, str):
        return bool((new or "") == old.replace("\r\n", "\n").strip())
    return bool(new == json.loads(json.dumps(old, default=str)))
