"""CARE's steps: profile, gate, retrieve or draw noise, winner, verify, balance, loser."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from typing import Any

from empcurate.care.forms import NO_DOCUMENT_TRACE, Winner
from empcurate.care.knowledge import Document, Knowledge
from empcurate.care.settings import DistillSettings
from empcurate.care.tables import CareTables, Case, TrainingRow
from empcurate.care.teacher import Seeker, Teacher
from empcurate.models.request import Unanswered
from empcurate.models.runner import Pass, Runner
from empcurate.sources.examples import Examples
from empcurate.sources.history import TOO_LONG, fit
from empcurate.sources.records import Broken, Example
from empcurate.store.ids import digest, draw
from empcurate.store.rejects import Reject
from empcurate.store.spool import Spool
from empcurate.store.step import Step

_COUNTS = "examples", "gated", "retrieved", "retrieved_used", "noise", "noise_ignored"


class Rejected(Exception):
    """An example ends as a reject. Its arguments are the stage, the reason and the detail."""


class Pairing(ABC):
    """The steps that both pairings share."""

    def __init__(
        self,
        settings: DistillSettings,
        step: Step,
        examples: Examples,
        teacher: Teacher,
        knowledge: Knowledge,
    ) -> None:
        self._settings, self._step, self._examples = settings, step, examples
        self._teacher, self._knowledge = teacher, knowledge
        self._cases: Spool[Case | Reject] = step.spool("cases")
        self._decisions: dict[str, Counter[str]] = defaultdict(Counter)
        self.counts: Counter[str] = Counter()
        self.pairs = 0

    def run(self, runner: Runner) -> None:
        examples = self._examples
        runner.run(Pass("Examples", self._teacher.model, examples, examples.total, self._add))

    def write(self, tables: CareTables) -> dict[str, Any]:
        for place, case in self._cases:
            if isinstance(case, Reject):
                self._step.reject(case)
            else:
                tables.add(self._finished(place, case))
        for broken in self._knowledge.broken:
            self._step.reject(broken.as_reject("knowledge"))
        decisions = {
            source: dict(sorted(n.items())) for source, n in sorted(self._decisions.items())
        }
        return {**{name: self.counts[name] for name in _COUNTS}, "decisions": decisions}

    @abstractmethod
    async def _make_rows(self, place: int, case: Case, seeker: Seeker) -> None:
        """Give a gated example its training rows, or raise Rejected."""

    def _row_id(self, case: Case, source: str) -> str:
        return case.id

    def _finished(self, place: int, case: Case) -> Case:
        """The example as it is written, once every other one is known."""
        return case

    async def _add(self, place: int, example: Example | Broken) -> None:
        if isinstance(example, Broken):
            self._cases[place] = example.as_reject()
            return
        self.counts["examples"] += 1
        split = self._examples.split_of(example.dialogue_id)
        labels = example.emotion, example.reply.strategies
        case = Case(example.id, example.dialogue_id, split, example.reply.text, *labels)
        try:
            await self._distill(place, example, case)
        except Rejected as rejected:
            case.reject = Reject(case.id, *rejected.args)
        except Unanswered as failure:
            case.reject = failure.as_reject(case.id, "winner" if case.seeker else "profile")
        self._cases[place] = case

    async def _distill(self, place: int, example: Example, case: Case) -> None:
        settings, seed = self._settings, self._settings.seed
        if not (history := fit(example.history, settings.max_history)):
            raise Rejected("profile", *TOO_LONG)

        case.seeker = seeker = await self._teacher.profile(history)
        case.gate_open = seeker.gate_score > settings.gate
        eval_only = settings.eval_only and case.split == "test"
        if not case.gate_open:
            if eval_only or not settings.keep_gate_closed:
                raise Rejected("gate", "gate_closed", f"gate score {seeker.gate_score:.2f}")
            response = await self._teacher.reply(seeker)
            winner = Winner(trace=NO_DOCUMENT_TRACE, decision="IGNORE", response=response)
            case.rows.append(TrainingRow(self._row_id(case, "none"), "none", None, winner))
            return

        hits = self._knowledge.search(seeker.query, seeker.concern)
        hard = hits.near_miss if draw(seed, "hard", case.id) < settings.hard_noise else None
        case.retrieved, case.noise = hits.best, hard or self._knowledge.noise(hits, seed, case.id)
        case.noise_source = "hard_noise" if hard else "noise"
        self.counts["gated"] += 1
        if eval_only:
            if case.retrieved:
                verdict = await self._teacher.weigh(seeker, case.retrieved, "USE", kept=())
                case.helpful = verdict.decision == "USE"
            raise Rejected("balance", "eval_only", "it is a row of eval")
        await self._make_rows(place, case, seeker)

    async def _winner(self, case: Case, seeker: Seeker, noisy: bool) -> TrainingRow:
        """Add the row for one of the example's documents, if the teacher's decision fits it."""
        source, document = (
            (case.noise_source, case.noise) if noisy else ("retrieved", case.retrieved)
        )
        self.counts["noise" if noisy else "retrieved"] += 1
        if not document:
            raise Rejected("retrieve", "no_document", seeker.query)
        right = "IGNORE" if noisy else "USE"
        kept = {right, "IGNORE"} if self._settings.keep_hard_negatives else {right}
        answer = await self._teacher.weigh(seeker, document, right, kept)
        self._decisions[source][answer.decision] += 1
        if not noisy:
            case.helpful = answer.decision == "USE"
        if answer.decision not in kept:
            reason = "noise_used" if noisy else "retrieved_ignored"
            raise Rejected("decision", reason, answer.model_dump_json())
        assert isinstance(answer, Winner)
        self.counts["noise_ignored" if noisy else "retrieved_used"] += answer.decision == right
        case.rows.append(TrainingRow(self._row_id(case, source), source, document, answer))
        return case.rows[-1]

    async def _add_losers(self, case: Case) -> None:
        """Give each row an answer with the wrong decision. A failure rejects the example."""
        assert case.seeker
        try:
            for row in case.rows:
                assert isinstance(row.document, Document)
                row.loser = await self._teacher.loser(case.seeker, row.document, row.wrong_decision)
        except Unanswered as failure:
            case.reject = failure.as_reject(case.id, "loser")
        else:
            self.pairs += len(case.rows)


class MatchedPairing(Pairing):
    """An example whose retrieved document helps gets noise too, and a loser for each."""

    async def _make_rows(self, place: int, case: Case, seeker: Seeker) -> None:
        await self._winner(case, seeker, noisy=False)
        if case.helpful:
            await self._winner(case, seeker, noisy=True)
            await self._add_losers(case)

    def _row_id(self, case: Case, source: str) -> str:
        return digest(case.id, source)


class PaperPairing(Pairing):
    """An example gets one document. The two decisions are balanced, and noise gets a loser."""

    def run(self, runner: Runner) -> None:
        # Verified rows by split and decision, each as its place and its turn in the balance.
        self._verified: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        self._have_losers: set[int] = set()
        super().run(runner)
        # A row whose loser fails is a reject, and the next in turn takes its place.
        while places := sorted(self._balanced("IGNORE") - self._have_losers):
            runner.run(Pass("Losers", self._teacher.model, places, len(places), self._add_loser))
        kept = self._balanced("USE") | self._balanced("IGNORE")
        self._surplus = set().union(*self._verified.values()) - kept

    async def _make_rows(self, place: int, case: Case, seeker: Seeker) -> None:
        seed = self._settings.seed
        noisy = draw(seed, "noise", case.id) < self._settings.noise
        row = await self._winner(case, seeker, noisy)
        if noisy or case.helpful:
            self._verified[case.split, row.winner.decision][place] = draw(seed, "balance", case.id)

    def _balanced(self, decision: str) -> set[int]:
        """The places of one side's kept rows: in each split, as many as the other side has."""
        kept: set[int] = set()
        for split in ("train", "test"):
            size = min(len(self._verified[split, side]) for side in ("USE", "IGNORE"))
            turns = self._verified[split, decision]
            kept.update(sorted(turns, key=turns.__getitem__)[:size])
        return kept

    async def _add_loser(self, _: int, place: int) -> None:
        case = self._cases[place]
        assert isinstance(case, Case)
        await self._add_losers(case)
        if case.reject:
            del self._verified[case.split, "IGNORE"][place]
        else:
            self._have_losers.add(place)
        self._cases[place] = case

    def _finished(self, place: int, case: Case) -> Case:
        if place in self._surplus:
            case.reject = Reject(
                case.id, "balance", "surplus", case.rows[0].winner.model_dump_json()
            )
        return case
