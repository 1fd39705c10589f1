"""Telling a few bad rows from a model that fails on everything."""

from empcurate.errors import RunStopped
from empcurate.llm.endpoint import Endpoint
from empcurate.llm.request import Fault, Unanswered

MASS_FAILURE = 20
_REMEDIES = {
    "no_connection": "check that a server is running at {url}",
    "timeout": "raise --timeout or lower --concurrency",
    "rate_limited": "set --rpm or --tpm to the account's limits",
    "cut_off": "raise --max-tokens",
    "prompt_too_long": "lower --max-tokens, or give the server more context and change it",
    "malformed": "use a stronger model, or a server that enforces JSON schemas",
    "refused": "use another model",
}


class Health:
    """Stops the run after MASS_FAILURE failed requests in a row.

    The row is in order of starting, not of ending. Otherwise a rerun, in which cached answers
    return at once and a few hopeless rows fail last, would stop every time.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._started = self._last_good = 0
        self._failed: list[int] = []
        self._fault: Fault | None = None

    def start(self) -> int:
        self._started += 1
        return self._started

    def succeeded(self, ticket: int) -> None:
        self._last_good = max(self._last_good, ticket)

    def failed(self, ticket: int, failure: Unanswered) -> None:
        self._failed = [t for t in (*self._failed, ticket) if t > self._last_good]
        if isinstance(failure, Fault):
            self._fault = failure
            if failure.reason == "no_connection" and not failure.maybe_billed:
                raise self._stop(failure)
        if len(self._failed) >= MASS_FAILURE:
            raise self._stop(failure)

    def check_reached(self) -> None:
        """Stop a run, however short, in which calls failed and none succeeded."""
        if self._fault and not self._last_good:
            raise self._stop(self._fault)

    def _stop(self, failure: Unanswered) -> RunStopped:
        remedy = _REMEDIES.get(failure.reason, "check the server").format(url=self._endpoint.url)
        detail = " ".join(failure.detail.split())[:200]
        return RunStopped(
            f"Calls to {self._endpoint.label} keep failing ({failure.reason}: {detail}); "
            f"{remedy}, then run again to resume."
        )
