"""Build training data for empathetic dialogue models. The public API is what `__all__` names."""

from empcurate.api import chat, coverage, inspect, run, train
from empcurate.care.settings import CoverageSettings, DistillSettings, SupplementSettings
from empcurate.commands import (
    annotate,
    clean,
    distill,
    evaluate,
    export,
    generate,
    paraphrase,
    publish,
    report,
    score,
    select,
    supplement,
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
from empcurate.students.settings import ChatSettings, EvaluateSettings, TrainSettings
from empcurate.verify.settings import VerifySettings
from empcurate.version import VERSION

__version__ = VERSION
__all__ = [
    "AnnotateSettings",
    "ChatSettings",
    "CleanSettings",
    "CoverageSettings",
    "DistillSettings",
    "EmpcurateError",
    "EvaluateSettings",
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
    "SupplementSettings",
    "TrainSettings",
    "VerifySettings",
    "annotate",
    "chat",
    "clean",
    "coverage",
    "distill",
    "evaluate",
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
    "supplement",
    "train",
    "trl_reward",
    "verify",
    "verl_reward",
]
