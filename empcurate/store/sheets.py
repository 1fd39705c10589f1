"""CSV that a spreadsheet opens as text."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import TextIO

ENCODING = "utf-8-sig"  # the mark tells Excel that it is UTF-8


def write_sheet(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Every text is quoted, so that a program which splits on ; or tabs finds no new cell."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(as_cell, header))
    writer.writerows(map(as_cell, row) for row in rows)


def as_typed(cell: str) -> str:
    """A cell of such a sheet, without the mark that kept it from being a formula."""
    return cell[1:] if as_cell(cell[1:]) == cell and cell else cell


def as_cell(cell: object) -> object:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, str) and (
        cell.lstrip()[:1] in tuple("=+-@＝＋－＠") or cell[:1] in ("\t", "\r")
    ):
        return f"'{cell}"
    return cell
