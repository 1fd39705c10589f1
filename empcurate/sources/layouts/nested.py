"""Layouts with a whole dialogue in each record: `messages`, ShareGPT and ESConv."""

import ast
from collections.abc import Iterator
from typing import Any

from empcurate.sources.formats import jsonfile
from empcurate.sources.formats.cells import BadRecord, Row, listing, named, pick, text_of
from empcurate.sources.layouts.flat import EMOTIONS, IDS, ROLES, STRATEGIES, TEXTS
from empcurate.sources.layouts.turns import dialogue, role_of, strategies_of
from empcurate.sources.records import Dialogue, Turn
from empcurate.sources.settings import DialogueFormat, DialogueOptions

LISTS = (
    *("messages", "conversations", "conversation", "dialog", "dialogue"),
    *("turns", "utterances", "items"),
)
_TEXT_PARTS = (None, "text", "input_text", "output_text")


def recognise(row: Row) -> DialogueFormat | None:
    """The layout of a record that holds a list of messages; None for any other."""
    try:
        record, messages = _unpack(row)
    except BadRecord:
        return None
    keys = {key for message in messages if isinstance(message, dict) for key in named(message)}
    if not keys:
        return None
    if "dialog" in record and "emotion_type" in record:
        return "esconv"
    if {"conv_id", "situation", "emotion"} <= record.keys():
        return "empathetic_dialogues"
    return "sharegpt" if "from" in keys else "messages"


def read(row: Row, options: DialogueOptions) -> Dialogue:
    """A record's dialogue. Raises BadRecord."""
    record, messages = _unpack(row)
    own_id = text_of(record.get(pick(record, IDS, options.id_column) or ""))
    emotion = record.get(pick(record, EMOTIONS) or "")
    label = "" if isinstance(emotion, list | dict) else text_of(emotion)
    return dialogue(_utterances(messages, options), own_id, label, row.origin)


def _unpack(row: Row) -> tuple[dict[str, Any], list[Any]]:
    record = row.cells
    text = record.get("text")
    if pick(record, LISTS) is None and isinstance(text, str) and text.lstrip().startswith("{"):
        record = named(jsonfile.parse(text))  # ESConv on the Hub
    for name in LISTS:
        value = record.get(name)
        if isinstance(value, str) and value.lstrip().startswith("["):
            value = _list_in_cell(value.strip())
        if isinstance(value, list):
            return record, value
    raise BadRecord(f"expected a list of messages, found the fields {listing(record)}")


def _list_in_cell(text: str) -> Any:
    """A table's cell holds a list as JSON or, from pandas, as Python prints it."""
    if not text.startswith("[{'"):
        return jsonfile.parse(text)
    try:
        return ast.literal_eval(text.replace("}\n {", "}, {"))  # NumPy prints no commas
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise BadRecord("the list of messages is cut short or malformed") from None


def _utterances(messages: list[Any], options: DialogueOptions) -> Iterator[Turn]:
    for item in messages:
        if not isinstance(item, dict):
            raise BadRecord("a message is not an object with a role and a text")
        message = named(item)
        role_key = pick(message, ROLES, options.role_column)
        role = role_of(message[role_key] if role_key else None, options.seeker_role)
        text_key = pick(message, TEXTS, options.text_column)
        if role is None or (text_key is None and pick(message, ("tool_calls", "function_call"))):
            continue
        if text_key is None:
            raise BadRecord(f"a message has no text among its fields {listing(message)}")
        notes = message.get("annotation")
        labelled = message | named(notes) if isinstance(notes, dict) else message
        strategies = strategies_of(labelled.get(pick(labelled, STRATEGIES) or ""))
        yield Turn(role, _content(message[text_key]), strategies)


def _content(value: object) -> str:
    """A message's text, leaving out parts such as images, tool calls and reasoning."""
    texts = []
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, dict):
            fields = named(part)
            is_text = fields.get("type") in _TEXT_PARTS
            part = fields.get(pick(fields, TEXTS) or "") if is_text else None
        texts.append(text_of(part))
    return "\n".join(filter(None, texts))
