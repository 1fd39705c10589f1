"""Masking personal data that has a fixed shape. Names and street addresses are not found."""

import re
from collections import Counter
from typing import Any

_HINT = re.compile(r"[@\d]|://|www\.", re.IGNORECASE)
_TIME = re.compile(r"time|date|created|updated|posted|utc|_at$|^ts$")
_KINDS = {
    "URL": r"(?i:https?://|\bwww\.)[^\s<>\"]*[^\s<>\".,;:!?)]",
    "EMAIL": r"(?<![\w.+'-])[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d_]{2,}",
    "HANDLE": r"(?<![\w@])@[A-Za-z_]\w{2,29}\b",
    "IBAN": r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?\b",
    "CARD": r"\b(?:\d{4}(?:[ -]?\d{4}){3}|3[47]\d{2}[ -]?\d{6}[ -]?\d{5})\b",
    "SSN": r"\b\d{3}-\d{2}-\d{4}\b",
    "IP": r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}\b(?!\.\d)",
    "PHONE": r"(?<![\w$€£.,/-])(?:"
    r"\+\d(?:[ .()-]{0,2}\d){7,14}"  # international
    r"|(?:1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[ .-]?)\d{3}[ .-]?\d{4}"  # North American
    r"|\(?0\d(?:[ )]{0,2}\d){8,10}|0\d{2,4}-\d{3,4}-?\d{3,4}"  # national, with a leading zero
    r"|\d{3}-(?!\d{2}00)\d{4}"  # local; 500-1000 is a range
    r")\b",
}
_PATTERN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))


def mask(text: str, found: Counter[str] | None = None) -> str:
    """Replace each by its kind, as in [EMAIL], and count them in `found`."""

    def replace(match: re.Match[str]) -> str:
        if found is not None:
            found[str(match.lastgroup).lower()] += 1
        return f"[{match.lastgroup}]"

    return _PATTERN.sub(replace, text) if _HINT.search(text) else text


def mask_row(value: Any, found: Counter[str]) -> Any:
    """Every text in a row, at any depth, except its ids and times."""
    if isinstance(value, str):
        return mask(value, found)
    if isinstance(value, list):
        return [mask_row(item, found) for item in value]
    if isinstance(value, dict):
        return {k: item if _exempt(k, item) else mask_row(item, found) for k, item in value.items()}
    return value


def _exempt(column: str, value: Any) -> bool:
    """An id, or a time in seconds, which has as many digits as a phone number."""
    is_time = isinstance(value, str) and value.isdigit() and _TIME.search(column)
    return column == "id" or column.endswith("_id") or bool(is_time)
