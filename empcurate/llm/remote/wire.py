"""The chat-completions format: a request's body, and the answer in a response's body."""

import functools
import json
import re
from typing import Any

from ftfy.fixes import fix_surrogates

from empcurate.llm.request import Answer

_REFUSED = ("content_filter", "safety", "refusal", "sensitive", "prohibited", "blocklist")


@functools.cache
def schema_of(schema: Any) -> dict[str, Any]:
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
    ending = str(choice.get("finish_reason")).lower()
    is_refusal, is_cut = ending.startswith(_REFUSED), ending in ("length", "max_tokens")
    message = (choice.get("message") or {}) if is_refusal or is_cut else choice["message"]
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
    finish = "length" if is_cut else "stop"
    if message.get("refusal") or is_refusal:
        text, finish = message.get("refusal") or text, "refusal"
    usage = body.get("usage") or {}
    sent = usage.get("prompt_tokens")
    # Some servers bill hidden thinking, and show it only in the total.
    received = max(
        usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - (sent or 0)
    )
    tokens = (choice.get("logprobs") or {}).get("content") or []
    return Answer(
        text=text if text.isascii() else fix_surrogates(text),
        reasoning=fix_surrogates(reasoning),
        finish=finish,
        logprobs=_alternatives(tokens, scored) if scored else {},
        input_tokens=sent,
        output_tokens=received,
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
