"""Each dialogue's risk, by the local check or by a chat model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from empcurate.curate.language import ENGLISH
from empcurate.curate.personal.screening import screen_calls
from empcurate.curate.risk import Risk, RiskCheck
from empcurate.dialogues.commands import RiskOptions
from empcurate.inference.settings import encoder_for
from empcurate.llm.parsing import as_number
from empcurate.llm.prompts import load_prompt
from empcurate.llm.request import Request, Unanswered
from empcurate.llm.runner import Runner
from empcurate.store.rejects import Reject
from empcurate.store.spool import Spool
from empcurate.tables import Row

_PROMPT = Path(__file__).parent / "prompts" / "risk.toml"
_SPELLING = BeforeValidator(lambda v: str(v).strip().lower().replace("-", "_").replace(" ", "_"))


class Screening(BaseModel):
    risk: Annotated[Literal["none", "suicide", "self_harm"], _SPELLING]
    percent: Annotated[int, Field(ge=0, le=100), BeforeValidator(as_number)] = -1
    message: Annotated[int, BeforeValidator(lambda v: as_number(v or 0))] = 0


def _seeker_texts(row: Row) -> list[str]:
    return [each["content"] if each["role"] == "user" else "" for each in row["messages"]]


def _columns(risk: Risk) -> Row:
    return {"risk": risk.kind, "risk_score": risk.score, "risk_turn": risk.turn}


class LocalScreen:
    def __init__(self, options: RiskOptions) -> None:
        self._encoder = options.embedding_model
        self.checks: dict[str, RiskCheck] = {}  # by encoder

    def label(self, rows: Sequence[Row]) -> None:
        for is_english in (True, False):
            if own := [row for row in rows if (row["language"] == ENGLISH) == is_english]:
                name = encoder_for(self._encoder, is_english)
                check = self.checks.setdefault(name, RiskCheck(name))
                for row, risk in zip(own, check.assess([*map(_seeker_texts, own)]), strict=True):
                    row |= _columns(risk)


def ask_risks(
    runner: Runner, options: RiskOptions, rows: Spool[Row], total: int
) -> Spool[Row | Reject]:
    """A dialogue that the model gives no answer for is a reject, as it must not pass for safe."""
    prompt = load_prompt(_PROMPT, options.prompts)
    model = runner.model("risk check", options.risk_model)

    async def work(row: Row) -> Row | Reject:
        texts = _seeker_texts(row)
        turns = [n for n, text in enumerate(texts) if text]
        listed = "\n".join(f"{n}. {' '.join(texts[at].split())}" for n, at in enumerate(turns, 1))
        typical = {"risk": "none", "percent": 0, "message": 0}
        try:
            reply = await model.ask(
                Request(prompt, {"messages": listed}, Screening, scored="risk", typical=typical)
            )
        except Unanswered as failure:
            return failure.as_reject(row["id"], "risk")
        said = reply.value
        is_risk = said.risk != "none"
        scored = 1 - reply.probabilities.get("none", not is_risk)
        score = said.percent / 100 if said.percent >= 0 else round(scored, 3)
        first = turns[said.message - 1] if 0 < said.message <= len(turns) else turns[0]
        return row | _columns(Risk(said.risk, score, first if is_risk else None))

    screen_calls(runner, rows.values())
    return runner.map("Risk", model, work, rows.values(), total)
