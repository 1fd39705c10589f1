"""The commands that write the table `dialogues`, and their settings."""

from dataclasses import KW_ONLY
from typing import Annotated

from empcurate.commands import Command
from empcurate.settings import (
    Data,
    LimitOptions,
    Out,
    OutputOptions,
    SampleOptions,
    Tag,
    option,
    settings,
)
from empcurate.sources.settings import DialogueOptions


@settings
class PrepareSettings(DialogueOptions, LimitOptions, SampleOptions, OutputOptions):
    """Read your own conversations once, into a dataset that every method takes."""

    dialogues: Annotated[Data, option("A file, a folder, a zip archive or hf://…."), Tag.FOLDER]
    _: KW_ONLY
    out: Out
    drop_quotes: Annotated[bool, option("Drop earlier messages that a reply quotes."), Tag.CARD] = (
        True
    )
    drop_signatures: Annotated[bool, option("Drop e-mail signatures."), Tag.CARD] = True
    drop_canned: Annotated[
        bool, option("Drop lines that staff repeat word for word in many dialogues."), Tag.CARD
    ] = False
    limit: Annotated[int | None, option("Use only the first N dialogues.", "N", ge=0), Tag.CARD] = (
        None
    )


prepare = Command(
    PrepareSettings,
    "prepare:prepare",
    group="Start",
    writes=("dialogues",),
    reasons={"no_example": "no supporter turn follows a seeker turn"},
    summary="summary:prepare",
    panels="summary:panels",
)
