"""How fast an endpoint is called: an adaptive number of slots, and optional rates."""

import asyncio
import time
from collections import deque

_FIRST_SLOTS = 8


class Slots:
    """Calls in flight. The limit doubles each round trip, up to `cap`, until the server pushes
    back. From then on a refusal takes a slot or more away, and ten answers win one back."""

    def __init__(self, cap: int, slow_start: bool) -> None:
        self._cap = cap
        self._limit = float(min(cap, _FIRST_SLOTS) if slow_start else cap)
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
