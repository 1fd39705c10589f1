"""How varied a set of texts is."""

import re
from collections.abc import Iterable

SAMPLE = 20_000  # Distinct-n falls as a corpus grows, so it is taken on at most this many texts
_WORD = re.compile(r"[\w']+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def distinct(texts: Iterable[str]) -> dict[str, float | None]:
    """Distinct-1, -2 and -3: the share of word n-grams that are not repeats."""
    split = [words(text) for text in texts]
    shares = {}
    for n in (1, 2, 3):
        grams = [tuple(w[start : start + n]) for w in split for start in range(len(w) - n + 1)]
        shares[str(n)] = round(len(set(grams)) / len(grams), 4) if grams else None
    return shares
