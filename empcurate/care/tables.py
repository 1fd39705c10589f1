"""CARE's tables, and how one example becomes their rows."""

from dataclasses import dataclass

import pyarrow as pa

from empcurate.care.forms import Loser, Winner, student_prompt, student_target
from empcurate.care.knowledge import Document
from empcurate.care.teacher import Seeker
from empcurate.store.rejects import Reject
from empcurate.store.shards import MESSAGES
from empcurate.store.step import Step

TEXT = pa.string()
_IDS = [("id", TEXT), ("dialogue_id", TEXT)]
_LABELS = [("source_emotion", TEXT), ("source_strategies", pa.list_(TEXT))]
PROFILES = pa.schema(
    [
        *_IDS,
        ("history", TEXT),
        ("emotion", TEXT),
        ("traits", pa.list_(TEXT)),
        ("intent", pa.int8()),
        ("gate_score", pa.float64()),
        ("query", TEXT),
        *_LABELS,
    ]
)
SFT = pa.schema(
    [
        *_IDS,
        ("prompt", MESSAGES),
        ("completion", MESSAGES),
        *(
            (name, TEXT)
            for name in ("trace", "decision", "response", "document", "document_source")
        ),
    ]
)
DPO = pa.schema([*_IDS, ("prompt", MESSAGES), ("chosen", MESSAGES), ("rejected", MESSAGES)])
EVAL = pa.schema(
    [
        *_IDS,
        *(
            (n, TEXT)
            for n in ("history", "profile", "reply", "retrieved_document", "noise_document")
        ),
        ("helpful", pa.bool_()),
    ]
)


@dataclass(slots=True)
class Case:
    """One example on its way through CARE."""

    id: str
    dialogue_id: str
    split: str
    reply: str
    source_emotion: str | None
    source_strategies: tuple[str, ...]
    seeker: Seeker | None = None
    gate_open: bool = False
    retrieved: Document | None = None
    noise: Document | None = None
    source: str = "none"  # of the document that the teacher saw
    helpful: bool | None = None  # the teacher's verdict on the retrieved one, if it was asked
    winner: Winner | None = None
    loser: Loser | None = None
    reject: Reject | None = None

    @property
    def document(self) -> Document | None:
        return self.retrieved if self.source == "retrieved" else self.noise


class CareTables:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._sft, self._dpo = step.table("sft", SFT), step.table("dpo", DPO)
        self._profiles, self._eval = step.table("profiles", PROFILES), step.table("eval", EVAL)

    def add(self, case: Case) -> None:
        if case.seeker:
            self._add_profile(case, case.seeker)
        if case.reject:
            self._step.reject(case.reject)
        else:
            self._add_training_rows(case)

    def _add_profile(self, case: Case, seeker: Seeker) -> None:
        ids = {"id": case.id, "dialogue_id": case.dialogue_id}
        row = {
            **ids,
            "history": seeker.history,
            **dict(seeker.profile),
            "gate_score": seeker.gate_score,
            "query": seeker.query if case.gate_open else None,
            "source_emotion": case.source_emotion,
            "source_strategies": case.source_strategies,
        }
        self._profiles.add(row, case.split)
        if case.gate_open and case.split == "test":
            row = {
                **ids,
                "history": seeker.history,
                "profile": seeker.profile.text(),
                "reply": case.reply,
                "retrieved_document": case.retrieved and case.retrieved.text,
                "noise_document": case.noise and case.noise.text,
                "helpful": case.helpful,
            }
            self._eval.add(row, "test")

    def _add_training_rows(self, case: Case) -> None:
        assert case.seeker and case.winner
        document = case.document.text if case.document else None
        prompt = student_prompt(case.seeker.history, case.seeker.profile.text(), document)
        row = {"id": case.id, "dialogue_id": case.dialogue_id, "prompt": prompt}
        winner = dict(case.winner)
        chosen = student_target(**winner)
        shown = {"document": document, "document_source": case.source}
        self._sft.add({**row, "completion": chosen, **winner, **shown}, case.split)
        if case.loser:
            rejected = student_target(case.loser.trace, "USE", case.loser.response)
            self._dpo.add({**row, "chosen": chosen, "rejected": rejected}, case.split)
