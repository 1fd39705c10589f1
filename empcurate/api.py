"""Every command: those that a recipe can use, and those that it cannot."""

from typing import Any

from empcurate.care.settings import CoverageSettings
from empcurate.commands import STEPS, Command
from empcurate.pipeline.settings import RunSettings
from empcurate.sources.settings import InspectSettings
from empcurate.students.settings import ChatSettings, TrainSettings

inspect = Command(InspectSettings, "empcurate.release.inspect:inspect")
coverage = Command(CoverageSettings, "empcurate.care.coverage:coverage")
run = Command(RunSettings, "empcurate.pipeline.run:run")
train = Command(TrainSettings, "empcurate.students.train:train")
chat = Command(ChatSettings, "empcurate.students.chat:chat")

_IN_ORDER: list[Command[..., Any]] = [inspect, run, coverage, *STEPS.values(), train, chat]
COMMANDS = {command.__name__: command for command in _IN_ORDER}
