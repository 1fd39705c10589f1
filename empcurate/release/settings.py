"""Settings of `clean`, `export`, `report` and `publish`."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from empcurate.curate.settings import ToxicityOptions
from empcurate.models.settings import DEFAULT_EMBEDDING_MODEL, EmbeddingModel
from empcurate.settings import (
    Dataset,
    EngineOptions,
    License,
    Location,
    Out,
    OutputOptions,
    TextColumn,
    option,
    settings,
)

Format = Literal["trl", "sharegpt", "openai", "verl", "csv"]


@settings
class CleanSettings(ToxicityOptions, EngineOptions, OutputOptions):
    """Copy a dataset without near-duplicates, test-set overlap and personal data."""

    dataset: Annotated[Location, option("A dataset folder, or any table or file of texts.")]
    _: KW_ONLY
    out: Out
    table: Annotated[
        tuple[str, ...], option("A table to clean; the default is those to train on.", "NAME")
    ] = ()
    against: Annotated[
        tuple[Location, ...], option("A test set of dialogues or texts. Repeatable.", "FILE")
    ] = ()
    max_jaccard: Annotated[
        float,
        option("MinHash similarity that makes a near-duplicate; 0 for no check.", "J", ge=0, le=1),
    ] = 0.8
    max_cosine: Annotated[
        float, option("Embedding similarity that makes one; 0 for no check.", "COSINE", ge=0, le=1)
    ] = 0.95
    mask: Annotated[bool, option("Mask e-mail addresses, phone numbers and the like.")] = True
    toxicity: Annotated[
        str | None,
        option(
            "Also drop toxic supporter text, by this scorer: a classifier's id or folder, light "
            "(as in the small preset) or perspective. --max-toxicity alone uses the default one.",
            "SCORER",
            coerce_numbers_to_str=True,
        ),
    ] = None
    text_column: TextColumn = None
    embedding_model: EmbeddingModel = DEFAULT_EMBEDDING_MODEL


@settings
class ExportSettings:
    """Write a table in a trainer's format, or as CSV."""

    dataset: Dataset
    _: KW_ONLY
    table: Annotated[str, option("The table to export.", "NAME")]
    format: Annotated[Format, option("The format to write.")]
    out: Annotated[Location, option("A file, or a folder for a file per split.", "PATH")]


@settings
class ReportSettings:
    """Write report.html: one file with the dataset's figures, plots and some rows."""

    dataset: Dataset


@settings
class PublishSettings:
    """Upload the tables, card and manifest to the Hugging Face Hub, in one commit."""

    dataset: Dataset
    repo: Annotated[str, option("OWNER/NAME on the Hub.", pattern=r"^[\w.-]+/[\w.-]+$")]
    _: KW_ONLY
    public: Annotated[bool, option("Let everyone see it. The default is private.")] = False
    tag: Annotated[
        str | None, option("A tag for the commit, without spaces.", "NAME", pattern=r"^[\w.-]+$")
    ] = None
    rejects: Annotated[bool, option("Send the rejects too, toxic ones included.")] = False
    license: License = None
    dry_run: Annotated[bool, option("List the files, and send nothing.")] = False
