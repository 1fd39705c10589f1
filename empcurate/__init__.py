"""Build training data for empathetic dialogue models. The public API is what `__all__` names."""

from empcurate.api import distill, generate, inspect, paraphrase
from empcurate.care.settings import DistillSettings
from empcurate.empath.settings import GenerateSettings, ParaphraseSettings
from empcurate.errors import EmpcurateError, InputError, RunStopped
from empcurate.sources.settings import InspectSettings
from empcurate.store.result import Result

__all__ = [
    "DistillSettings",
    "EmpcurateError",
    "GenerateSettings",
    "InputError",
    "InspectSettings",
    "ParaphraseSettings",
    "Result",
    "RunStopped",
    "distill",
    "generate",
    "inspect",
    "paraphrase",
]
