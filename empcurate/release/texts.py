"""What a row says, whichever table it is from."""

from collections.abc import Mapping
from typing import Any

from empcurate.care.forms import conversation_of, response_of
from empcurate.sources.history import turns_of
from empcurate.store.manifest import Manifest


def training_tables(manifest: Manifest) -> list[str]:
    """Each method's most finished tables."""
    names = set(manifest.table_names())
    names -= {"statements"} if "verified" in names else set()
    names -= {"annotations"} if "mix" in names else set()
    order = "sft", "dpo", "statements", "verified", "annotations", "selected", "mix", "articles"
    return [name for name in order if name in names]


def exchange_of(table: str, row: Mapping[str, Any]) -> tuple[list[str], str]:
    """The turns that lead up to a row's supporter text, and that text."""
    if table in ("statements", "verified", "articles"):
        return [], row["text"]
    if table in ("sft", "dpo"):
        target = row["completion" if table == "sft" else "chosen"][0]["content"]
        history, reply = conversation_of(row["prompt"]), response_of(target)
    else:
        history, reply = row["history" if table == "eval" else "context"], row["reply"]
    return [turn.text for turn in turns_of(history)], reply
