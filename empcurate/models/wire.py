"""The chat-completions format: a request's body, and the answer in a response's body."""

import functools
import json
import re
from typing import Any

from empcurate.models.prompts import fill
from empcurate.models.request import Answer, Request

_REPAIR_CHARACTERS = 4000


def messages_of(request: Request[Any]) -> list[dict[str, str]]:
    """What rows share comes first, so that a server's prefix cache hits."""
    prompt = request.prompt
    keys = "\n".join(f'- "{name}": {text}' for name, text in prompt.fields.items())
    system = prompt.system.strip()
    system += f"\n\nAnswer with one JSON object with these keys:\n{keys}" if keys else ""
    messages = [
        {"role": "system", "content": fill(system, request.values)},
        {"role": "user", "content": fill(prompt.user, request.values)},
    ]
    if request.repair:
        answer, problem = request.repair
        messages += [
            {"role": "assistant", "content": answer[-_REPAIR_CHARACTERS:] or "(nothing)"},
            {"role": "user", "content": f"That cannot be used ({problem}). Send the JSON again."},
        ]
    return messages


def schema_of(request: Request[Any]) -> dict[str, Any]:
    form: Any = request.form
    return _schema(form)


@functools.cache
def _schema(form: Any) -> dict[str, Any]:
    """A strict schema: every key required, in the form's order, and no others."""
    properties = {
        name: {key: field[key] for key in ("type", "enum", "items") if key in field}
        for name, field in form.model_json_schema()["properties"].items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def answer_of(body: Any, scored: str | None) -> Answer:
    """Raises LookupError, TypeError, AttributeError or ValueError if it is not a completion."""
    choice = body["choices"][0]
    message = choice["message"]
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
    finish = "length" if choice.get("finish_reason") == "length" else "stop"
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        text, finish = message.get("refusal") or text, "refusal"
    usage = body.get("usage") or {}
    tokens = (choice.get("logprobs") or {}).get("content") or []
    return Answer(
        text=text.encode(errors="replace").decode(),
        reasoning=reasoning.encode(errors="replace").decode(),
        finish=finish,
        logprobs=_alternatives(tokens, scored) if scored else {},
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=usage.get("completion_tokens") or 0,
    )


def _alternatives(tokens: list[dict[str, Any]], field: str) -> dict[str, float]:
    """The scores at the token where the field's value starts, in its last mention."""
    text = "".join(token["token"] for token in tokens)
    mentions = list(re.finditer(rf'{re.escape(json.dumps(field))}\s*:\s*"?', text))
    end = 0
    for token in tokens if mentions else []:
        end += len(token["token"])
        if end > mentions[-1].end():
            options = token.get("top_logprobs") or []
            return {
                o["token"]: max(o["logprob"], -1e3) for o in options if o["logprob"] is not None
            }
    return {}
