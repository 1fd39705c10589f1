"""The questions that CARE puts to its teacher."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from empcurate.care import helpfulness
from empcurate.care.forms import Loser, Need, PlainReply, Profile, Verdict, Winner
from empcurate.care.knowledge import Document
from empcurate.models.chat import ChatModel
from empcurate.models.parsing import parse
from empcurate.models.prompts import Prompt
from empcurate.models.request import Answer, F, Plain, Request
from empcurate.sources.history import gist, transcript
from empcurate.sources.records import Turn
from empcurate.sources.small_talk import concern, is_closing, opening_statement

_FOLDER = Path(__file__).parent / "prompts"
_TYPICAL = "word " * 60
_LATEST_WORDS = 60


def prompt_files(grounded: bool, *names: str) -> list[Path]:
    """The paper's prompts and, for a grounded teacher, the files that amend them."""
    folders = [_FOLDER, _FOLDER / "grounded"] if grounded else [_FOLDER]
    files = (folder / f"{name}.toml" for folder in folders for name in names)
    return [file for file in files if file.exists()]


@dataclass(frozen=True, slots=True)
class Seeker:
    """What is known of an example once it is profiled."""

    history: str
    gist: str  # their latest words
    concern: str  # their problem in their own words; empty unless the teacher is grounded
    said: str  # all their words
    profile: Profile
    gate_score: float
    query: str

    def values(self, document: Document | None = None) -> dict[str, str]:
        return {
            "history": self.history,
            "seeker": self.gist,
            "concern": self.concern,
            "profile": self.profile.text(),
            "emotion": self.profile.emotion,
            "query": self.query,
            "title": document.title if document else "",
            "document": document.text if document else "",
        }


class Teacher:
    """The teacher of the paper's mode."""

    def __init__(self, model: ChatModel, prompts: Mapping[str, Prompt]) -> None:
        self.model, self.prompts = model, prompts
        self._relevance = helpfulness.Relevance()

    @property
    def checks(self) -> Sequence[str]:
        """The models that judge documents for it."""
        return [helpfulness.RELEVANCE_MODEL] if self.model.is_local else []

    async def profile(self, history: Sequence[Turn]) -> Seeker:
        """The profile, the gate's score and the query, in one call."""
        values = self._values(history)
        typical = {"emotion": "worried", "traits": ["careful", "private"], "intent": 2}
        reply = await self.model.ask(
            Request(self.prompts["profile"], values, Profile, scored="intent", typical=typical)
        )
        profile, own_words = reply.value, values.get("concern", "")
        gate_score = self._gate_score(history, profile.intent, reply.probabilities)
        query = profile.query or own_words or history[-1].text
        said = " ".join(turn.text for turn in history if turn.role == "seeker")
        texts = values["history"], values["seeker"], own_words, said
        return Seeker(*texts, profile, gate_score, query)

    async def gate_score(self, history: Sequence[Turn]) -> float:
        """The gate of a model under test: a remote one gets no schema and no second try."""
        asked = self.prompts["profile"], self._values(history)
        if self.model.is_local:
            need = await self.model.ask(
                Request(*asked, Need, scored="intent", typical={"intent": 2})
            )
            return self._gate_score(history, need.value.intent, need.probabilities)
        said = await self.model.ask(Request(*asked, Plain, typical={"text": '{"intent": 2}'}))
        return self._gate_score(history, parse(Answer(text=said.value.text), Need).intent, {})

    async def weigh(
        self, seeker: Seeker, document: Document, expected: str, kept: Collection[str]
    ) -> Winner | Verdict:
        """The teacher is not told what kind of document it has: `expected` serves dry runs.

        A local model decides first, and writes no more unless its decision is one that is `kept`.
        """
        if not self.model.is_local:
            return await self._ask("winner", seeker, document, Winner, expected)
        decision = await self._decide(seeker, document, expected)
        if decision not in kept:
            return Verdict.model_validate({"decision": decision})
        return await self._ask("winner", seeker, document, Winner, expected, decision=decision)

    async def loser(self, seeker: Seeker, document: Document, decision: str) -> Loser:
        """The answer of a supporter who wrongly comes to `decision`."""
        name = "loser" if decision == "USE" else "dismisser"
        return await self._ask(name, seeker, document, Loser, decision)

    async def reply(self, seeker: Seeker) -> str:
        typical = {"response": _TYPICAL}
        request = Request(self.prompts["reply"], seeker.values(), PlainReply, typical=typical)
        return (await self.model.ask(request)).value.response

    async def _ask(
        self, name: str, seeker: Seeker, document: Document, form: type[F], usual: str, **given: str
    ) -> F:
        typical = {"trace": _TYPICAL, "decision": usual, "response": _TYPICAL}
        asked = self.prompts[name], self._document_values(seeker, document), form
        return (await self.model.ask(Request(*asked, given=given, typical=typical))).value

    async def _decide(self, seeker: Seeker, document: Document, expected: str) -> str:
        """A local model's decision. Its USE needs the cross-encoder's consent."""
        if not (self.model.dry_run or self._relevance.passes(seeker.query, document)):
            return "IGNORE"
        return (await self._ask("winner", seeker, document, Verdict, expected)).decision

    def _values(self, history: Sequence[Turn]) -> dict[str, str]:
        return {"history": transcript(history), "seeker": gist(history)}

    def _document_values(self, seeker: Seeker, document: Document) -> dict[str, str]:
        return seeker.values(document)

    def _gate_score(
        self, history: Sequence[Turn], intent: int, chances: Mapping[str, float]
    ) -> float:
        """P(mixed) + P(asks for advice). Without token scores, the stated intent is certain."""
        chances = chances or {str(intent): 1.0}
        return round(chances.get("2", 0) + chances.get("3", 0), 6)


class GroundedTeacher(Teacher):
    """The teacher of every other mode. It keeps to what the seeker has said."""

    def __init__(self, model: ChatModel, prompts: Mapping[str, Prompt]) -> None:
        super().__init__(model, prompts)
        self._check = helpfulness.Helpfulness()

    @property
    def checks(self) -> Sequence[str]:
        return helpfulness.ENCODERS if self.model.is_local else []

    async def loser(self, seeker: Seeker, document: Document, decision: str) -> Loser:
        """A local model is told its decision, so its loser is a winner with the wrong one."""
        if self.model.is_local:
            return await self._ask("winner", seeker, document, Loser, decision, decision=decision)
        return await super().loser(seeker, document, decision)

    async def _decide(self, seeker: Seeker, document: Document, expected: str) -> str:
        if self.model.dry_run and not seeker.profile.query:  # an imagined profile
            return expected
        helps = self._check.passes(seeker.query, seeker.concern, seeker.said, document)
        return "USE" if helps else "IGNORE"

    def _values(self, history: Sequence[Turn]) -> dict[str, str]:
        latest = " ".join(history[-1].text.split()[-_LATEST_WORDS:])
        return {**super()._values(history), "concern": concern(history), "latest": latest}

    def _document_values(self, seeker: Seeker, document: Document) -> dict[str, str]:
        values = seeker.values(document)
        if self.model.is_local and (seeker.profile.query or not self.model.dry_run):
            values["advice"] = self._check.best_advice(seeker.query, seeker.concern, document)
        return values

    def _gate_score(
        self, history: Sequence[Turn], intent: int, chances: Mapping[str, float]
    ) -> float:
        return 0.0 if needs_nothing(history) else super()._gate_score(history, intent, chances)


def needs_nothing(history: Sequence[Turn]) -> bool:
    """Whether the seeker has only greeted so far, or is only thanking or taking leave."""
    return is_closing(history[-1].text) or not opening_statement(history)


def make_teacher(model: ChatModel, prompts: Mapping[str, Prompt], grounded: bool) -> Teacher:
    return (GroundedTeacher if grounded else Teacher)(model, prompts)
