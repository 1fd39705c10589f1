"""What a folder has spent, and the budget that it may not pass."""

import asyncio
import logging
from contextlib import closing
from pathlib import Path

from empcurate.errors import InputError, RunStopped
from empcurate.models.prices import NANO, Price
from empcurate.store.database import Database
from empcurate.store.manifest import Usage

log = logging.getLogger(__name__)

_MIGRATIONS = [
    """CREATE TABLE spend (
        step TEXT, model TEXT, priced INTEGER, calls INTEGER, input_tokens INTEGER,
        output_tokens INTEGER, nanodollars INTEGER, PRIMARY KEY (step, model, priced))"""
]
_ADD = """INSERT INTO spend VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET
    calls = calls + ?4, input_tokens = input_tokens + ?5, output_tokens = output_tokens + ?6,
    nanodollars = nanodollars + ?7"""


def spent_in(path: Path) -> float:
    """USD, by the ledger at `path`, if there is one."""
    if not path.exists():
        return 0
    with closing(Ledger(path, "", None)) as ledger:
        return float(ledger.spent / NANO)


class Ledger:
    """A call's worst case is written down before it is sent, and corrected when it returns.

    So a call that a kill, a timeout or a lost connection leaves unknown stays charged in full.
    """

    def __init__(self, path: Path, step: str, budget: float | None) -> None:
        self._db = Database(path, _MIGRATIONS, "delete it, and the budget counts from zero")
        self._step = step
        self._budget = None if budget is None else round(budget * NANO)
        [(self.spent,)] = self._db.run("SELECT coalesce(sum(nanodollars), 0) FROM spend")
        self._open_calls = 0
        self._settled = asyncio.Event()

    def admit(self, model: str, price: Price | None) -> None:
        """Check that the budget can cover this model, and price what it used while unpriced."""
        if price is None:
            if self._budget is not None:
                raise InputError(
                    f"A budget needs the price of {model}, which is unknown; give --input-price "
                    "and --output-price, in USD per million tokens."
                )
            return
        unpriced = "FROM spend WHERE model = ? AND NOT priced"
        with self._db.transaction():
            query = f"SELECT step, calls, input_tokens, output_tokens {unpriced}"
            for step, calls, sent, received in self._db.run(query, model):
                self._db.run(
                    _ADD, step, model, True, calls, sent, received, price.of(sent, received)
                )
                self.spent += price.of(sent, received)
            self._db.run(f"DELETE {unpriced}", model)
        if self._budget is not None:
            for (other,) in self._db.run("SELECT DISTINCT model FROM spend WHERE NOT priced"):
                log.warning("The budget leaves out earlier calls to %s, of unknown price.", other)

    async def reserve(self, model: str, worst: int) -> None:
        """Wait until `worst` fits the budget. It stops the run when no open call can free room."""
        while worst and self._budget is not None and self.spent + worst > self._budget:
            if not self._open_calls:
                raise RunStopped(
                    f"The budget of ${self._budget / NANO:g} cannot cover another call "
                    f"(${self.spent / NANO:.4f} is spent, and a call may cost "
                    f"${worst / NANO:.4f}); run again with a larger --budget to resume."
                )
            self._settled.clear()
            await self._settled.wait()
        if worst:
            self._db.run(_ADD, self._step, model, True, 0, 0, 0, worst)
        self.spent += worst
        self._open_calls += 1

    def settle(self, model: str, worst: int, cost: int | None, used: Usage) -> None:
        """Replace a reservation by the call's cost, which is None if the price is unknown."""
        change = (cost or 0) - worst
        self.spent += change
        self._open_calls -= 1
        self._settled.set()
        counts = used.calls, used.input_tokens, used.output_tokens
        if change or any(counts):
            self._db.run(_ADD, self._step, model, cost is not None, *counts, change)

    def usage(self) -> Usage:
        """The step's total over all its runs."""
        [(calls, sent, received, money, priced)] = self._db.run(
            """SELECT total(calls), total(input_tokens), total(output_tokens), total(nanodollars),
               coalesce(min(priced), 1) FROM spend WHERE step = ?""",
            self._step,
        )
        cost = money / NANO if priced else None
        return Usage(calls=calls, input_tokens=sent, output_tokens=received, cost=cost)

    def close(self) -> None:
        self._db.close()
