"""How fast an endpoint is called: an adaptive number of slots, and optional rates."""

import asyncio
import logging
import sys
import time
from collections import deque

log = logging.getLogger(__name__)

_OWN_FILES = 48  # that a run needs beside its connections


def connections_allowed(wanted: int) -> int:
    """Raise the limit on open files as far as is needed and allowed, and say what then fits."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 4 * (wanted + _OWN_FILES)  # a command can have several models
    if 0 <= soft < needed:
        soft = needed if hard < 0 else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    if not 0 <= soft < wanted + _OWN_FILES:
        return wanted
    fitting = max(1, (soft - _OWN_FILES) // 2)
    log.warning("`ulimit -n` is %d, so only %d calls can be in flight.", soft, fitting)
    return fitting


class Slots:
    """Calls in flight. The limit doubles each round trip, up to `cap`, until the server pushes
    back. From then on a refusal takes a slot or more away, and ten answers win one back."""

    def __init__(self, cap: int, first: int) -> None:
        self._cap = cap
        self._limit = float(min(cap, first))
        self._busy = 0
        self._growth = 1.0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        await turn

    async def __aexit__(self, *_: object) -> None:
        self._busy -= 1
        self._admit()

    def succeeded(self) -> None:
        self._limit = min(self._cap, self._limit + self._growth)

    def pushed_back(self) -> None:
        self._limit, self._growth = max(1, min(self._limit - 1, self._limit * 0.95)), 0.1

    def _admit(self) -> None:
        while self._waiting and self._busy < int(self._limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._busy += 1
                turn.set_result(None)


class Rate:
    """Spreads an amount a minute evenly, since servers enforce it over shorter spans too."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0

    def take(self, amount: float = 1) -> float:
        """Book `amount`, and return the seconds to wait before using it."""
        now = time.monotonic()
        start = max(self._free_at, now)
        self._free_at = start + amount * self._seconds_each
        return start - now

    def correct(self, amount: float) -> None:
        """Account for the difference between what was taken and what was really used."""
        self._free_at += amount * self._seconds_each
