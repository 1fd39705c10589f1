"""The text that a STRIDE-ED student learns."""

import re
from collections.abc import Mapping
from typing import Any

_ROLE = "You are the listener in a supportive conversation. "
_ANSWER = "<answer>listener: (strategy) your reply</answer>"
_SYSTEM = {
    True: f"{_ROLE}Think first, inside <thinking> tags, with a <Summary>, an <Emotion>, a "
    f"<Strategy> and an <Actions> line. Then write {_ANSWER}",
    False: f"{_ROLE}Write {_ANSWER}",
}
_TAG = re.compile(r"<(/?(?:thinking|answer|summary|emotion|strategy|actions))>", re.IGNORECASE)


def reasoning_of(row: Mapping[str, Any]) -> str:
    lines = {
        "Summary": row["summary"],
        "Emotion": row["emotion"],
        "Strategy": "; ".join(row["strategies"]),
        "Actions": " ".join(row["actions"]),
    }
    return "\n".join(
        f"<{tag}>{' '.join(_inert(text).split())}</{tag}>" for tag, text in lines.items()
    )


def student_prompt(context: str, thinking: bool) -> list[dict[str, str]]:
    return [{"role": "system", "content": _SYSTEM[thinking]}, {"role": "user", "content": context}]


def student_target(row: Mapping[str, Any], thinking: bool) -> list[dict[str, str]]:
    text = f"<answer>listener: ({row['strategies'][0]}) {_inert(row['reply'])}</answer>"
    if thinking:
        text = f"<thinking>\n{reasoning_of(row)}\n</thinking>{text}"
    return [{"role": "assistant", "content": text}]


def has_thinking(prompt: list[dict[str, str]]) -> bool:
    return prompt[0]["content"] == _SYSTEM[True]


def _inert(text: str) -> str:
    """A tag inside someone's words must not pass for the format's own."""
    return _TAG.sub(r"‹\1›", text) if "<" in text else text
