"""A request as the messages of a chat."""

from typing import Any

from empcurate.llm.prompts import fill
from empcurate.llm.request import Request

_REPAIR_CHARACTERS = 4000


def messages_of(request: Request[Any]) -> list[dict[str, str]]:
    """What rows share comes first, so that a server's prefix cache hits."""
    if request.chat:
        return list(request.chat)
    prompt = request.prompt
    keys = "\n".join(f'- "{name}": {text}' for name, text in prompt.fields.items())
    system = prompt.system.strip()
    system += f"\n\nAnswer with one JSON object with these keys:\n{keys}" if keys else ""
    parts = fill(system, request.values), request.instructions
    messages = [
        {"role": "system", "content": "\n\n".join(filter(None, parts))},
        {"role": "user", "content": fill(prompt.user, request.values)},
    ]
    if request.repair:
        answer, problem = request.repair
        messages += [
            {"role": "assistant", "content": answer[-_REPAIR_CHARACTERS:] or "(nothing)"},
            {"role": "user", "content": f"That cannot be used ({problem}). Send the JSON again."},
        ]
    return messages
