"""The questions that CARE puts to its teacher."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from empcurate.care.forms import Loser, Need, PlainReply, Profile, Verdict, Winner
from empcurate.care.knowledge import Document
from empcurate.models.chat import ChatModel
from empcurate.models.parsing import parse
from empcurate.models.prompts import Prompt
from empcurate.models.request import Answer, F, Plain, Request
from empcurate.sources.history import gist, transcript
from empcurate.sources.records import Turn

if TYPE_CHECKING:
    from empcurate.models.encoder import Classifier

PROMPTS = {
    name: Path(__file__).parent / "prompts" / f"{name}.toml"
    for name in ("profile", "winner", "loser", "reply")
}
RELEVANCE_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
RELEVANCE_FLOOR = -5.0  # its logits: about -11 for an unrelated text, and above 0 for an answer
_TYPICAL = "word " * 60


@dataclass(frozen=True, slots=True)
class Seeker:
    """What is known of an example once it is profiled."""

    history: str
    gist: str
    profile: Profile
    gate_score: float
    query: str

    def values(self, document: Document | None = None) -> dict[str, str]:
        return {
            "history": self.history,
            "seeker": self.gist,
            "profile": self.profile.text(),
            "emotion": self.profile.emotion,
            "query": self.query,
            "title": document.title if document else "",
            "document": document.text if document else "",
        }


class Teacher:
    def __init__(self, model: ChatModel, prompts: Mapping[str, Prompt]) -> None:
        self.model, self.prompts = model, prompts

    async def profile(self, history: Sequence[Turn]) -> Seeker:
        """The profile, the gate's score and the query, in one call."""
        values = _values(history)
        typical = {"emotion": "worried", "traits": ["careful", "private"], "intent": 2}
        reply = await self.model.ask(
            Request(self.prompts["profile"], values, Profile, scored="intent", typical=typical)
        )
        profile = reply.value
        gate_score = _gate_score(profile.intent, reply.probabilities)
        query = profile.query or history[-1].text
        return Seeker(values["history"], values["seeker"], profile, gate_score, query)

    async def gate_score(self, history: Sequence[Turn]) -> float:
        """The gate of a model under test: a remote one gets no schema and no second try."""
        asked = self.prompts["profile"], _values(history)
        if self.model.is_local:
            need = await self.model.ask(
                Request(*asked, Need, scored="intent", typical={"intent": 2})
            )
            return _gate_score(need.value.intent, need.probabilities)
        said = await self.model.ask(Request(*asked, Plain, typical={"text": '{"intent": 2}'}))
        return _gate_score(parse(Answer(text=said.value.text), Need).intent, {})

    async def weigh(
        self, seeker: Seeker, document: Document, expected: str, kept: Collection[str]
    ) -> Winner | Verdict:
        """The teacher is not told what kind of document it has: `expected` serves dry runs.

        A local model decides first, and writes no more unless its decision is one that is `kept`.
        """

        async def ask(form: type[F], **given: str) -> F:
            typical = {"trace": _TYPICAL, "decision": expected, "response": _TYPICAL}
            asked = self.prompts["winner"], seeker.values(document), form
            return (await self.model.ask(Request(*asked, given=given, typical=typical))).value

        if not self.model.is_local:
            return await ask(Winner)
        vetoed = not self.model.dry_run and not self._relevant(seeker, document)
        verdict = Verdict(decision="IGNORE") if vetoed else await ask(Verdict)
        return await ask(Winner, decision=verdict.decision) if verdict.decision in kept else verdict

    async def loser(self, seeker: Seeker, document: Document) -> Loser:
        typical = {"trace": _TYPICAL, "response": _TYPICAL}
        request = Request(self.prompts["loser"], seeker.values(document), Loser, typical=typical)
        return (await self.model.ask(request)).value

    async def reply(self, seeker: Seeker) -> str:
        typical = {"response": _TYPICAL}
        request = Request(self.prompts["reply"], seeker.values(), PlainReply, typical=typical)
        return (await self.model.ask(request)).value.response

    def _relevant(self, seeker: Seeker, document: Document) -> bool:
        """A small teacher misjudges relevance, so its USE needs the cross-encoder's consent."""
        logit = self._cross_encoder.logits([(seeker.query, document.text)])[0, 0]
        return bool(logit > RELEVANCE_FLOOR)

    @cached_property
    def _cross_encoder(self) -> "Classifier":
        from empcurate.models.encoder import Classifier
        from empcurate.models.weights import Weights

        return Classifier(Weights(RELEVANCE_MODEL))


def _values(history: Sequence[Turn]) -> dict[str, str]:
    return {"history": transcript(history), "seeker": gist(history)}


def _gate_score(intent: int, chances: Mapping[str, float]) -> float:
    """P(mixed) + P(asks for advice). Without token scores, the stated intent is certain."""
    chances = chances or {str(intent): 1.0}
    return round(chances.get("2", 0) + chances.get("3", 0), 6)
