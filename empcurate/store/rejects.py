"""A row that was not kept."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reject:
    id: str  # the input row's
    stage: str
    reason: str  # a short code
    detail: str  # the raw answer, or the dropped row
