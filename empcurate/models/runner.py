"""A step's model calls: its models, their shared cache and budget, and the loop over its rows."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from empcurate.errors import EmpcurateError
from empcurate.models.budget import Ledger
from empcurate.models.cache import AnswerCache
from empcurate.models.chat import ChatModel
from empcurate.models.dispatch import Dispatcher
from empcurate.models.endpoint import Endpoint
from empcurate.models.remote import RemoteBackend
from empcurate.models.request import Backend
from empcurate.models.settings import CallOptions
from empcurate.progress import progress_bar
from empcurate.store.manifest import ModelUse, Usage
from empcurate.store.result import Result
from empcurate.store.step import SPEND, Step

log = logging.getLogger(__name__)

LOCAL_NOTE = (
    "A small local model is for trying the tool; a corpus worth training on wants a large one."
)
T = TypeVar("T")
R = TypeVar("R")


class Runner:
    def __init__(self, step: Step, options: CallOptions) -> None:
        self._step, self._options = step, options
        cache, spend = step.answers, step.folder / SPEND
        if options.dry_run:  # reads what exists, and creates nothing
            cache = cache if cache.exists() else step.scratch / cache.name
            spend = step.scratch / SPEND
        self._cache = step.resources.enter_context(closing(AnswerCache(cache)))
        self._ledger = step.resources.enter_context(
            closing(Ledger(spend, step.name, options.budget))
        )
        self._halt = asyncio.Event()
        self._models: list[ChatModel] = []

    def model(self, role: str, model: str) -> ChatModel:
        endpoint = Endpoint.parse(model, self._options)
        use = ModelUse(role=role, name=endpoint.label)
        backend: Backend
        if endpoint.url:
            backend = RemoteBackend(endpoint)
        else:
            from empcurate.models.local import LocalBackend

            if LOCAL_NOTE not in self._step.record.notes:
                log.info(LOCAL_NOTE)
                self._step.record.notes.append(LOCAL_NOTE)
            backend = LocalBackend(endpoint)
            use.revision = backend.weights.revision
        dispatcher = Dispatcher(endpoint, backend, self._ledger, self._halt)
        self._models.append(ChatModel(endpoint, dispatcher, self._cache, self._options.dry_run))
        self._step.record.models.append(use)
        return self._models[-1]

    def run(self, work: Coroutine[Any, Any, R]) -> R:
        """Run the step's asynchronous part, once. It works inside a notebook's event loop too."""

        async def main() -> R:
            try:
                result = await work
            finally:
                for model in self._models:
                    await model.dispatcher.backend.close()
            for model in self._models:
                model.health.check_reached()
            return result

        return run_blocking(main())

    async def each(
        self,
        items: Iterable[T],
        work: Callable[[int, T], Awaitable[None]],
        model: ChatModel,
        label: str,
        total: int | None,
    ) -> None:
        """Call `work(place, item)` for every item, a bounded number at a time, in any order.

        After an error no call starts, but those in flight are paid for, so they are awaited.
        """
        queue = enumerate(items)
        errors: list[EmpcurateError] = []
        shown = 0.0

        async def worker() -> None:
            nonlocal shown
            try:
                for place, item in queue:
                    if self._halt.is_set():
                        return
                    await work(place, item)
                    if time.monotonic() - shown > 0.1:
                        shown = time.monotonic()
                        bar.set_postfix_str(_spending(model.dispatcher.used), refresh=False)
                        await asyncio.sleep(0)  # cached rows never yield, and Ctrl-C needs a turn
                    bar.update()
            except EmpcurateError as error:
                errors.append(error)
                self._halt.set()

        with progress_bar(label, total) as bar:
            # More workers than slots, so that one waiting to retry leaves no slot idle.
            count = model.endpoint.options.concurrency * 2
            await asyncio.gather(*(worker() for _ in range(count)))
            bar.set_postfix_str(_spending(model.dispatcher.used))
        if errors:
            raise errors[0]

    @property
    def used(self) -> Usage:
        return sum((model.dispatcher.used for model in self._models), Usage())

    def estimate(self, **counts: Any) -> Result:
        """End a dry run."""
        cached = sum(model.cached for model in self._models)
        summary = {"dry_run": True, **counts, **self.used.model_dump(), "cached": cached}
        return Result(self._step.folder, summary)

    def finish(self, counts: dict[str, Any]) -> Result:
        """Commit the step. The summary has this run's usage, and the manifest that of all runs."""
        self._step.record.usage = self._ledger.usage()
        cached = sum(model.cached for model in self._models)
        return self._step.finish(counts, **self.used.model_dump(), cached=cached)


def run_blocking(work: Coroutine[Any, Any, R]) -> R:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        loop = asyncio.new_event_loop()
        task = loop.create_task(work)

        def run() -> R:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                return runner.run(asyncio.wait_for(task, None))

        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(run).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)
                raise
    return asyncio.run(work)


def _spending(used: Usage) -> str:
    cost = "cost unknown" if used.cost is None else f"${used.cost:.4f}"
    return f"{used.input_tokens + used.output_tokens:,} tokens, {cost}"
