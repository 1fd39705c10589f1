"""STRIDE-ED's reward: format × (1 + emotion + strategy), each term 0 or 1.

This file needs the standard library alone, so that a trainer can load it by its path.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

_FORMAT = re.compile(
    r"\s*<thinking>(.*)</thinking>\s*<answer>\s*listener:\s*\(([^()]*)\)(.*)</answer>\s*", re.DOTALL
)
_ONCE = (
    "<thinking>",
    "</thinking>",
    "<answer>",
    "</answer>",
    "<Summary>",
    "<Emotion>",
    "<Strategy>",
)
_EMOTION = re.compile(r"<Emotion>([^<\n]*)")


def read(completion: str) -> tuple[str, str, str] | None:
    """The emotion, the strategy and the reply, or None if the format is wrong."""
    if any(completion.count(tag) != 1 for tag in _ONCE) or not (
        found := _FORMAT.fullmatch(completion)
    ):
        return None
    thinking, strategy, reply = found.groups()
    emotion = _EMOTION.search(thinking)
    if not (emotion and "<Summary>" in thinking and "<Strategy>" in thinking and reply.strip()):
        return None
    return emotion[1], strategy, reply.strip()


def same(said: str, right: str) -> bool:
    """Whole words, in any case. An empty or partial answer is wrong, as is a list of guesses."""
    words = re.findall(r"\w+", said.casefold())
    return bool(words) and words == re.findall(r"\w+", right.casefold())


def stride_reward(completion: str, emotion: str, strategy: str) -> float:
    """0 for a wrong format, else 1 to 3. `strategy` is the row's main one."""
    parts = read(completion)
    return 1.0 + same(parts[0], emotion) + same(parts[1], strategy) if parts else 0.0


def trl_reward(
    prompts: Sequence[Any],
    completions: Sequence[Any],
    emotion: Sequence[str],
    strategies: Sequence[Sequence[str]],
    **_: Any,
) -> list[float]:
    """For TRL's GRPOTrainer, on the columns of `selected`. Completions are texts or messages."""
    texts = (each if isinstance(each, str) else each[-1]["content"] for each in completions)
    return list(map(stride_reward, texts, emotion, (names[0] for names in strategies)))


def compute_score(
    data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **_: Any
) -> float:
    """For verl. `ground_truth` has `emotion` and `strategy`, as a mapping or as its JSON."""
    truth = json.loads(ground_truth) if isinstance(ground_truth, str) else ground_truth
    return stride_reward(solution_str, truth["emotion"], truth["strategy"])
