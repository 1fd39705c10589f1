"""Figures of quality as text, for the terminal, the card and the report alike."""

from collections.abc import Iterator, Mapping
from typing import Any

HEADER = "measure", "value", "95% interval", "rows"
# In the order of showing: a measure's key, its name, and its decimals.
_MEASURES = [
    ("crs", "CRS: noise ignored, %", 1),
    ("use_rate", "Helpful documents used, %", 1),
    ("unhelpful_ignored", "Unhelpful retrievals ignored, %", 1),
    ("format_accuracy", "Format right, %", 1),
    ("emotion_accuracy", "Emotion right, %", 1),
    ("strategy_accuracy", "Strategy right, %", 1),
    ("reward", "Reward, 0 to 3", 2),
    ("unparsable", "Unparsable answers, %", 1),
    ("gating_f1", "Gating F1, %", 1),
    ("gating_unparsable", "Unparsable profiles, %", 1),
    *((key, f"{key.capitalize()}, 1 to 5", 2) for key in ("empathy", "utility", "coherence")),
    ("robustness", "Robustness, 1 to 5", 2),
    ("eusi", "EUSI, 1 to 5", 2),
    ("win_rate", "Wins against the rival, %", 1),
    ("tie_rate", "Ties, %", 1),
    ("loss_rate", "Losses, %", 1),
    ("bleu", "BLEU-4", 2),
    ("rouge_l", "ROUGE-L", 1),
    ("similarity", "Embedding similarity", 3),
    *((f"distinct_{n}", f"Distinct-{n}", 3) for n in (1, 2, 3)),
    ("length", "Length, words", 1),
    ("perplexity", "Perplexity of the real reply", 1),
]


def bound_text(share: float) -> str:
    """A lower bound is rounded down."""
    return f"{int(share * 1000) / 10}%"


def measure_rows(counts: Mapping[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    """None for a step that is no evaluation."""
    for key, name, decimals in _MEASURES:
        if size := counts.get("sizes", {}).get(key):
            interval = " to ".join(f"{end:,.{decimals}f}" for end in counts["intervals"][key] or [])
            yield name, f"{counts[key]:,.{decimals}f}", interval, f"{size:,}"
