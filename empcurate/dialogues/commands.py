"""The commands that write the table `dialogues`, and their settings."""

from dataclasses import KW_ONLY
from typing import Annotated

from empcurate.commands import Command
from empcurate.curate.settings import Redaction, RedactionOptions
from empcurate.inference.settings import RISK_ENCODER, EmbeddingModel
from empcurate.llm.settings import MODEL_FORMS, NO_MODEL, CallOptions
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

LOCAL, OFF = NO_MODEL


@settings
class RiskOptions(CallOptions):
    _: KW_ONLY
    risk_model: Annotated[
        str,
        option(f"What checks for suicide and self-harm: local, off, or {MODEL_FORMS}", "MODEL"),
        Tag.CHAT_MODEL,
    ] = LOCAL
    embedding_model: EmbeddingModel = RISK_ENCODER


@settings
class PrepareSettings(
    RiskOptions, RedactionOptions, DialogueOptions, LimitOptions, SampleOptions, OutputOptions
):
    """Read your own conversations, redact them and check them for risk."""

    dialogues: Annotated[Data, option("A file, a folder, a zip archive or hf://…."), Tag.FOLDER]
    _: KW_ONLY
    out: Out
    redact: Annotated[
        Redaction, option("Mask names too, or only data of a fixed shape, or nothing."), Tag.CARD
    ] = "full"
    language: Annotated[
        str | None,
        option("All the dialogues' language, such as es.", "CODE", pattern="^[a-z]{2,3}$"),
        Tag.PUBLIC,
    ] = None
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
    check="prepare:check",
    summary="summary:prepare",
    panels="summary:panels",
)
