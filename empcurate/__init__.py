"""Build training data for empathetic dialogue models. The public API is what `__all__` names."""

from empcurate.api import annotate, distill, generate, inspect, paraphrase, score, select, verify
from empcurate.care.settings import DistillSettings
from empcurate.empath.settings import GenerateSettings, ParaphraseSettings
from empcurate.errors import EmpcurateError, InputError, RunStopped
from empcurate.sources.settings import InspectSettings
from empcurate.store.result import Result
from empcurate.stride.reward import compute_score as verl_reward
from empcurate.stride.reward import stride_reward, trl_reward
from empcurate.stride.settings import AnnotateSettings, ScoreSettings, SelectSettings
from empcurate.verify.settings import VerifySettings

__all__ = [
    "AnnotateSettings",
    "DistillSettings",
    "EmpcurateError",
    "GenerateSettings",
    "InputError",
    "InspectSettings",
    "ParaphraseSettings",
    "Result",
    "RunStopped",
    "ScoreSettings",
    "SelectSettings",
    "VerifySettings",
    "annotate",
    "distill",
    "generate",
    "inspect",
    "paraphrase",
    "score",
    "select",
    "stride_reward",
    "trl_reward",
    "verify",
    "verl_reward",
]
