"""Settings of `generate` and `paraphrase`."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from empcurate.curate.settings import ToxicityOptions
from empcurate.models.settings import (
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_TEACHER,
    CallOptions,
    EmbeddingModel,
    Teacher,
)
from empcurate.settings import (
    EngineOptions,
    LimitOptions,
    Location,
    Out,
    OutputOptions,
    SampleOptions,
    TextColumn,
    option,
    settings,
)

PARAPHRASE_MODEL = "tuner007/pegasus_paraphrase"
SMALL_PARAPHRASE_MODEL = "google/flan-t5-base"


@settings
class CleaningOptions(ToxicityOptions):
    _: KW_ONLY
    max_characters: Annotated[int, option("Drop a statement that is longer.", "N", ge=1)] = 500


@settings
class GenerateSettings(CleaningOptions, CallOptions, SampleOptions, OutputOptions):
    """EMPATH: ask a teacher for affective-empathy statements."""

    _: KW_ONLY
    count: Annotated[int, option("How many clean statements to collect.", "N", ge=1)]
    out: Out
    teacher: Teacher = DEFAULT_TEACHER
    temperature: Annotated[float, option("The teacher's temperature.", "T", ge=0, le=2)] = 0.9
    min_new: Annotated[
        float,
        option("Stop when less than this share of recent statements is new.", "SHARE", gt=0, le=1),
    ] = 0.05


@settings
class ParaphraseSettings(
    CleaningOptions, EngineOptions, LimitOptions, SampleOptions, OutputOptions
):
    """EMPATH: grow statements into a filtered corpus, level by level."""

    statements: Annotated[
        Location, option("A dataset folder, a table, a text file or sample:statements.")
    ]
    _: KW_ONLY
    out: Out
    levels: Annotated[int, option("How many times to paraphrase.", "N", ge=0)] = 2
    variants: Annotated[int, option("Variants of each statement.", "N", ge=1, le=1000)] = 100
    later_variants: Annotated[
        int | None, option("Variants from level 2 on, if not --variants.", "N", ge=1, le=1000)
    ] = None
    model: Annotated[
        Location | None,
        option(
            f"A seq2seq model's id or folder. The default is {PARAPHRASE_MODEL}, or "
            f"{SMALL_PARAPHRASE_MODEL} in the small preset.",
            "MODEL",
        ),
    ] = None
    template: Annotated[
        str | None,
        option("The model's input, with {text} for the statement.", "TEXT", pattern=r"\{text\}"),
    ] = None
    sampling_temperature: Annotated[
        float | None, option("Sample at this temperature, in place of beam search.", "T", gt=0)
    ] = None
    backend: Annotated[Literal["ctranslate2", "transformers"], option("What runs the model.")] = (
        "ctranslate2"
    )
    min_similarity: Annotated[
        float, option("Drop a variant less like its root than this.", "COSINE", ge=-1, le=1)
    ] = 0.7
    min_entailment: Annotated[
        float | None,
        option(
            "Drop a variant that its root is less likely than this to imply; 0 skips the check. "
            "The default is 0.5, or 0 in the small preset.",
            "P",
            ge=0,
            le=1,
        ),
    ] = None
    embedding_model: EmbeddingModel = DEFAULT_EMBEDDING_MODEL
    text_column: TextColumn = None
    limit: Annotated[int | None, option("Use only the first N statements.", "N", ge=0)] = None
    dry_run: Annotated[bool, option("Estimate rows, time and disk from a small sample.")] = False
