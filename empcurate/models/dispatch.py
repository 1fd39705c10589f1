"""Getting one answer from a model, within its limits and the budget, through passing faults."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from empcurate.errors import EmpcurateError, RunStopped
from empcurate.models.budget import Ledger
from empcurate.models.endpoint import Endpoint
from empcurate.models.limits import Rate, Slots
from empcurate.models.prices import NANO, price_of
from empcurate.models.request import Answer, Backend, Fault, Request
from empcurate.store.manifest import Usage

ATTEMPTS = 5  # a rate limit counts as a quarter of one
BACKOFF_SECONDS = 0.5
CHARACTERS_A_TOKEN = 4
_TEMPLATE_TOKENS = 200  # that a server's chat template may add


class Dispatcher:
    """`used` is what this run has asked of the model. Once `halt` is set, no new call starts."""

    def __init__(
        self, endpoint: Endpoint, backend: Backend, ledger: Ledger, halt: asyncio.Event
    ) -> None:
        self.backend = backend
        self._label, self._ledger, self._halt = endpoint.label, ledger, halt
        self._price = price_of(endpoint)
        ledger.admit(self._label, self._price)
        self.used = Usage(cost=0.0 if self._price else None)
        self._slots = Slots(endpoint.options.concurrency, slow_start=endpoint.url is not None)
        self._requests, self._tokens = Rate(endpoint.options.rpm), Rate(endpoint.options.tpm)

    async def send(
        self, request: Request[Any], max_tokens: int, size: int, store: Callable[[Answer], None]
    ) -> Answer:
        """`size` is the request's length in bytes. A slot is freed only after `store` returns."""
        attempts = 0.0
        while True:
            try:
                async with self._slots:
                    return await self._call(request, max_tokens, size, store)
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

    async def _call(
        self, request: Request[Any], max_tokens: int, size: int, store: Callable[[Answer], None]
    ) -> Answer:
        expected = size // CHARACTERS_A_TOKEN
        await self._pause(self._tokens.take(expected))
        await self._pause(self._requests.take())
        worst = self._cost(size + _TEMPLATE_TOKENS, max_tokens)  # no token is shorter than a byte
        await self._ledger.reserve(self._label, worst)
        cost, used = worst, Usage()
        try:
            await self._pause(0)
            answer = await self.backend.complete(request, max_tokens)
        except (Fault, EmpcurateError) as error:
            cost = worst if isinstance(error, Fault) and error.maybe_billed else 0
            raise
        else:
            used.calls = 1
            if answer.input_tokens is not None:
                used.input_tokens, used.output_tokens = answer.input_tokens, answer.output_tokens
                cost = self._cost(used.input_tokens, used.output_tokens)
                self._tokens.correct(used.input_tokens + used.output_tokens - expected)
            store(answer)
        finally:
            used.cost = cost / NANO
            self.used += used
            self._ledger.settle(self._label, worst, cost if self._price else None, used)
        self._slots.succeeded()
        return answer

    def _cost(self, input_tokens: int, output_tokens: int) -> int:
        return self._price.of(input_tokens, output_tokens) if self._price else 0

    async def _pause(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halt.wait(), seconds)
        if self._halt.is_set():
            raise RunStopped("The run is stopping.")
