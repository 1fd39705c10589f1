"""A function for each command. It takes the command's settings, by name or as one object."""

import inspect as introspection
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar, overload

from empcurate.care.settings import DistillSettings, SupplementSettings
from empcurate.empath.settings import GenerateSettings, ParaphraseSettings
from empcurate.release.settings import (
    CleanSettings,
    ExportSettings,
    PublishSettings,
    ReportSettings,
)
from empcurate.store.result import Result
from empcurate.stride.settings import AnnotateSettings, ScoreSettings, SelectSettings
from empcurate.students.settings import EvaluateSettings
from empcurate.verify.settings import VerifySettings

P = ParamSpec("P")
S = TypeVar("S")


class Command(Generic[P, S]):
    """Imports the command's code only when it is called, which keeps `--help` quick."""

    def __init__(self, settings: Callable[P, S], implementation: str) -> None:
        self.settings: Any = settings
        self._module, _, self.__name__ = implementation.partition(":")
        self.__doc__ = settings.__doc__
        self.__signature__ = introspection.signature(settings).replace(return_annotation=Result)

    @overload
    def __call__(self, settings: S, /, **changes: Any) -> Result: ...
    @overload
    def __call__(self, /, *args: P.args, **values: P.kwargs) -> Result: ...
    def __call__(self, /, *args: Any, **values: Any) -> Result:
        whole = len(args) == 1 and isinstance(args[0], self.settings)
        settings = replace(args[0], **values) if whole else self.settings(*args, **values)
        result: Result = getattr(import_module(self._module), self.__name__)(settings)
        return result

    def check(self, settings: S) -> None:
        """Refuse what would stop the command, short of reading an earlier step's tables."""
        if check := getattr(import_module(self._module), "check", None):
            check(settings)


distill = Command(DistillSettings, "empcurate.care.distill:distill")
supplement = Command(SupplementSettings, "empcurate.care.supplement:supplement")
generate = Command(GenerateSettings, "empcurate.empath.generate:generate")
paraphrase = Command(ParaphraseSettings, "empcurate.empath.paraphrase:paraphrase")
verify = Command(VerifySettings, "empcurate.verify.command:verify")
annotate = Command(AnnotateSettings, "empcurate.stride.annotate:annotate")
score = Command(ScoreSettings, "empcurate.stride.score:score")
select = Command(SelectSettings, "empcurate.stride.select:select")
clean = Command(CleanSettings, "empcurate.release.clean:clean")
evaluate = Command(EvaluateSettings, "empcurate.students.evaluate:evaluate")
export = Command(ExportSettings, "empcurate.release.export:export")
report = Command(ReportSettings, "empcurate.release.report:report")
publish = Command(PublishSettings, "empcurate.release.publish:publish")

STEPS: dict[str, Command[..., Any]] = {
    name: value for name, value in dict(globals()).items() if isinstance(value, Command)
}
