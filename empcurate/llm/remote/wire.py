"""The chat-completions format: a request's body, and the answer in a response's body."""

import functools
import json
import re
from typing import Any

from ftfy.fixes import fix_surrogates

from empcurate.llm.request import Answer, Request


def schema_of(request: Request[Any]) -> dict[str, Any]:
    schema: Any = request.schema
    return _schema(schema)


@functools.cache
def _schema(schema: Any) -> dict[str, Any]:
    whole = schema.model_json_schema()
    return _strict(whole, whole.get("$defs", {}))


def _strict(node: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema as strict servers take it: every key required, and few keywords."""
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if "properties" in node:
        inner = {name: _strict(each, definitions) for name, each in node["properties"].items()}
        closed = {"required": list(inner), "additionalProperties": False}
        return {"type": "object", "properties": inner, **closed}
    kept = {key: node[key] for key in ("type", "enum", "minimum", "maximum") if key in node}
    if "items" in node:  # in the order of keys that caches know
        kept["items"] = dict(sorted(_strict(node["items"], definitions).items()))
    if "anyOf" in node:
        kept["anyOf"] = [_strict(each, definitions) for each in node["anyOf"]]
    return kept | ({"enum": [node["const"]]} if "const" in node else {})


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
        text=fix_surrogates(text),
        reasoning=fix_surrogates(reasoning),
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
