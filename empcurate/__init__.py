"""Build training data for empathetic dialogue models. The public API is what `__all__` names."""

from empcurate.api import run
from empcurate.care.settings import DistillSettings
from empcurate.commands import (
    annotate,
    clean,
    distill,
    export,
    generate,
    inspect,
    paraphrase,
    publish,
    report,
    score,
    select,
    verify,
)
from empcurate.empath.settings import GenerateSettings, ParaphraseSettings
from empcurate.errors import EmpcurateError, InputError, RunStopped
from empcurate.pipeline.settings import RunSettings
from empcurate.release.settings import (
    CleanSettings,
    ExportSettings,
    PublishSettings,
    ReportSettings,
)
from empcurate.sources.settings import InspectSettings
from empcurate.store.result import Result
from empcurate.stride.reward import compute_score as verl_reward
from empcurate.stride.reward import stride_reward, trl_reward
from empcurate.stride.settings import AnnotateSettings, ScoreSettings, SelectSettings
from empcurate.verify.settings import VerifySettings

__all__ = [
    "AnnotateSettings",
    "CleanSettings",
    "DistillSettings",
    "EmpcurateError",
    "ExportSettings",
    "GenerateSettings",
    "InputError",
    "InspectSettings",
    "ParaphraseSettings",
    "PublishSettings",
    "ReportSettings",
    "Result",
    "RunSettings",
    "RunStopped",
    "ScoreSettings",
    "SelectSettings",
    "VerifySettings",
    "annotate",
    "clean",
    "distill",
    "export",
    "generate",
    "inspect",
    "paraphrase",
    "publish",
    "report",
    "run",
    "score",
    "select",
    "stride_reward",
    "trl_reward",
    "verify",
    "verl_reward",
]
