"""Build training data for empathetic dialogue models. The public API is what `__all__` names."""

from empcurate.api import distill, inspect
from empcurate.care.settings import DistillSettings
from empcurate.errors import EmpcurateError, InputError, RunStopped
from empcurate.sources.settings import InspectSettings
from empcurate.store.result import Result

__all__ = [
    "DistillSettings",
    "EmpcurateError",
    "InputError",
    "InspectSettings",
    "Result",
    "RunStopped",
    "distill",
    "inspect",
]
