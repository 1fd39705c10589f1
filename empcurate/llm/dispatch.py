"""Getting one answer from a model, within its limits and the budget, through passing faults."""

import asyncio
import random
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from empcurate.errors import EmpcurateError, RunStopped
from empcurate.llm.budget import Ledger
from empcurate.llm.cache import AnswerCache
from empcurate.llm.endpoint import Endpoint
from empcurate.llm.limits import Rate, Slots
from empcurate.llm.prices import NANO, price_of
from empcurate.llm.request import Answer, Backend, Fault, Request
from empcurate.store.manifest import Usage

ATTEMPTS = 5  # a rate limit counts as a quarter of one
BACKOFF_SECONDS = 0.5
CHARACTERS_A_TOKEN = 4
_TEMPLATE_TOKENS = 200  # that a server's chat template may add


@dataclass(frozen=True, slots=True)
class Call:
    request: Request[Any]
    max_tokens: int
    key: str  # in the cache
    size: int  # of the request, in bytes


class Dispatcher:
    """`used` is what this run has asked of the model. Once `halt` is set, no new call starts."""

    def __init__(
        self,
        endpoint: Endpoint,
        backend: Backend,
        cache: AnswerCache,
        ledger: Ledger,
        halt: asyncio.Event,
    ) -> None:
        self.backend = backend
        # More rows under way than slots, so that one waiting to retry leaves no slot idle.
        self.workers = endpoint.options.concurrency * 2
        self._label, self._cache, self._ledger, self._halt = endpoint.label, cache, ledger, halt
        self._price = price_of(endpoint)
        ledger.admit(self._label, self._price)
        self.used = Usage(cost=0.0 if self._price else None)
        self._slots = Slots(endpoint.options.concurrency, slow_start=endpoint.url is not None)
        self._requests, self._tokens = Rate(endpoint.options.rpm), Rate(endpoint.options.tpm)

    async def resume(self) -> None:
        """Single calls leave nothing open between runs."""

    async def send(self, call: Call) -> Answer:
        """The answer is in the cache before its slot is freed."""
        attempts = 0.0
        while True:
            try:
                async with self._slots:
                    return await self._call(call)
            except Fault as fault:
                if fault.reason in ("rate_limited", "timeout") or fault.wait:
                    self._slots.pushed_back()
                pause = BACKOFF_SECONDS * 2**attempts * random.uniform(0.75, 1.25)
                attempts += 0.25 if fault.reason == "rate_limited" else 1
                if attempts >= ATTEMPTS or not fault.retry:
                    raise
                await self._pause(pause if fault.wait is None else fault.wait + pause / 10)

    def imagine(self, size: int, answer: Answer) -> None:
        """Count a call that a dry run does not make."""
        sent, received = size // CHARACTERS_A_TOKEN, len(answer.text) // CHARACTERS_A_TOKEN
        cost = self._cost(sent, received) / NANO
        self.used += Usage(calls=1, input_tokens=sent, output_tokens=received, cost=cost)

    async def _call(self, call: Call) -> Answer:
        expected = call.size // CHARACTERS_A_TOKEN
        await self._pause(self._tokens.take(expected))
        await self._pause(self._requests.take())
        worst = self._worst(call)
        await self._ledger.wait_for(worst)
        self._ledger.reserve(self._label, worst)
        cost, used = worst, Usage()
        try:
            await self._pause(0)
            answer = await self.backend.complete(call.request, call.max_tokens)
        except (Fault, EmpcurateError) as error:
            cost = worst if isinstance(error, Fault) and error.maybe_billed else 0
            raise
        else:
            used.calls = 1
            if answer.input_tokens is not None:
                used.input_tokens, used.output_tokens = answer.input_tokens, answer.output_tokens
                cost = self._cost(used.input_tokens, used.output_tokens)
                self._tokens.correct(used.input_tokens + used.output_tokens - expected)
            self._cache.put(call.key, call.max_tokens, self._label, answer)
        finally:
            used.cost = cost / NANO
            used.assumed_cost = used.cost if cost == worst else 0
            self.used += used
            self._ledger.settle(self._label, worst, cost if self._price else None, used)
        self._slots.succeeded()
        return answer

    def _worst(self, call: Call) -> int:
        """No token is shorter than a byte, so the call cannot cost more than this."""
        return self._cost(call.size + _TEMPLATE_TOKENS, call.max_tokens)

    def _cost(self, input_tokens: int, output_tokens: int) -> int:
        return self._price.of(input_tokens, output_tokens) if self._price else 0

    async def _pause(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halt.wait(), seconds)
        if self._halt.is_set():
            raise RunStopped("The run is stopping.")
