"""When two statements are the same."""

import hashlib
import unicodedata

_QUOTES = str.maketrans(dict.fromkeys('"`‘’‚“”„«»', "'"))


def text_id(text: str) -> str:
    """An id that ignores case, spacing, quote style and end punctuation. It must never change."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("´", "'")).translate(_QUOTES)
    plain = "".join(text.casefold().split()).replace('"', "'").replace("`", "'")
    return hashlib.sha256(plain.rstrip(".!?,;:'").lstrip("'").encode()).hexdigest()[:20]
