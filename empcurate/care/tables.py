"""CARE's tables, and how one example becomes their rows."""

from dataclasses import dataclass, field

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
        ("example_id", TEXT),
    ]
)
DPO = pa.schema(
    [*_IDS, *((name, MESSAGES) for name in ("prompt", "chosen", "rejected")), ("example_id", TEXT)]
)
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
class TrainingRow:
    """An example with one document: a row of `sft` and, if it has a loser, of `dpo`."""

    id: str
    source: str  # of the document: retrieved, noise, hard_noise or none
    document: Document | None
    winner: Winner
    loser: Loser | None = None

    @property
    def wrong_decision(self) -> str:
        return "IGNORE" if self.winner.decision == "USE" else "USE"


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
    noise_source: str = "noise"  # or hard_noise
    helpful: bool | None = None  # the teacher's verdict on the retrieved one, if it was asked
    rows: list[TrainingRow] = field(default_factory=list)
    reject: Reject | None = None


class CareTables:
    def __init__(self, step: Step, example_ids: bool = True) -> None:
        self._step = step
        sft, dpo = (each if example_ids else each.remove(len(each) - 1) for each in (SFT, DPO))
        self._sft, self._dpo = step.table("sft", sft), step.table("dpo", dpo)
        self._profiles, self._eval = step.table("profiles", PROFILES), step.table("eval", EVAL)

    def add(self, case: Case) -> None:
        if case.seeker:
            self._add_profile(case, case.seeker)
        if case.reject:
            self._step.reject(case.reject)
            return
        for row in case.rows:
            self._add_training_row(case, row)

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

    def _add_training_row(self, case: Case, row: TrainingRow) -> None:
        assert case.seeker
        document = row.document.text if row.document else None
        prompt = student_prompt(case.seeker.history, case.seeker.profile.text(), document)
        ids = {"id": row.id, "dialogue_id": case.dialogue_id, "example_id": case.id}
        winner = dict(row.winner)
        chosen = student_target(**winner)
        shown = {"prompt": prompt, "document": document, "document_source": row.source}
        self._sft.add({**ids, **shown, "completion": chosen, **winner}, case.split)
        if row.loser:
            rejected = student_target(row.loser.trace, row.wrong_decision, row.loser.response)
            self._dpo.add({**ids, **shown, "chosen": chosen, "rejected": rejected}, case.split)
