"""Every command: those that a recipe can use, and the two that it cannot."""

from typing import Any

from empcurate.commands import STEPS, Command, inspect
from empcurate.pipeline.settings import RunSettings

run = Command(RunSettings, "empcurate.pipeline.run:run")
COMMANDS: dict[str, Command[..., Any]] = {"inspect": inspect, "run": run, **STEPS}
