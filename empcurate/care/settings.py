"""Settings of `distill`."""

from dataclasses import KW_ONLY
from typing import Annotated

from empcurate.models.settings import DEFAULT_TEACHER, CallOptions, Teacher
from empcurate.settings import Location, Out, OutputOptions, SampleOptions, option, settings
from empcurate.sources.settings import ArticleOptions, Dialogues, ExampleOptions

Knowledge = Annotated[
    Location, option("Articles: a file, a folder, hf://… or sample:articles.", "PATH")
]
DEFAULT_GATE = 0.6
Gate = Annotated[
    float, option("Retrieve only if the need for advice is likelier than this.", "P", ge=0, lt=1)
]


@settings
class DistillSettings(ArticleOptions, ExampleOptions, CallOptions, SampleOptions, OutputOptions):
    """CARE: turn dialogues into SFT traces and DPO pairs."""

    dialogues: Dialogues
    _: KW_ONLY
    knowledge: Knowledge
    out: Out
    teacher: Teacher = DEFAULT_TEACHER
    gate: Gate = DEFAULT_GATE
    noise: Annotated[
        float, option("Share of documents that are replaced by noise.", "SHARE", gt=0, lt=1)
    ] = 0.5
    hard_noise: Annotated[
        float, option("Share of that noise that has the query's words.", "SHARE", ge=0, le=1)
    ] = 0.0
    keep_hard_negatives: Annotated[
        bool, option("Also keep retrieved documents that the teacher ignored.")
    ] = False
    keep_gate_closed: Annotated[
        bool, option("Also write a reply, with no document, where the gate is closed.")
    ] = False
    eval_only: Annotated[
        bool, option("Give test examples a row in `eval` alone, and no training rows.")
    ] = False
