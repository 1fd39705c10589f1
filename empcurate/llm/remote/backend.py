"""A model behind an OpenAI-compatible server."""

import asyncio
import functools
import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from empcurate.llm.endpoint import OPENAI_URL, Endpoint, openai_url
from empcurate.llm.messages import messages_of
from empcurate.llm.remote.refusals import interpret
from empcurate.llm.remote.wire import answer_of, schema_of
from empcurate.llm.request import Answer, Fault, Plain, Request

log = logging.getLogger(__name__)

# What a server may refuse, the words of its refusal, and what is done from then on.
_CONCESSIONS = {
    "json_schema": (r"json_schema|response_format|structured output", "asking for json_object"),
    "json_object": (r"json_object|response_format", "asking for JSON in the prompt alone"),
    "logprobs": (r"logprob", "counting a stated choice as certain"),
    "temperature": (r"temperature", "using the model's own temperature"),
    "store": (r"\bstore\b", "leaving it out"),
    "max_tokens": (r"(?s)(?=.*max_completion_tokens)(?=.*(support|instead))", "renaming it"),
}
_ERROR_CHARACTERS = 1000
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class RemoteBackend:
    writes_json, scores_text, longest_list = True, False, 25

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = endpoint.key
        self._route = f"{endpoint.url}/chat/completions"  # whole, so the SDK need not join it
        # OpenAI wants max_completion_tokens, which llama.cpp and Ollama ignore.
        self._refused = {"max_tokens"} if endpoint.url == OPENAI_URL else set()

    def render(self, request: Request[Any]) -> str:
        shape = [self._endpoint.url, self._endpoint.name, schema_of(request)]
        sampling = [request.temperature, request.sample, request.attempt, request.scored]
        return _as_json([*shape, *sampling, messages_of(request)])

    async def complete(self, request: Request[Any], max_tokens: int) -> Answer:
        import httpx2
        import openai

        client = self.client
        while True:
            body, sent = self.body(request, max_tokens)
            try:
                async with asyncio.timeout(self._endpoint.options.timeout):
                    # `post` skips the SDK's request transform, which costs more than the call.
                    response = await client.post(self._route, body=body, cast_to=httpx2.Response)
            except openai.APIStatusError as error:
                refusal = error.status_code, error.response.text, error.response.headers
                if answer := self.refused(*refusal, sent):
                    return answer
                continue
            except TimeoutError:
                waited = f"no answer in {self._endpoint.options.timeout:g} s"
                raise Fault("timeout", waited, maybe_billed=True) from None
            except openai.APIConnectionError as error:
                cause = self.redact(str(error.__cause__ or error))
                sent_out = not isinstance(
                    error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout
                )
                raise Fault("no_connection", cause, maybe_billed=sent_out) from None
            answer = self.read(
                self.redact(response.content.decode(errors="replace")), request.scored
            )
            # Ollama cuts a long prompt silently. No text has eight characters a token.
            characters = sum(len(message["content"]) for message in body["messages"])
            if 2000 <= (answer.input_tokens or 0) < characters / 8:
                answer.finish = "too_long"
                answer.text = f"the server read only {answer.input_tokens} tokens of the prompt"
            return answer

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.close()

    @functools.cached_property
    def client(self) -> Any:
        """Made at the first call, so that a cached or dry run needs neither the SDK nor a key."""
        import httpx2
        import openai

        self._endpoint.check()
        slots = self._endpoint.options.concurrency
        limits = httpx2.Limits(max_connections=slots, max_keepalive_connections=slots)
        client = openai.AsyncOpenAI(
            base_url=self._endpoint.url,
            api_key=self._key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
        )
        if self._endpoint.url != openai_url():
            # The SDK takes these from the environment, where they are meant for OpenAI.
            client.organization = client.project = None
            client._custom_headers = {}
        return client

    def body(self, request: Request[Any], max_tokens: int) -> tuple[dict[str, Any], list[str]]:
        """The request's body, and which of the refusable features it has."""
        schema = {"name": request.prompt.name, "strict": True, "schema": schema_of(request)}
        features: dict[str, dict[str, Any]] = {
            "json_schema": {"response_format": {"type": "json_schema", "json_schema": schema}},
            "temperature": {"temperature": request.temperature},
            "store": {"store": False},
            "max_tokens": {"max_tokens": max_tokens},
        }
        if request.schema is Plain:
            del features["json_schema"]
        elif "json_schema" in self._refused:
            features["json_object"] = {"response_format": {"type": "json_object"}}
        if request.scored:
            features["logprobs"] = {"logprobs": True, "top_logprobs": 5}
        body: dict[str, Any] = {"model": self._endpoint.name, "messages": messages_of(request)}
        sent = [name for name in features if name not in self._refused]
        for name in sent:
            body |= features[name]
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = max_tokens
        return body, sent

    def _concede(self, sent: list[str], refusal: str) -> bool:
        for name in sent:
            words, instead = _CONCESSIONS[name]
            if re.search(words, refusal, re.I):
                if name not in self._refused:
                    log.warning("%s refuses %s; %s.", self._endpoint.label, name, instead)
                self._refused.add(name)
                return True
        return False

    def refused(
        self, status: int, text: str, headers: Mapping[str, str], sent: list[str]
    ) -> Answer | None:
        """None if the request should go again, without a feature that the server refuses."""
        text = self.redact(text)[:_ERROR_CHARACTERS]
        if status in (400, 403, 422, 500, 501) and self._concede(sent, text):
            return None
        return interpret(self._endpoint, status, text, headers)

    def read(self, text: str, scored: str | None) -> Answer:
        try:
            return answer_of(json.loads(text), scored)
        except (LookupError, TypeError, AttributeError, ValueError):
            detail = f"not a chat completion: {text[:_ERROR_CHARACTERS]}"
            raise Fault("server_error", detail, maybe_billed=True) from None

    def redact(self, text: str) -> str:
        """Placeholder keys such as `x` are left alone: they are no secret, and occur in words."""
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 7 else text
