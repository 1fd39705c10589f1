"""CARE: profile, gate, retrieve or draw noise, winner, verify, balance, loser."""

import logging
from collections import Counter, defaultdict
from typing import Any

from empcurate.care.forms import NO_DOCUMENT_TRACE, Winner
from empcurate.care.knowledge import Knowledge
from empcurate.care.settings import DistillSettings
from empcurate.care.tables import CareTables, Case
from empcurate.care.teacher import PROMPTS, RELEVANCE_MODEL, Teacher
from empcurate.models.prompts import load_prompts
from empcurate.models.request import Unanswered
from empcurate.models.runner import Pass, Runner
from empcurate.sources.dialogues import examples, read_dialogues
from empcurate.sources.history import TOO_LONG, fit
from empcurate.sources.records import Broken, Example
from empcurate.store.ids import draw, split_of
from empcurate.store.manifest import ModelUse
from empcurate.store.rejects import Reject
from empcurate.store.result import Result
from empcurate.store.spool import Spool
from empcurate.store.step import Step, open_step
from empcurate.store.tables import WRITES

log = logging.getLogger(__name__)

FEW_HELPED = 0.25
NOTE = (
    "CARE (*Mitigating Knowledge Intrusion for Empathetic Dialogue via Intent-Gated Retrieval and "
    "Conflict-Aware Reasoning*, anonymous ACL submission). The teacher wrote the profiles, traces "
    "and responses. The `rejected` replies in `dpo` are bad on purpose."
)


def check(settings: DistillSettings) -> None:
    read_dialogues(settings.dialogues, settings)
    Knowledge(settings.knowledge, settings)


def distill(settings: DistillSettings) -> Result:
    dialogues = read_dialogues(settings.dialogues, settings)
    knowledge = Knowledge(settings.knowledge, settings)
    prompts = load_prompts([*PROMPTS.values()], settings.prompts)
    total = sum(1 for _ in examples(dialogues, settings.limit))  # meets any bad file before a call
    with open_step("distill", settings.out, settings, dry_run=settings.dry_run) as step:
        step.claim(*WRITES["distill"])
        step.record.inputs = [
            dialogues.as_input("dialogues"),
            knowledge.source.as_input("articles"),
        ]
        step.record.notes = [NOTE]
        runner = Runner(step, settings)
        teacher = Teacher(runner.model("teacher", settings.teacher), prompts)
        if teacher.model.is_local:
            step.record.models.append(ModelUse(role="relevance check", name=RELEVANCE_MODEL))
        care = _Care(settings, step, teacher, knowledge)
        items = examples(dialogues, settings.limit)
        runner.run(Pass("Winners", teacher.model, items, total, care.first_pass))
        while places := care.lacking_losers():
            runner.run(Pass("Losers", teacher.model, places, len(places), care.add_loser))
        if settings.dry_run:
            return runner.estimate(examples=care.counts["examples"])
        return runner.finish(care.write())


class _Care:
    def __init__(
        self, settings: DistillSettings, step: Step, teacher: Teacher, knowledge: Knowledge
    ) -> None:
        self._settings, self._step = settings, step
        self._teacher, self._knowledge = teacher, knowledge
        self._cases: Spool[Case | Reject] = step.spool("cases")
        # Verified rows by split and decision, each as its place and its turn in the balance.
        self._verified: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        self._decisions: dict[str, Counter[str]] = defaultdict(Counter)
        self._have_losers: set[int] = set()
        self.counts: Counter[str] = Counter()

    async def first_pass(self, place: int, example: Example | Broken) -> None:
        if isinstance(example, Broken):
            self._cases[place] = example.as_reject()
            return
        self.counts["examples"] += 1
        split = split_of(example.dialogue_id, self._settings.holdout, self._settings.seed)
        labels = example.emotion, example.reply.strategies
        case = Case(example.id, example.dialogue_id, split, example.reply.text, *labels)
        try:
            case.reject = await self._distill(place, example, case)
        except Unanswered as failure:
            case.reject = failure.as_reject(case.id, "winner" if case.seeker else "profile")
        self._cases[place] = case

    async def _distill(self, place: int, example: Example, case: Case) -> Reject | None:
        settings, seed = self._settings, self._settings.seed
        if not (history := fit(example.history, settings.max_history)):
            return Reject(case.id, "profile", *TOO_LONG)

        case.seeker = seeker = await self._teacher.profile(history)
        case.gate_open = seeker.gate_score > settings.gate
        eval_only = settings.eval_only and case.split == "test"
        if not case.gate_open:
            if eval_only or not settings.keep_gate_closed:
                return Reject(case.id, "gate", "gate_closed", f"gate score {seeker.gate_score:.2f}")
            response = await self._teacher.reply(seeker)
            case.winner = Winner(trace=NO_DOCUMENT_TRACE, decision="IGNORE", response=response)
            return None

        hits = self._knowledge.search(seeker.query)
        hard = hits.near_miss if draw(seed, "hard", case.id) < settings.hard_noise else None
        case.retrieved, case.noise = hits.best, hard or self._knowledge.noise(hits, seed, case.id)
        self.counts["gated"] += 1
        if eval_only:
            if case.retrieved:
                verdict = await self._teacher.weigh(seeker, case.retrieved, "USE", kept=())
                case.helpful = verdict.decision == "USE"
            return Reject(case.id, "balance", "eval_only", "it is a row of eval")

        noisy = draw(seed, "noise", case.id) < settings.noise
        case.source = ("hard_noise" if hard else "noise") if noisy else "retrieved"
        self.counts["noise" if noisy else "retrieved"] += 1
        if not case.document:
            return Reject(case.id, "retrieve", "no_document", seeker.query)

        right = "IGNORE" if noisy else "USE"
        kept = {right, "IGNORE"} if settings.keep_hard_negatives else {right}
        answer = await self._teacher.weigh(seeker, case.document, right, kept)
        self._decisions[case.source][answer.decision] += 1
        case.helpful = None if noisy else answer.decision == "USE"
        if answer.decision not in kept:
            reason = "noise_used" if noisy else "retrieved_ignored"
            return Reject(case.id, "decision", reason, answer.model_dump_json())
        assert isinstance(answer, Winner)
        case.winner = answer
        if answer.decision == right:
            self.counts["noise_ignored" if noisy else "retrieved_used"] += 1
            self._verified[case.split, right][place] = draw(seed, "balance", case.id)
        return None

    def _balanced(self, decision: str) -> set[int]:
        """The places of one side's kept rows: in each split, as many as the other side has."""
        kept: set[int] = set()
        for split in ("train", "test"):
            size = min(len(self._verified[split, side]) for side in ("USE", "IGNORE"))
            turns = self._verified[split, decision]
            kept.update(sorted(turns, key=turns.__getitem__)[:size])
        return kept

    def lacking_losers(self) -> list[int]:
        """A row whose loser fails is a reject, and the next in turn takes its place."""
        return sorted(self._balanced("IGNORE") - self._have_losers)

    async def add_loser(self, _: int, place: int) -> None:
        case = self._cases[place]
        assert isinstance(case, Case) and case.seeker and case.noise
        try:
            case.loser = await self._teacher.loser(case.seeker, case.noise)
            self._have_losers.add(place)
        except Unanswered as failure:
            case.reject = failure.as_reject(case.id, "loser")
            del self._verified[case.split, "IGNORE"][place]
        self._cases[place] = case

    def write(self) -> dict[str, Any]:
        tables = CareTables(self._step)
        surplus = set().union(*self._verified.values())
        surplus -= self._balanced("USE") | self._balanced("IGNORE")
        for place, case in self._cases:
            if isinstance(case, Reject):
                self._step.reject(case)
                continue
            if place in surplus and case.winner:
                case.reject = Reject(case.id, "balance", "surplus", case.winner.model_dump_json())
            tables.add(case)
        for broken in self._knowledge.broken:
            self._step.reject(broken.as_reject("knowledge"))
        used, retrieved = self.counts["retrieved_used"], self.counts["retrieved"]
        if used < FEW_HELPED * retrieved:
            log.warning(
                "The knowledge base helped only %d of the %d examples that searched it, which "
                "caps the balanced tables; give --knowledge articles closer to these dialogues.",
                *(used, retrieved),
            )
        names = "examples", "gated", "retrieved", "retrieved_used", "noise", "noise_ignored"
        decisions = {
            source: dict(sorted(n.items())) for source, n in sorted(self._decisions.items())
        }
        return {**{name: self.counts[name] for name in names}, "decisions": decisions}
