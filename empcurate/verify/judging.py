"""Putting a verifier's question to a model."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from empcurate.models.chat import ChatModel
from empcurate.models.prompts import Prompt
from empcurate.models.request import Request
from empcurate.verify.tasks import Content, Task

_LOWER = BeforeValidator(lambda value: str(value).strip().lower())


class YesNo(BaseModel):
    label: Annotated[Literal["yes", "no"], _LOWER]


class Compare(BaseModel):
    label: Annotated[Literal["a", "b", "tie"], _LOWER]


def prompt_file(task: Task) -> Path:
    return Path(__file__).parent / "prompts" / f"{task.prompt}.toml"


async def verdict(judge: ChatModel, prompt: Prompt, task: Task, content: Content) -> str:
    """The value of one of the task's choices. Raises Unanswered."""
    shown = "\n\n".join(f"{name.capitalize()}: {text}" for name, text in content.items())
    values = {"item": shown, "question": task.question, "guideline": task.guideline}
    form: type[YesNo | Compare] = Compare if task.prompt == "compare" else YesNo
    request = Request(prompt, values, form, typical={"label": task.choices[0].value})
    return (await judge.ask(request)).value.label
