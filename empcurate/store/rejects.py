"""A row that was not kept."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reject:
    id: str  # the input row's
    stage: str
    reason: str  # a short code
    detail: str  # the raw answer, or the dropped row


class Rejected(Exception):
    """Ends the work on one row. Its arguments are the stage, the reason and the detail."""

    def as_reject(self, row_id: str) -> Reject:
        return Reject(row_id, *self.args)
