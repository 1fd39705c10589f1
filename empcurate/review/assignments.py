"""Who labels what in the page, and what the overview shows."""

import time
from collections import Counter
from typing import Any

from empcurate.review.agreement import fleiss_kappa
from empcurate.review.labels import SETTLED, Batch, Item, Label, LabelStore
from empcurate.review.rounds import learning_curve

LEASE_SECONDS = 120  # after which an item that was handed out, and abandoned, goes to someone else
AHEAD = 4  # items that a page holds, so that the next one is there at once
_MOST_DISPUTES = 100


class Assignments:
    def __init__(self, store: LabelStore, verifiers: int) -> None:
        self.store, self._verifiers = store, verifiers
        self.batch: Batch | None = None  # the one that is being labelled
        self.finished = False
        self._leases: dict[int, dict[str, float]] = {}

    def hand_out(self, name: str, skipped: set[int]) -> dict[str, Any]:
        """Nothing here says what others or the classifier think, or that it is an audit."""
        batch = self.batch
        if batch is None:
            return {"state": "done" if self.finished else "preparing", "items": []}
        items, now = self.store.items(batch), time.monotonic()
        lacking = {item.id: self._lacking(item) for item in items}
        mine = {item.id for item in items if any(v.annotator == name for v in item.votes)}
        possible = [item for item in items if lacking[item.id] and item.id not in mine]
        handed: list[Item] = []
        for item in sorted(possible, key=lambda item: name not in self._leases.get(item.id, {})):
            leases = self._leases.setdefault(item.id, {})
            voters = {vote.annotator for vote in item.votes}
            others = sum(end > now for who, end in leases.items() if who not in (name, *voters))
            if item.id in skipped:
                leases.pop(name, None)
            elif others < lacking[item.id] and len(handed) < AHEAD:
                leases.setdefault(name, now + LEASE_SECONDS)  # an idle page does not renew it
                handed.append(item)
        return {
            "state": "labelling" if handed else "waiting",
            "items": [{"id": item.id, "content": item.content} for item in handed],
            "batch": batch.id,
            "done": len(mine),
            "left": len(possible),
            "skipped": sum(item.id in skipped for item in possible),
            "lacking": sum(lacking.values()),
        }

    def settle(self, item_id: int, label: str) -> bool:
        batch = self.store.batch_of(item_id)
        item = next((i for i in self._disputes() if i.id == item_id), None)
        if batch is None or item is None:
            return False
        self.store.add([(item_id, Label(SETTLED, "person", label))], correct=True)
        if batch.closed:
            self.store.decide(next(i for i in self.store.items(batch) if i.id == item_id), 1)
        return True

    def overview(self) -> dict[str, Any]:
        items = self.store.items(*self.store.batches())
        current = self.store.items(self.batch) if self.batch else []
        disputes = [
            {
                "id": item.id,
                "content": item.content,
                "verdict": (winner := item.decision(1)) and winner.label,
                "settled": len(item.labels) > len(item.votes),
                "votes": [
                    {"name": v.annotator, "label": v.label, "note": v.note} for v in item.votes
                ],
            }
            for item in self._disputes()
        ]
        disputes.sort(key=lambda dispute: (dispute["settled"], dispute["verdict"] is not None))
        return {
            "stage": self.batch.kind if self.batch else "done" if self.finished else "preparing",
            "round": len(self.store.batches("round")) - 1,
            "decided": sum(not self._lacking(item) for item in current),
            "size": len(current),
            "kappa": fleiss_kappa(items),
            "verifiers": Counter(vote.annotator for item in items for vote in item.votes),
            "curve": learning_curve(self.store),
            "disputes": disputes[:_MOST_DISPUTES],
        }

    def _lacking(self, item: Item) -> int:
        """How many more labels it needs. A tie asks for one more."""
        return 0 if item.decision(self._verifiers) else max(1, self._verifiers - len(item.votes))

    def _disputes(self) -> list[Item]:
        """In an audit, only ties can be settled: the rows and the verifiers' majority are fixed."""
        batch = self.batch
        auditing = batch is not None and batch.kind == "audit"
        shown = [batch] if batch and auditing else self.store.batches("round") if batch else []
        return [
            item
            for item in self.store.items(*shown)
            if (len(item.votes) >= self._verifiers or item.verdict)
            and (len({vote.label for vote in item.votes}) > 1 or any(v.note for v in item.votes))
            and not (auditing and item.decision(self._verifiers))
        ]
