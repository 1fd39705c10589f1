"""Layouts with an utterance, or a single exchange, in each row."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from empcurate.sources.formats.cells import BadRecord, Row, pick
from empcurate.sources.layouts.turns import dialogue, role_of, strategies_of
from empcurate.sources.records import Broken, Dialogue, Turn
from empcurate.sources.scratch import grouped
from empcurate.sources.settings import DialogueOptions
from empcurate.store.ids import digest

IDS = ("dialogue_id", "dialog_id", "conversation_id", "conv_id", "session_id", "chat_id", "id")
ROLES = ("role", "speaker", "from", "sender", "author")
TEXTS = ("text", "content", "utterance", "value", "message")
EMOTIONS = ("emotion", "emotion_type", "grouped_emotion")
STRATEGIES = ("strategy", "strategies")
_ORDERS = (
    *("turn", "turn_id", "turn_index", "turn_idx", "turn_number"),
    *("utterance_idx", "utterance_index", "order"),
)
_PAIRS = (
    ("empathetic_dialogues", "labels"),
    ("seeker_post", "response_post"),
    ("seeker", "supporter"),
    ("user", "assistant"),
    ("prompt", "response"),
    ("context", "response"),
    ("question", "answer"),
)


@dataclass(frozen=True, slots=True)
class Columns:
    """Where a table of utterances keeps what."""

    id: str
    role: str
    text: str
    order: str | None = None
    emotion: str | None = None
    strategy: str | None = None


def utterance_columns(names: Collection[str], options: DialogueOptions) -> Columns | None:
    """The columns of a plain table, if it has the three that it needs."""
    key = pick(names, (*IDS[:-1], "dialogue", "conversation", "id"), options.id_column)
    role = pick(names, ROLES, options.role_column)
    text = pick(names, TEXTS, options.text_column)
    if not (key and role and text):
        return None
    extras = pick(names, _ORDERS), pick(names, EMOTIONS), pick(names, STRATEGIES)
    return Columns(key, role, text, *extras)


def read_utterances(
    rows: Iterable[Row], columns: Columns, seeker_role: str | None
) -> Iterator[Dialogue | Broken]:
    """Gather each dialogue's rows, wherever they stand. A bad row spoils its whole dialogue."""
    file = ""

    def entries() -> Iterator[tuple[str, dict[str, Any]]]:
        nonlocal file
        for row in rows:
            file = row.file
            yield _entry(row, columns, seeker_role)

    for key, group in grouped(entries()):
        faults = [entry for entry in group if "fault" in entry]
        if faults:
            for entry in faults[: 1 if key else None]:  # rows without an id are no one dialogue
                detail = f"{file} line {entry['line']}: {entry['fault']}"
                yield Broken(key or entry["hash"], "broken_record", detail)
            continue
        origin = f"{file} line {group[0]['line']}"
        if columns.order:  # a numbered row that is there twice was said once
            distinct = {(x["order"], x["role"], x["text"]): x for x in group}
            group = sorted(distinct.values(), key=lambda entry: entry["order"])
        said = (Turn(x["role"], x["text"], tuple(x["labels"])) for x in group if x["role"])
        emotion = next((x["emotion"] for x in group if x["emotion"]), "")
        try:
            yield dialogue(said, key, emotion, origin)
        except BadRecord as fault:
            yield Broken(key, "broken_record", f"{origin}: {fault}")


def _entry(row: Row, columns: Columns, seeker_role: str | None) -> tuple[str, dict[str, Any]]:
    key = ""
    try:
        key = row.text(columns.id)
        if row.fault or not key:
            raise BadRecord(row.fault or f"{columns.id} is empty")
        if columns.text not in row.cells:
            raise BadRecord(f"the row has no {columns.text}")
        return key, {
            "line": row.line,
            "order": _number(row, columns.order) if columns.order else 0,
            "role": role_of(row.cells.get(columns.role), seeker_role),
            "text": row.text(columns.text),
            "emotion": row.text(columns.emotion),
            "labels": strategies_of(row.cells.get(columns.strategy or "")),
        }
    except BadRecord as fault:
        return key, {"line": row.line, "fault": str(fault), "hash": digest(row.cells)}


def _number(row: Row, column: str) -> float:
    text = row.text(column)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise BadRecord(f"{column} is {text[:40]!r} where a number was expected")
    return number


def pair_columns(names: Collection[str]) -> tuple[str, str] | None:
    """The seeker's and the supporter's column, in a table of single exchanges."""
    return next((pair for pair in _PAIRS if pair[0] in names and pair[1] in names), None)


def read_pair(row: Row, columns: tuple[str, str], id_column: str | None) -> Dialogue:
    """A row's exchange as a dialogue of two turns. Raises BadRecord."""
    said, reply = row.text(columns[0]), row.text(columns[1])
    if columns[0] == "empathetic_dialogues":  # Kaggle's copy wraps it as a prompt
        said = re.sub(r"^Customer ?:|Agent ?:$", "", said).strip()
    own_id = row.text(pick(row.cells, IDS, id_column))
    emotion = row.text(pick(row.cells, EMOTIONS))
    return dialogue([Turn("seeker", said), Turn("supporter", reply)], own_id, emotion, row.origin)
