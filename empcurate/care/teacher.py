"""The questions that CARE puts to its teacher."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from empcurate.care.forms import Loser, PlainReply, Profile, Winner
from empcurate.care.knowledge import Document
from empcurate.models.chat import ChatModel
from empcurate.models.prompts import load_prompts
from empcurate.models.request import Request
from empcurate.sources.history import gist, transcript
from empcurate.sources.records import Turn

if TYPE_CHECKING:
    from empcurate.models.encoder import Classifier

PROMPTS = Path(__file__).parent / "prompts"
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
    def __init__(self, model: ChatModel, prompts: str | None) -> None:
        self.model = model
        self.prompts = load_prompts(PROMPTS, prompts, ["profile", "winner", "loser", "reply"])

    async def profile(self, history: Sequence[Turn]) -> Seeker:
        """The profile, the gate's score and the query, in one call."""
        values = {"history": transcript(history), "seeker": gist(history)}
        typical = {"emotion": "worried", "traits": ["careful", "private"], "intent": 2}
        reply = await self.model.ask(
            Request(self.prompts["profile"], values, Profile, scored="intent", typical=typical)
        )
        profile = reply.value
        chances = reply.probabilities or {str(profile.intent): 1.0}
        gate_score = round(chances.get("2", 0) + chances.get("3", 0), 6)
        query = profile.query or history[-1].text
        return Seeker(values["history"], values["seeker"], profile, gate_score, query)

    async def winner(self, seeker: Seeker, document: Document, expected: str) -> Winner:
        """The teacher is not told what kind of document it has: `expected` serves dry runs."""
        given = {}
        if self.model.is_local and not self.model.dry_run and not self._relevant(seeker, document):
            given["decision"] = "IGNORE"
        typical = {"trace": _TYPICAL, "decision": expected, "response": _TYPICAL}
        values = seeker.values(document)
        request = Request(self.prompts["winner"], values, Winner, given=given, typical=typical)
        return (await self.model.ask(request)).value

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
